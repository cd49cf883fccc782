"""Which kernels a backend's registration file names."""

import re

import pytest

from support.building import write_files
from support.generator import generator

OPS = """
    - func: both(Tensor x) -> Tensor
      dispatch: {CUDA: both_gpu, SparseCPU: skipped, MPS: skipped_too}
    - func: replaced(Tensor x) -> Tensor
      dispatch: {CUDA: on_nvidia, HIP: on_amd}
    - func: nvidia_only(Tensor x) -> Tensor
      dispatch: {CUDA: only_here, ROCM: null}
    - func: f(Tensor self, SymInt n) -> Tensor
      dispatch: {}
    - func: f.out(Tensor self, SymInt n, *, Tensor(a!) out) -> Tensor(a!)
      dispatch: {}
    - func: f_(Tensor(a!) self, SymInt n) -> Tensor(a!)
      dispatch: {}
"""
BACKEND = "backend: XLA\ncpp_namespace: outside::xla\n"


def generate(tmp_path, *flags, backend_file=None):
    write_files(tmp_path, {"ops.yaml": OPS, "xla.yaml": backend_file or ""})
    flags += (f"--backend-file={tmp_path / 'xla.yaml'}",) if backend_file else ()
    outcome = generator("gen", tmp_path / "ops.yaml", "--namespace", "demo", "--out", tmp_path, *flags)
    assert outcome.status == 0, outcome.err
    return outcome


def registered(source):
    rows = re.findall(r'\{"demo::([\w.]+)", "[^"]*", "\w+", "([^"]*)",', source.read_text())
    return dict(rows)


@pytest.mark.parametrize(
    ("gpu", "expected"),
    [
        ("cuda", {"both": "both_gpu", "replaced": "on_nvidia", "nvidia_only": "only_here"}),
        ("rocm", {"both": "both_gpu", "replaced": "on_amd"}),
    ],
)
def test_the_vendor_chooses_among_gpu_kernels(tmp_path, gpu, expected):
    generate(tmp_path, "--gpu", gpu)
    assert registered(tmp_path / "RegisterCUDA.cpp") == expected
    assert "skipped" not in (tmp_path / "demo/kernels.h").read_text()


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("supported: [f]", {"f": "f", "f.out": "derived from f", "f_": "derived from f"}),
        ("supported: [f, f_]", {"f": "f", "f.out": "derived from f", "f_": "f_"}),
        ("supported: [f]\nuse_out_as_primary: True", {"f": "f"}),
        ("supported: [f.out]\nsymint: [f.out]", {"f.out": "f_out_symint"}),
    ],
)
def test_a_backend_file_registers_and_derives(tmp_path, fields, expected):
    assert generate(tmp_path, backend_file=BACKEND + fields).err == ""
    assert registered(tmp_path / "Register_xla.cpp") == expected


@pytest.mark.parametrize("field", ["supported", "structured"])
def test_either_kind_of_kernel_for_a_structured_operator_gets_only_matched_calls(tmp_path, field):
    ops = """
        - func: g.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
          structured: True
          tensors: {x: {dtype: float32, shape: [M, N]}, out: {like: x}}
          dispatch: {CPU: g_cpu}
    """
    write_files(tmp_path, {"ops.yaml": ops, "xla.yaml": f"{BACKEND}{field}: [g.out]"})
    inputs = (tmp_path / "ops.yaml", "--backend-file", tmp_path / "xla.yaml")
    assert generator("gen", *inputs, "--namespace", "demo", "--out", tmp_path).err == ""
    before_kernel, kernel, _ = (tmp_path / "Register_xla.cpp").read_text().partition("::g_out(")
    assert kernel
    assert re.search(r"detail::match_(arguments|in_full)\(", before_kernel)


def test_lazy_and_autograd_fields_warn_and_count_as_supported(tmp_path):
    fields = "full_codegen: [both]\nautograd: [replaced]\nir_gen: [both]\nnon_native: [{func: g() -> Tensor}]"
    outcome = generate(tmp_path, backend_file=BACKEND + fields)
    assert registered(tmp_path / "Register_xla.cpp") == {"both": "both", "replaced": "replaced"}
    assert [message.partition("warning: ")[2].split("`")[1] for message in outcome.messages] == [
        *("full_codegen", "autograd", "ir_gen", "both", "non_native")
    ]


@pytest.mark.parametrize("guarded", [True, False])
def test_class_guard_and_headers(tmp_path, guarded):
    fields = f"class_name: Mine\ndevice_guard: {guarded}\nextra_headers: ['#include \"a.h\"', b/c.h]\nsupported: [both]"
    generate(tmp_path, backend_file=BACKEND + fields)
    source = (tmp_path / "Register_xla.cpp").read_text()
    assert "outside::xla::Mine::both(x)" in source
    assert '#include "a.h"\n#include <b/c.h>\n' in source
    assert ("DeviceGuard" in source) == guarded


@pytest.mark.parametrize(
    ("entry", "field"),
    [
        ("- op: f{0}.out\n  kernels:\n  - {{arg_meta: null, kernel_name: et::f{0}_out}}\n", "1:3: error: `op`"),
        ("- func: f{0}() -> int\n  kernels:\n  - {{arg_meta: null, kernel_name: et::f{0}}}\n", "2:3: error: `kernels`"),
    ],
)
def test_a_file_in_executorchs_dialect_gets_one_error(tmp_path, entry, field):
    operators = "".join(map(entry.format, range(50)))
    write_files(tmp_path, {"ops.yaml": operators, "xla.yaml": f"{BACKEND}supported: [f0, f1]"})
    [message] = generator("check", tmp_path / "ops.yaml", f"--backend-file={tmp_path / 'xla.yaml'}").messages
    assert f"ops.yaml:{field} is a field of ExecuTorch's dialect" in message


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (
            "supported: [unknown]\ncustom:\n- func: g() -> int\nunsupported: [f]",
            "4:1: error: `custom` defines operators",
        ),
        ("supported:\n- f\n" + "- {func: f_, op_api: True}\n" * 50, "5:3: error: `supported` holds mappings"),
    ],
    ids=["custom", "mappings"],
)
def test_a_backend_file_in_torch_npus_dialect_gets_one_error(tmp_path, fields, cause):
    write_files(tmp_path, {"ops.yaml": OPS, "npu.yaml": BACKEND + fields})
    [message] = generator("check", tmp_path / "ops.yaml", f"--backend-file={tmp_path / 'npu.yaml'}").messages
    assert f"npu.yaml:{cause}, as in torch_npu's dialect" in message
