"""How a build meets the machine: its architecture, its copy of the vendor's runtime, and its memory pool."""

import ctypes
import os
import shutil
import zipfile
from pathlib import Path

import demo
import pytest

import opmux
from support.building import ROOT, run, run_python
from support.gpu import MISSING

BUILD = Path(os.environ["OPMUX_TEST_BUILD"])


@pytest.mark.needs_device
@pytest.mark.cuda_only  # HIP compiles nothing at run time, so there every test shows it
def test_the_default_architecture_needs_no_compilation_at_load():
    run(BUILD / "bin/on_device_test", "quickstart_add", CUDA_DISABLE_PTX_JIT=1)


@pytest.mark.parametrize("imports", ["demo, torch", "torch, demo"])
def test_either_order_of_imports_works_or_names_the_cause(torch, imports):
    code = f"""
        import {imports}
        with torch.cuda.stream(torch.cuda.Stream()):
            print(demo.add(torch.ones(2).cuda(), torch.ones(2).cuda()).cpu().tolist())
    """
    done = run_python(code, status=None)
    may_refuse = demo.version.hip and imports == "demo, torch"
    assert done.stdout == "[2.0, 2.0]\n" or (may_refuse and "two HIP runtimes" in done.stderr), done.stderr


@pytest.mark.needs_device
@pytest.mark.cuda_only
def test_the_pool_keeps_its_memory_over_a_synchronisation(torch):
    pool_of_pointer, reserved_bytes = 17, 5  # CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT
    driver, pool, reserved = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
    small = opmux.empty(1, device="cuda")
    address = ctypes.c_uint64(torch.from_dlpack(small).data_ptr())
    assert driver.cuPointerGetAttribute(ctypes.byref(pool), pool_of_pointer, address) == 0
    opmux.empty(1 << 30, "uint8", "cuda")
    torch.cuda.synchronize()
    assert driver.cuMemPoolGetAttribute(pool, reserved_bytes, ctypes.byref(reserved)) == 0
    assert reserved.value >= 1 << 30


@pytest.fixture(scope="module")
def site(torch, require):
    """An unpacked wheel of opmux, beside the packages of NVIDIA that torch has brought."""
    require("scikit_build_core")
    nvidia = Path(torch.__file__).parents[1] / "nvidia"
    if not any(nvidia.glob(f"*/lib/libcudart.so.{demo.version.cuda.partition('.')[0]}")):
        pytest.skip(MISSING + "nvidia-cuda-runtime, of the toolkit's major version")
    folder = BUILD / "site"
    shutil.rmtree(folder, ignore_errors=True)
    settings = {"build-dir": str(BUILD / "wheel"), "cmake.define.OPMUX_GPU": "CUDA"}
    code = f"from scikit_build_core.build import build_wheel; build_wheel({str(folder)!r}, {settings})"
    run_python(code, cwd=ROOT, LD_PRELOAD="", CMAKE_BUILD_PARALLEL_LEVEL=len(os.sched_getaffinity(0)))
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    (folder / "nvidia").symlink_to(nvidia)
    return folder


@pytest.mark.cuda_only
def test_a_wheel_takes_the_runtime_from_pip(site):
    code = "import opmux.stdops; print(*(line for line in open('/proc/self/maps') if 'libcudart' in line))"
    assert (
        str((site / "nvidia").resolve()) in run_python(code, PYTHONPATH=site, LD_LIBRARY_PATH=driver_folders()).stdout
    )


@pytest.mark.needs_device
@pytest.mark.cuda_only
def test_a_wheels_kernels_run(site):
    code = """
        import numpy as np, opmux.stdops
        x = opmux.from_dlpack(np.ones((3, 3), np.float32)).to("cuda")
        assert (np.from_dlpack(opmux.stdops.mm(x, x).to("cpu")) == 3).all()
    """
    run_python(code, PYTHONPATH=site, LD_LIBRARY_PATH=driver_folders())


def driver_folders():
    """LD_LIBRARY_PATH without the toolkit. A container may need it to find the driver."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    return os.pathsep.join(folder for folder in folders if folder and not any(Path(folder).glob("libcudart.so*")))
