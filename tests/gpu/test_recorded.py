"""The real builds on a stand-in for the vendor's runtime, which records requests and runs no kernel."""

import sys
from pathlib import Path

import pytest

from support.building import ROOT, run, run_python, write_files
from support.cpp import cases_in, check_case
from support.gpu import cases_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("case", cases_of("recorded_test.cpp", "xla_test.cpp"))
def test_from_cpp(project, case, tmp_path):
    check_case(project.folder / "bin/recorded_test", case, folder=tmp_path, LD_PRELOAD=project.stand_in)


@pytest.mark.parametrize("case", cases_in(ROOT / "tests/gpu/project/tuning/recorded_test.cpp"))
def test_the_tuner(project, case, tmp_path):
    check_case(project.folder / "bin/recorded_tuning_test", case, folder=tmp_path, LD_PRELOAD=project.stand_in)


def test_from_python(project):
    """The stand-in must be there when a process starts, so these tests have a pytest of their own."""
    tests = Path(__file__).parent / "recorded"
    run(
        *(sys.executable, "-m", "pytest", "--noconftest", "-p", "no:cacheprovider", tests / "calls.py"),
        LD_PRELOAD=project.stand_in,
        PYTHONPATH=f"{project.modules}:{tests}",
    )


def test_a_call_through_torchs_dispatcher_gets_torchs_stream(project, tmp_path):
    """torch's CPU build is real here, and one function imitates its GPU library."""
    source = "int aoti_torch_get_current_cuda_stream(int index, long* stream) { *stream = 7 + index; return 0; }"
    write_files(tmp_path, {"cuda.c": source})
    run("cc", "-shared", "-fPIC", "-Wl,-soname,libtorch_cuda.so", "cuda.c", "-o", "cuda.so", cwd=tmp_path)
    code = """
        import ctypes, opmux.torch, probe, torch
        ctypes.CDLL("./cuda.so")
        opmux.torch.register(probe)
        print(torch.ops.probe.stream_number(torch.ones(1)))
    """
    done = run_python(code, cwd=tmp_path, timeout=300, PYTHONPATH=project.modules, LD_PRELOAD=project.stand_in)
    assert done.stdout == "7\n"
