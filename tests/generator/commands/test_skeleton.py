"""`opmux skeleton`."""

import os
from pathlib import Path

import pytest

import opmux
from support.building import ROOT, run, run_python, write_files
from support.generator import generator

FILES = {
    "ops.yaml": """
        - func: plain(Tensor x, float class=1, str[] names=[]) -> (Tensor, int)
          dispatch: {"CPU, CUDA": plain_any, Meta: other::plain_meta}
        - func: implied() -> int
        - func: total.out(Tensor self, int dim, *, Tensor(a!) out) -> Tensor(a!)
          structured: True
          precomputed: [dim -> int axis]
          dispatch: {CPU: total_cpu, CUDA: total_gpu}
        - func: cast.out(Tensor x, Tensor like, *, Tensor(a!) out) -> Tensor(a!)
          structured: True
          dtypes: {From: [float32, float16], To: [int32]}
          tensors: {x: {dtype: From, shape: [N]}, like: {dtype: To}, out: {dtype: To, shape: [N]}}
          dispatch: {CPU: cast_cpu, CUDA: cast_gpu, ROCM: cast_amd}
    """,
    "heuristics.yaml": """
        - template: mine::tile
          params: [BM, SPLIT]
          kernel: {CPU: tile_cpu, CUDA: tile_gpu}
          heuristics: [{configs: [{BM: 8, SPLIT: true}]}, {op: special, class: Special}]
    """,
    "toy.yaml": "{backend: Toy, cpp_namespace: toy::native, supported: [plain], structured: [total.out]}",
}
INPUTS = ("ops.yaml", "--namespace=mine", "--heuristics=heuristics.yaml", "--backend-file=toy.yaml")
HOST = """\
#include <mine/kernels.h>

namespace mine::kernels {

// mine::twice.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
// x: T
// T is float32
void twice_meta(opmux::Meta& meta, const opmux::TensorMeta& x) {
  throw opmux::NotImplementedError("twice_meta is not written yet");
}

// mine::twice.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
// x: T
// T is float32
template <class T>
void twice_cpu(const opmux::Tensor& x, const opmux::Tensor& out) {
  throw opmux::NotImplementedError("twice_cpu is not written yet");
}
OPMUX_INSTANTIATE(twice_cpu);

}  // namespace mine::kernels
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    write_files(tmp_path, FILES)
    monkeypatch.chdir(tmp_path)


def test_the_text(tmp_path):
    entry = """
        - func: twice.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
          structured: True
          dtypes: {T: [float32]}
          tensors: {x: {dtype: T}}
          dispatch: {CPU: twice_cpu, CUDA: twice_gpu}
    """
    write_files(tmp_path, {"ops.yaml": entry})
    outcome = generator("skeleton", "ops.yaml", "--namespace=mine")
    assert outcome == (0, HOST, "opmux: note: there are also GPU kernels; `--gpu cuda` or `--gpu rocm` prints those\n")


@pytest.mark.parametrize(("vendor", "cast"), [("cuda", "cast_gpu"), ("rocm", "cast_amd")])
def test_a_gpu_file_has_only_that_vendors_kernels(vendor, cast):
    text = generator("skeleton", *INPUTS, f"--gpu={vendor}").out
    assert [line.split('"')[1].split()[0] for line in text.splitlines() if "throw" in line] == [
        "tile_gpu",
        "total_gpu",
        cast,
    ]


def test_a_parameter_may_be_named_like_a_keyword(tmp_path):
    rows = "- {template: t, params: [long, k], kernel: {CPU: k}, heuristics: [{configs: [{long: true, k: 1}]}]}"
    write_files(tmp_path, {"ops.yaml": "[]", "rows.yaml": rows})
    outcome = generator("skeleton", "ops.yaml", "--namespace=mine", "--heuristics=rows.yaml")
    assert "template <bool long_, int k_>\nvoid k()" in outcome.out


def test_a_mistake_prints_no_skeleton(tmp_path):
    write_files(tmp_path, {"ops.yaml": "- func: f(double x) -> ()"})
    outcome = generator("skeleton", "ops.yaml", "--namespace=mine")
    assert (outcome.status, outcome.out) == (1, "")
    assert outcome.err.startswith("ops.yaml:1:11: error:")


@pytest.mark.slow
def test_the_two_files_define_all_that_a_library_needs(tmp_path):
    """The GPU's file is compiled as plain C++, without its one include of the toolkit."""
    assert generator("gen", *INPUTS, "--gpu=cuda", "--out=generated").status == 0
    device = generator("skeleton", *INPUTS, "--gpu=cuda").out.replace("#include <opmux/gpu/runtime.h>\n", "")
    write_files(tmp_path, {"host.cpp": generator("skeleton", *INPUTS).out, "device.cpp": device})
    [runtime] = (Path(opmux.__file__).parent / "lib").glob("libopmux_*.so")
    flags = ("-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Wno-unused-parameter", "-Werror", "-Igenerated")
    linking = ("-shared", "-fPIC", "-Wl,-z,defs", runtime, "-o", "libmine.so")
    run(os.environ.get("CXX", "c++"), *flags, "-I", ROOT / "csrc/include", *tmp_path.rglob("*.cpp"), *linking)

    code = "import ctypes, opmux; ctypes.CDLL('./libmine.so'); opmux.ops.mine.implied()"
    assert "NotImplementedError: mine::implied: implied is not written yet" in run_python(code, status=1).stderr
