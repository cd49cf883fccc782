"""Runs the kernels on a real GPU: `python3 dev.py test -m gpu`."""

import sys
from pathlib import Path

import pytest

from support.building import ROOT, run
from support.cpp import check_case
from support.gpu import DEVICE_CASES, Build

pytestmark = [pytest.mark.gpu, pytest.mark.slow]


@pytest.fixture
def on_hardware(vendor):
    if not vendor.has_hardware():
        pytest.skip(f"no {vendor} GPU")
    return Build.of(vendor, "on_device_test", "stdops_python", "llm_python")


@pytest.mark.parametrize("case", DEVICE_CASES)
def test_from_cpp(on_hardware, case, tmp_path):
    check_case(on_hardware.folder / "bin/on_device_test", case, folder=tmp_path)


@pytest.mark.parametrize("library", ["torch", "cupy", "jax"])
def test_from_python(on_hardware, library):
    """In a process of its own, since one process cannot hold both vendors."""
    script = Path(__file__).with_name("with_libraries.py")
    done = run(sys.executable, script, library, PYTHONPATH=f"{on_hardware.modules}:{ROOT / 'tests'}")
    if done.stdout.startswith("skipped"):
        pytest.skip(done.stdout)
