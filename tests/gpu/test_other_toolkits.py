"""Compiles the GPU layer and the examples with the toolkits that the other tests do not use. Nothing is linked."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.building import ROOT, run
from support.generator import generator
from support.tools import find_tool

pytestmark = pytest.mark.slow
# By folder. Bazel's example has no kernel that the quickstart lacks.
NAMESPACES = {"examples/quickstart": "demo", "examples/llm_kernels": "llm"}


def compile_all(vendor, for_host, for_device, folder):
    """Returns the objects that hold device code."""
    flags = ["-std=c++17", f"-DOPMUX_GPU_{vendor.upper()}", "-I", ROOT / "csrc/include"]
    for example, namespace in NAMESPACES.items():
        options = (f"--namespace={namespace}", f"--gpu={vendor}", f"--out={folder / namespace}")
        assert generator("gen", ROOT / example / "ops.yaml", *options).status == 0
        flags += ["-I", folder / namespace]
    sources = [path for each in ("csrc/gpu", *NAMESPACES) for path in sorted((ROOT / each).glob("*.cu"))]
    objects = [folder / f"{source.parent.name}-{source.stem}.o" for source in sources]
    commands = [(*for_device, *flags, "-c", source, "-o", out) for source, out in zip(sources, objects, strict=True)]
    warnings = ("-Wall", "-Wextra", "-Werror", "-fsyntax-only")
    commands += [(*for_host, *warnings, *flags, source) for source in (ROOT / "csrc/gpu").glob("*.cpp")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda command: run(*command), commands))
    assert len(objects) >= 3
    return [path.read_bytes() for path in objects]


def test_cuda_12_for_sm_80(tmp_path):
    nvcc = find_tool("nvcc", folder="cuda12")
    assert "release 12." in run(nvcc, "--version").stdout
    (include,) = Path(nvcc).parents[1].glob("targets/*/include")
    for_device = (
        nvcc,
        "-ccbin=c++",
        "-arch=sm_80",
        "--extended-lambda",
        "--expt-relaxed-constexpr",
        "-Werror=all-warnings",
    )
    for contents in compile_all("cuda", ("c++", "-isystem", include), for_device, tmp_path):
        assert b".target sm_80" in contents


def test_hip_6_for_gfx942(tmp_path):
    clang = find_tool("clang++-19", folder="hip6")
    root = Path(clang).parents[1]
    rocm = ROOT / "build/tools/hip6-headers/triton/backends/amd"
    assert "HIP_VERSION_MAJOR 6" in (rocm / "include/hip/hip_version.h").read_text()
    for_host = ("c++", "-D__HIP_PLATFORM_AMD__", "-isystem", rocm / "include")
    # The headers come with no version file, and clang would take them for HIP 3's.
    paths = ("--hip-version=6.1", f"--rocm-path={rocm}", f"--rocm-device-lib-path={root / 'lib/amdgcn/bitcode'}")
    for_device = (clang, *paths, "-isystem", rocm / "include", "-xhip", "--offload-arch=gfx942", "-O1", "-Werror")
    for contents in compile_all("rocm", for_host, for_device, tmp_path):
        assert b"amdhsa--gfx942" in contents
