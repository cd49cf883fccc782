"""The cases that are meant for hardware, with the kernels compiled for the host. These are no results from a GPU."""

import pytest

from support.cpp import check_case
from support.gpu import CUDA, DEVICE_CASES, NOT_EMULATED, Build

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("case", [case for case in DEVICE_CASES if case not in NOT_EMULATED])
def test_emulated(case, tmp_path):
    if not CUDA.compiler():
        pytest.skip("no compiler for cuda")
    project = Build.of(CUDA)
    check_case(project.folder / "bin/emulated_test", case, folder=tmp_path, LD_PRELOAD=project.stand_in)
