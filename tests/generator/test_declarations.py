"""Mistakes in `dtypes` and `tensors`, where a `|` marks the caret, and what is generated for each backend."""

import pytest

from support.building import write_files
from support.generator import assert_one_error, generator, write_marked

F = "- func: f(Tensor x, Tensor? y=None, int n=1, float k=1) -> Tensor\n  dispatch: {CPU: f_cpu, CUDA: f_gpu}\n"
T = F + "  tensors: {x: {dtype: T}}\n  dtypes: "
OUT = "- func: g.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)\n  structured: True\n"


def tensors(text):
    return f"{F}  tensors: {{{text}}}"


MISTAKES = [
    (T + "|[float32]", "`dtypes` must be a mapping"),
    (T + "{T: [|flaot32]}", "unknown dtype `flaot32`; did you mean `float32`?"),
    (T + "{T: |[]}", "the list of dtypes is empty"),
    (T + "{T: [half, |float16]}", "`float16` is listed twice"),
    (T + "{T: [|complex32]}", "has no C++ type"),
    (T + "{T: [bool], |U: [bool]}", "no argument has the dtype `U`"),
    (T + "{T: [bool], |half: [bool]}", "`half` is a dtype"),
    (T + "{T: [bool], |n: [bool]}", "`n` is also an argument"),
    (T + "{T: |{CPU: [bool]}}", "`CUDA` has a kernel, but no dtypes here"),
    (T + "{T: {|Cuda: [bool]}}", "did you mean `CUDA`?"),
    (tensors("|z: {}"), "there is no argument or result `z`; there are `x`, `y`, `return`"),
    (tensors("|n: {}"), "`n` is no tensor, but `int`"),
    (tensors("x: {|shap: []}"), "unknown field `shap`; did you mean `shape`?"),
    (tensors("x: {dtype: |U}"), "unknown dtype `U`"),
    (tensors("x: {shape: |N}"), "`shape` must be a list, such as"),
    (tensors("x: {shape: [..., N, |...]}"), "at most once"),
    (tensors("x: {shape: [|-1]}"), "for any size, write a name"),
    (tensors("x: {shape: [2 |N]}"), "missing one of `+ - * / %` before `N`"),
    (tensors("x: {shape: [N, N / |0]}"), "division by zero"),
    (tensors("x: {shape: [|9223372036854775808]}"), "outside 64 bits"),
    (tensors(f"x: {{shape: [{'(' * 32}|(N{')' * 33}]}}"), "nest deeper than the limit of 32"),
    (tensors(f"x: {{shape: |[{'1, ' * 65}]}}"), "more sizes than the limit of 64"),
    (tensors("x: {shape: [|k]}"), "only an `int` or `SymInt` argument can be a size"),
    (tensors("x: {shape: [|N / 2]}"), "the dimension `N` is unbound"),
    (
        tensors("x: {shape: [Rows]}, return: {shape: [n * |rows]}"),
        "not determined; did you mean `Rows`?",
    ),
    (tensors("return: {shape: [|...]}"), "`...` is unbound"),
    (tensors("y: {shape: [N]}, return: {shape: [|N]}"), "only if an optional argument is given"),
    (tensors("y: {dtype: T}, return: {dtype: |T}") + "\n  dtypes: {T: [bool]}", "so no result can depend on it"),
    (tensors("x: {dtype: T, shape: [|T]}") + "\n  dtypes: {T: [bool]}", "`T` is a dtype, not a size"),
    (tensors("x: {align: |12}"), "a power of two"),
    (tensors("return: {align: |128}"), "aligned to only 64 bytes"),
    (tensors("x: {device: |cuda}"), "`device` must be `cpu`"),
    (tensors("return: {device: |cpu}"), "`device` is for arguments"),
    (tensors("x: {may_alias: [|n]}"), "there is no other tensor argument `n`"),
    (tensors("return: {may_alias: |x}"), "mark a view in the schema"),
    ("- func: h() -> (Tensor, Tensor)\n  tensors: {|return: {}}", "several results are unnamed"),
    (OUT + "  tensors: {out: {}, |return: {}}", "`return` is `out`, described above"),
    (OUT + "- func: g(Tensor x) -> Tensor\n  structured_delegate: g.out\n  |tensors: {}", "belongs on the delegate"),
    ("- func: |h(Tensor x) -> Tensor\n  tensors: {}\n  dispatch: {CPU: h_inputs}", "`h_inputs` is generated"),
    (T.replace("f_gpu", "|other::f_cpu") + "{T: [bool]}", "`f_cpu` also names another template"),
]


@pytest.mark.parametrize(("text", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistake(tmp_path, text, message):
    start = write_marked(tmp_path / "ops.yaml", text)
    assert_one_error(generator("check", tmp_path / "ops.yaml"), start, message)


def instances(tmp_path, dtypes, *arguments):
    (tmp_path / "ops.yaml").write_text(T + dtypes)
    outcome = generator("gen", tmp_path / "ops.yaml", "--namespace=demo", "--out", tmp_path, *arguments)
    lines = (tmp_path / "demo/kernels.h").read_text().splitlines() if outcome.status == 0 else []
    return [line.split()[2].partition("(")[0] for line in lines if line.startswith("  template ")], outcome.messages


@pytest.mark.parametrize(
    ("gpu", "dtypes", "expected"),
    [
        ("none", "{CPU: [float], CUDA: [half]}", []),
        ("rocm", "{CPU: [float], CUDA: [half]}", ["f_gpu<opmux::Float16>"]),
        ("cuda", "{CPU: [float], CUDA: [half], ROCM: [int8]}", ["f_gpu<opmux::Float16>"]),
        ("rocm", "{'CPU, CUDA': [float], HIP: [int8]}", ["f_gpu<int8_t>"]),
    ],
)
def test_lists_differ_by_backend_and_vendor(tmp_path, gpu, dtypes, expected):
    assert instances(tmp_path, f"{{T: {dtypes}}}", "--gpu", gpu) == (["f_cpu<float>", *expected], [])


@pytest.mark.parametrize(
    ("selection", "expected", "message"),
    [
        ("kernel_metadata: {f_cpu: [Double], add_kernel: [QInt8]}", ["double"], None),
        ("kernel_metadata: {f: [Char], 'demo::f': [Float, Half]}", ["int8_t", "float"], None),
        ("kernel_metadata: {}", ["int8_t", "float", "double"], None),
        ("kernel_metadata: {'demo::g': [Float]}", ["int8_t", "float", "double"], "warning: `demo::g` names no"),
        ("kernel_metadata: {f: []}\ninclude_all_non_op_selectives: true", ["int8_t", "float", "double"], "no effect"),
        ("kernel_metadata: {f: [Flaot]}", [], ":2:23: error: unknown dtype `Flaot`"),
    ],
)
def test_selection_by_dtype(tmp_path, selection, expected, message):
    write_files(tmp_path, {"select.yaml": f"operators: [f]\n{selection}"})
    built, messages = instances(tmp_path, "{T: [float32, float64, int8]}", "--select", tmp_path / "select.yaml")
    assert built == [f"f_cpu<{name}>" for name in expected]
    assert [message in found for found in messages] == ([True] if message else [])


def test_a_required_size_cannot_wait_for_an_optional_tensor(tmp_path):
    (tmp_path / "ops.yaml").write_text(tensors("x: {shape: [H * D]}, y: {shape: [D]}"))
    outcome = generator("check", tmp_path / "ops.yaml")
    assert outcome.status == 1
    assert "`H` has a value only if an optional argument is given, so a call without it" in outcome.err
