"""What a new build of a library makes of earlier tuning."""

import os
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from opmux import _core
from support.building import ROOT, run, run_python
from support.generator import generator

LIBRARY = ROOT / "tests/fixtures/tunable"
PACKAGE = Path(_core.__file__).parent
COMPILER = shlex.split(os.environ.get("CXX", "c++"))

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(built, tmp_path_factory):
    """The library's objects, compiled with the rows that `opmux tune` wrote, which are listed last."""
    folder = tmp_path_factory.mktemp("rebuilt")
    options = ("--shape", "N=4", "--shape", "N=6", "--seconds", "0", "--cache", "cache.txt", "--rows", "tuned.yaml")
    run("opmux", "tune", "tunable", "twice(float32[N])", *options, cwd=folder, PYTHONPATH=built / "lib")
    files = ("--heuristics", LIBRARY / "heuristics.yaml", "--heuristics", folder / "tuned.yaml")
    assert generator("gen", LIBRARY / "ops.yaml", "--namespace=tunable", *files, "--out", folder) == (0, "", "")
    jobs = [(source, source.stem + ".o") for source in folder.glob("*.cpp")]
    jobs += [
        (LIBRARY / "kernels.cpp", f"{edition}.kernels", f"-DSLOW_MICROSECONDS={edition}") for edition in (2000, 2001)
    ]

    def compile_one(source, output, *flags):
        flags += ("-std=c++17", "-fPIC", f"-I{PACKAGE}/include", "-I.")
        run(*COMPILER, *flags, "-c", source, "-o", output, cwd=folder)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda job: compile_one(*job), jobs))
    return folder


def link(folder, output, edition=2000, build_id="sha1"):
    objects = [*sorted(folder.glob("*.o")), folder / f"{edition}.kernels", *(PACKAGE / "lib").glob("libopmux_*.so")]
    run(*COMPILER, "-shared", "-pthread", f"-Wl,--build-id={build_id}", *objects, "-o", output)
    return output


def last_variants(library, *calls, **variables):
    code = f"""
        import ctypes, numpy, opmux
        ctypes.CDLL({str(library)!r})
        ops = opmux.ops.tunable
        for count, dtype, op in {calls!r}:
            ops.twice(numpy.ones(count, dtype), op)
            print(ops.take_runs()[-1], end="")
    """
    return run_python(code, **variables).stdout


def test_the_rows_are_chosen_in_the_next_build(folder, tmp_path):
    tuned = [(4, "float32", "twice"), (6, "float32", "twice")]
    others = [(5, "float32", "twice"), (4, "float64", "twice"), (4, "float32", "other")]
    assert last_variants(link(folder, tmp_path / "a.so"), *tuned, *others, OPMUX_TUNING="off") == "22000"


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_result_lasts_exactly_as_long_as_the_kernels_code(folder, tmp_path, cache, build_id):
    call = (5, "float32", "twice")
    assert last_variants(link(folder, tmp_path / "first.so", 2000, build_id), call, OPMUX_TUNING="on") == "2"
    assert last_variants(link(folder, tmp_path / "same.so", 2000, build_id), call) == "2"
    assert last_variants(link(folder, tmp_path / "edited.so", 2001, build_id), call) == "0"
