"""The narrow floats in device code: the instructions that they compile to, and NVIDIA's host model of those.

No kernel runs here. The case `narrow_floats` of project/on_device_test.cpp does that, where there is a GPU.
"""

import re

import pytest

from support.building import ROOT, run
from support.cpp import check_case
from support.gpu import CUDA, DEBIAN_CLANG, DEBIAN_HIP, PROJECT, ROCM, cases_of

pytestmark = pytest.mark.slow
OPTIONS = ("-std=c++17", "-O2", "-I", ROOT / "csrc/include")
TYPES = ("Float16", "BFloat16", "Float8E4M3FN", "Float8E4M3FNUZ", "Float8E5M2", "Float8E5M2FNUZ", "Float8E8M0FNU")
KERNELS = """
    extern "C" __global__ void to_{name}({type}* out, const float* x) {{ *out = {type}(*x); }}
    extern "C" __global__ void from_{name}(float* out, const {type}* x) {{ *out = float(*x); }}
"""
OTHER_USES = """
    __global__ void use({type}* x) {{ (x[0] += x[1]) *= 2; x[1] = std::numeric_limits<{type}>::lowest(); }}
"""
OURS = "#include <opmux/floats.h>\n" + "".join(
    (KERNELS + OTHER_USES).format(name=name, type=f"opmux::{name}") for name in TYPES
)
OURS += """
    extern "C" __global__ void pack(opmux::Float4E2M1FNx2* x) { x[0] = {x[1].high() * x[2].low(), x[1].low()}; }
"""
NVIDIAS = {"Float16": "__half", "BFloat16": "__nv_bfloat16", "Float8E4M3FN": "__nv_fp8_e4m3"}


def compiler_of(vendor):
    return vendor.compiler() or pytest.skip(f"no compiler for {vendor}")


def ptx_instructions(source, architecture, folder):
    """By kernel. The PTX is also assembled, which checks that the architecture has those instructions."""
    (folder / "k.cu").write_text(source)
    options = (*OPTIONS, f"-arch={architecture}", "--Werror=all-warnings", "--cubin", "--keep")
    run(compiler_of(CUDA), *options, "k.cu", cwd=folder)
    kernels = re.findall(r"\.entry (\w+)\((.*?)\bret;", (folder / "k.ptx").read_text(), re.DOTALL)
    return {name: re.findall(r"(?:^|[{;])\s*([a-z][\w.]+) \s*[%[_b]", body, re.MULTILINE) for name, body in kernels}


def test_conversions_are_as_short_as_nvidias(tmp_path):
    theirs = "".join(KERNELS.format(name=f"their_{name}", type=type_) for name, type_ in NVIDIAS.items())
    kernels = ptx_instructions(f"{OURS}#include <cuda_fp8.h>\n{theirs}", "sm_90", tmp_path)
    for name in NVIDIAS:
        for way in ("to", "from"):
            assert 0 < len(kernels[f"{way}_{name}"]) <= len(kernels[f"{way}_their_{name}"])
    assert "cvt.rn.bf16.f32" in kernels["to_BFloat16"]
    assert "cvt.rn.satfinite.e4m3x2.f32" in kernels["to_Float8E4M3FN"]
    assert "cvt.rn.satfinite.e5m2x2.f32" in kernels["to_Float8E5M2"]


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80"])
def test_an_older_gpu_gets_only_the_instructions_that_it_has(architecture, tmp_path):
    kernels = ptx_instructions(OURS, architecture, tmp_path)
    assert ("cvt.rn.bf16.f32" in kernels["to_BFloat16"]) == (architecture == "sm_80")
    assert "cvt.f32.f16" in kernels["from_Float8E5M2"]


def test_blackwell_packs_float4_in_hardware(tmp_path):
    if "sm_110" not in run(compiler_of(CUDA), "--list-gpu-code").stdout:
        pytest.skip("this needs CUDA 13")
    assert "cvt.rn.satfinite.e2m1x2.f32" in ptx_instructions(OURS, "sm_100a", tmp_path)["pack"]


def test_amds_gpus_convert_halves_in_hardware(tmp_path):
    (tmp_path / "k.hip").write_text(f"#include <hip/hip_runtime.h>\n{OURS}")
    paths = DEBIAN_HIP["CMAKE_HIP_FLAGS"].split() if compiler_of(ROCM) == DEBIAN_CLANG else []
    options = (*OPTIONS, *paths, "--offload-arch=gfx90a", "--cuda-device-only", "-S", "-o", "-")
    assembly = run(compiler_of(ROCM), *options, tmp_path / "k.hip").stdout
    kernels = dict(re.findall(r"^(\w+):(.*?)s_endpgm", assembly, re.DOTALL | re.MULTILINE))
    assert "v_cvt_f16_f32" in kernels["to_Float16"]
    assert "v_cvt_f32_f16" in kernels["from_Float8E5M2"]


def test_nvidias_model_of_the_instructions_gives_the_hosts_bits(tmp_path):
    harness = ROOT / "tests/support"
    sources = (PROJECT / "vendor_floats_test.cpp", harness / "harness.cpp")
    run(compiler_of(CUDA), *OPTIONS, "-I", harness, "--cudart=none", *sources, "-o", tmp_path / "test")
    for case in cases_of("vendor_floats_test.cpp"):
        check_case(tmp_path / "test", case, folder=tmp_path)
