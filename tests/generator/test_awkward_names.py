"""Names and types that are legal in YAML, and easy to turn into C++ or a stub that is not."""

import re

import pytest

from support.building import ROOT, run, write_files
from support.generator import assert_one_error, generator

OPS = """
    - func: std(Tensor op, Tensor error, int from, int from_, int BUFSIZ, int int64_t) -> Tensor
      autogen: std.out
      dispatch: {CPU: std}
    - func: opmux.out(Tensor outputs, Tensor guard, int meta, *, Tensor(a!) precomputed) -> Tensor(a!)
      structured: True
      precomputed: [meta -> int AXIS]
      dispatch: {CPU: opmux}
    - func: detail(Tensor(a!)[][] result, Tensor(b!)[]? maybe) -> (Tensor(a!)[][], Tensor(b!)[]?)
    - func: kernels(Tensor x, *, str dtype, int layout, int device, bool pin_memory=0) -> Tensor
      autogen: kernels.out
    - func: fast_std(Tensor! x, int size_t) -> ()
      dtypes: {T: [float32]}
      tensors: {x: {dtype: T}}
      dispatch: {CPU: fast_std}
    - func: fits.out(Tensor fits, int uint32_t, *, Tensor(a!) instance) -> Tensor(a!)
      structured: True
      tensors: {instance: {like: fits}}
      dispatch: {CPU: fits}
    - func: results(Tensor results, int uint32_t) -> Tensor
      constants: {uint32_t: [1, 2]}
      tensors: {return: {like: results}}
      dispatch: {CPU: results}
"""
BACKEND = (
    "backend: CPU_fast\ncpp_namespace: sim\ndevice_guard: True\nsupported: [std, fits.out]\nstructured: [opmux.out]"
)


@pytest.mark.parametrize("library", ["kernels", "sim", "detail"])
def test_the_output_compiles(tmp_path, library):
    write_files(tmp_path, {"ops.yaml": OPS, "backend.yaml": BACKEND})
    inputs = (tmp_path / "ops.yaml", "--backend-file", tmp_path / "backend.yaml")
    assert generator("gen", *inputs, "--namespace", library, "--out", tmp_path).err == ""
    flags = ("-std=c++17", "-fsyntax-only", "-Wall", "-Wextra", "-I", tmp_path, "-I", ROOT / "csrc/include")
    parts = [f"{library}/ops.h", *sorted(path.name for path in tmp_path.glob("*.cpp"))]
    (tmp_path / "unit.cpp").write_text("".join(f"#include <{part}>\n" for part in parts))
    assert run("c++", *flags, tmp_path / "unit.cpp").stderr == ""
    wrappers = re.findall(r"> (wrapper_\w+);", (tmp_path / library / "detail.h").read_text())
    assert len(wrappers) == len(set(wrappers)) > 0
    assert compile((tmp_path / f"{library}.pyi").read_text(), "stub", "exec")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a>b"], "a backend file's name also names C++ headers"),
        (["détail"], "a backend file's name also names C++ headers"),
        (["detail"], "two headers would be named detail.h"),
        (["a-b", "a_b"], "`a-b` and `a_b` would be one name in C++"),
    ],
)
def test_a_backend_file_needs_a_name_that_cpp_can_use(tmp_path, names, message):
    files = {f"{name}.yaml": f"{{backend: Sim{index}, cpp_namespace: sim}}" for index, name in enumerate(names)}
    write_files(tmp_path, {"ops.yaml": "[]", **files})
    outcome = generator("check", tmp_path / "ops.yaml", *(f"--backend-file={tmp_path / name}" for name in files))
    assert_one_error(outcome, f"{tmp_path / names[-1]}.yaml:1:", message)
