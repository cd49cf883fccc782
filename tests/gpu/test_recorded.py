"""The real builds on a stand-in for the vendor's runtime, which records requests and runs no kernel."""

import sys
from pathlib import Path

import pytest

from support.building import ROOT, run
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
