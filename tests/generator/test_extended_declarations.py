"""Mistakes in `constants`, `require` and the like, where a `|` marks the caret, and the instances that remain."""

import json
import re

import pytest

from support.building import ROOT, run, write_files
from support.generator import assert_one_error, generator, write_marked

F = """\
- func: f(Tensor x, Tensor! z, Tensor? y, int n, int? k, float p, bool b, str s, int[] size, ScalarType? d) -> Tensor
  dtypes: {T: [float32, float16]}
"""
X = "x: {dtype: T, shape: [M, N]}"
OUT = "- func: g.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)\n  structured: True\n"


def field(text, tensors=X):
    return f"{F}  tensors: {{{tensors}}}\n  {text}"


def require(condition):
    return field(f"require:\n    - {condition}")


def tensors(text):
    return field("", f"{X}, {text}")


def decided(bounds, shape="[K]"):
    return f"{OUT}  tensors: {{x: {{shape: [N]}}, out: {{dtype: int8, shape: {shape}}}}}\n  data_dependent: {bounds}"


MISTAKES = [
    (field("constants: {s: [auto, fp8]}\n  require: s != |'fp_8' or T == float16"), "`s` is never `fp_8`"),
    (f"{OUT}  precomputed: [int lda]\n  tensors: {{|x: {{contiguous: copy}}}}", "nothing can be `precomputed` from it"),
    (require("|MM == 1"), "unknown name `MM`; did you mean `M`?"),
    (require("M + |Q > 1"), "unknown name `Q`"),
    (require("M |% 8"), "a condition must be true or false, not an integer"),
    (require("(M > 1) |== n"), "`==` has true or false on one side, and an integer on the other"),
    (require("b and |n"), "a condition must be true or false, not an integer"),
    (require("|s"), "a condition must be true or false, not text"),
    (require("s == |auto"), "unknown name `auto`; text needs quotes"),
    (require('s in (|None, "auto")'), "`None` is not a value here; write `x is None`"),
    (require("k != |None"), "`None` is not a value here; write `x is None`"),
    (require("d == |None"), "`None` is not a value here; write `x is None`"),
    (require("T == |flaot16"), "did you mean `float16`?"),
    (require('T |== "float16"'), "`==` has a dtype on one side, and text on the other"),
    (require('s |< "a"'), "`<` needs numbers, not text"),
    (require("p |/ 2 > 0"), "division rounds down here, and so needs integers"),
    (require("M |% 0 == 1"), "division by zero"),
    (require("cdiv(M, |0) == 1"), "division by zero"),
    (require("|y"), "`y` is `Tensor?`, which an expression cannot use; use `y.ndim`, `y is None`"),
    (require("|x is None"), "needs `x` to be optional"),
    (require("|len(x) == 1"), "needs `x` to be a list"),
    (require("|x[0] == 1"), "needs `x` to be a list of integers"),
    (require("|n.ndim == 1"), "needs `n` to be a tensor"),
    (require("|w.ndim == 1"), "there is no argument `w`"),
    (require("x.|dim == 1"), "unknown attribute `dim`; did you mean `ndim`?"),
    (require("x.stride|(1) == 1"), "write `.stride[...]`, with no call"),
    (require("x.stride[|p] == 1"), "`p` is `float`; only an `int`"),
    (require("|abs(n) == 1"), "a condition cannot call `abs`; there are `min`, `max`, `cdiv`, `len`"),
    (require("|cdiv(n) == 1"), "`cdiv` takes two numbers"),
    (require("n in |3"), "missing `(` around the choices"),
    (require("b if b|"), "missing `else`"),
    (require('s == |"auto'), "the text has no closing quote"),
    (require("M > 1 |&& N > 1"), "write `and` instead of `&&`"),
    (require("|{else: no}"), "the requirement has no `that`"),
    (field("|require: T == int8"), "no call can meet these conditions"),
    (field("constants: {|D: [64]}"), "`D` is neither an argument nor a dimension"),
    (field("constants: {|T: [64]}"), "`T` is also in `dtypes`"),
    (field("constants: {|p: [1]}"), "`p` is `float`, but a constant must be `int`, `bool` or `str`"),
    (field("constants: {|k: [1]}"), "`k` is `int?`"),
    (field("constants: {|K: [1]}", X + ", y: {shape: [K]}"), "some calls give `K` no value"),
    (field("constants: {n: [1, |0x1]}"), "`1` is listed twice"),
    (field("constants: {n: [|2147483648]}"), "must be `other`, or an integer that fits 32 bits"),
    (field("constants: {n: |[]}"), "the list of values for `n` is empty"),
    (field("constants: {b: [|other]}"), "must be true or false"),
    (field("constants: {s: [|a b]}"), "since it names an enumerator"),
    (field("constants: {BIG: |n}"), "a condition must be true or false"),
    (field(f"|constants: {{n: {list(range(2049))}}}"), "more instances than the limit of 4,096"),
    (field(f"|constants: {{n: {list(range(200))}, M: {list(range(200))}}}"), "80,000 combinations"),
    (field("constants: {s: [a-b, a_b]}").replace("f(", "|f("), "`a-b` and `a_b` would both be `S::AB`"),
    (field("constants: {s: [a]}\n  dispatch: {CPU: S}").replace("f(", "|f("), "`S` is the enum of `s`"),
    (tensors("z: {shape: [M], strides: |[_, 1]}"), "no tensor has both the strides [_, 1] and the shape [M]"),
    (
        tensors("z: {strides: [S]}, return: {shape: [|S]}"),
        "`S` is a stride, which means nothing where a size is 0 or 1",
    ),
    (tensors("z: {shape: ['|x.stride[0]']}"), "a size cannot depend on a stride"),
    (tensors("z: {shape: [min(M|, N)]}"), "YAML ends a value at a comma, so quote the whole value"),
    (tensors("z: {shape: [M, |[N]]}"), "a size must be text, not a list"),
    (tensors("z: {shape: [[A], [A, B]]}, return: {shape: [|B]}"), "only if a certain one of the shapes fits"),
    (tensors("z: {contiguous: |copy}"), "`copy` is for an input that the operator neither writes"),
    (tensors("y: {contiguous: |copy, strides: [1]}"), "remove `strides`"),
    (field("require: y.stride[0] == 1", X + ", |y: {contiguous: copy}"), "no expression can use its strides"),
    (tensors("return: {like: |y}"), "one `Tensor`, and always given; write `dtype` and `shape` instead"),
    (tensors("return: {dtype: |n or T}"), "`n` is no `ScalarType?` argument"),
    (tensors("z: {dtype: d or T}, return: {dtype: d or |int8}"), "`d` falls back on `T` above"),
    (field("data_dependent: {|K: N}"), "no result's shape gives `K`"),
    (field("data_dependent: {|M: N}"), "the arguments give `M`, so the kernel cannot decide it"),
    (field("data_dependent: {K: N}\n  require: 0 < |K", X + ", return: {shape: [K]}"), "the kernel decides `K`"),
    (decided("{|K: null}"), "each needs a bound"),
    (decided("{|K: N}", "[N - K]"), "each must be a whole size"),
    (OUT + "  require: 1 == |out.ndim", "`out` is an output, which the functional form does not have"),
    (field("dispatch: {CUDA: {default: a, |sm_90: b}}"), "nothing can come after `default`"),
    (field("dispatch: {CUDA: {|hopper: b}}"), "no cuda device has the arch `hopper`"),
    (field("dispatch: {ROCM: {|sm_90: b}}"), "no rocm device has the arch `sm_90`"),
    (field("dispatch: {CPU: {|sse: b}}"), "unknown CPU arch `sse`"),
    (field("dispatch: {Meta: |{default: b}}"), "cannot have a kernel for each architecture"),
]


@pytest.mark.parametrize(("text", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistake(tmp_path, text, message):
    start = write_marked(tmp_path / "ops.yaml", text)
    assert_one_error(generator("check", tmp_path / "ops.yaml"), start, message)


def test_words_of_the_grammar_still_name_dimensions(tmp_path):
    write_files(
        tmp_path, {"ops.yaml": field("require: half > in", "x: {dtype: T, shape: [in, if, not, min, half, true]}")}
    )
    assert generator("check", tmp_path / "ops.yaml") == (0, "", "")


def counts(path, *options):
    outcome = generator("check", path, "--instances", "--json", *options)
    assert outcome.err == ""
    return {row["kernel"]: row["instances"] for row in json.loads(outcome.out)}


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ("M > 0", 12),
        ("T == half", 6),
        ("M > 0 and T == half", 6),
        ("M > 0 or T == half", 12),
        ("N > 64", 8),
        ("N not in (64, 128)", 4),
        ("not BIG or T == float32", 9),
        ("N == (64 if T == half else 128)", 8),
        ("1 / (N - 64) == 0", 12),
    ],
)
def test_an_instance_that_a_condition_rules_out_is_not_compiled(tmp_path, condition, count):
    text = field(f"constants: {{N: [64, 128, other], BIG: n > 9}}\n  dispatch: {{CPU: k}}\n  require: {condition}")
    write_files(tmp_path, {"ops.yaml": text})
    assert counts(tmp_path / "ops.yaml") == {"k": count}


@pytest.mark.parametrize(
    ("gpu", "kernels"), [([], {"hopper", "any"}), (["--gpu=rocm"], {"mi300", "any"}), (["--gpu=none"], set())]
)
def test_a_build_has_only_its_own_vendors_architectures(tmp_path, gpu, kernels):
    write_files(tmp_path, {"ops.yaml": field("dispatch: {CUDA: {'>= sm_90': hopper, gfx942: mi300, default: any}}")})
    assert counts(tmp_path / "ops.yaml", *gpu) == dict.fromkeys(kernels, 2)


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ("f: [N=64]", 4),
        ("f: [Half, N=64, N=other, b=True]", 2),
        ("f: [Half, N=64], k: [Float]", 12),
        ("f: [N=64, b=true], k: [N=128, b=true]", 4),
        ("f: [N=65]", "`N` has no value `65`; it has 64, 128, other"),
        ("f: [NN=64]", "there is no constant `NN`; did you mean `N`?"),
    ],
)
def test_a_selection_narrows_constants(tmp_path, lists, expected):
    ops = field("constants: {N: [64, 128, other], b: [no, yes]}\n  dispatch: {CPU: k}")
    write_files(tmp_path, {"ops.yaml": ops, "select.yaml": f"operators: [f]\nkernel_metadata: {{{lists}}}"})
    arguments = tmp_path / "ops.yaml", "--select", tmp_path / "select.yaml"
    if isinstance(expected, str):
        assert_one_error(generator("check", *arguments), f"{tmp_path / 'select.yaml'}:2:", expected)
    else:
        assert counts(*arguments) == {"k": expected}


def test_a_key_that_torch_would_call_gets_one_warning(tmp_path):
    entry = "- func: {}() -> int\n  dispatch: {{CPU: f, Autograd: g, SparseCPU: h}}\n"
    write_files(tmp_path, {"ops.yaml": entry.format("a") + entry.format("b")})
    outcome = generator("check", tmp_path / "ops.yaml")
    [message] = outcome.messages
    assert outcome.status == 0
    assert message.endswith(":2:32: warning: opmux does not dispatch on `Autograd`, so its kernels are never called")


AWKWARD = """
    - func: one(Tensor x, str mode, int EOF_) -> Tensor
      dtypes: {BUFSIZ: [float32]}
      constants: {mode: [auto, 4bit, '', other], EXIT_SUCCESS: [1], EOF_: [-1]}
      tensors: {x: {dtype: BUFSIZ, shape: [EXIT_SUCCESS]}, return: {shape: [RAND_MAX], dtype: int8}}
      data_dependent: {RAND_MAX: null}
      dispatch: {CPU: shared}
    - func: two(Tensor x) -> Tensor
      dtypes: {T: [float64]}
      tensors: {x: {dtype: T}}
      dispatch: {CPU: shared, CUDA: shared}
"""
HEURISTICS = "[{template: t, params: [BUFSIZ], kernel: {CPU: tile}, heuristics: [{configs: [{BUFSIZ: 1}]}]}]"


@pytest.mark.parametrize("library", ["awkward", "extended"])
def test_the_skeleton_compiles(tmp_path, library):
    write_files(tmp_path, {"ops.yaml": AWKWARD, "heuristics.yaml": HEURISTICS})
    folder = tmp_path if library == "awkward" else ROOT / "tests/fixtures/extended"
    inputs = folder / "ops.yaml", "--heuristics", folder / "heuristics.yaml", "--namespace", library
    assert generator("gen", *inputs, "--out", tmp_path).err == ""
    (tmp_path / "skeleton.cc").write_text(generator("skeleton", *inputs).out)
    includes = "-I", tmp_path, "-I", ROOT / "csrc/include"
    assert run("c++", "-std=c++17", "-fsyntax-only", *includes, tmp_path / "skeleton.cc").stderr == ""


@pytest.mark.parametrize(("options", "severity"), [([], "warning"), (["--gpu=cuda"], "error")])
@pytest.mark.parametrize("name", ["gamma", "tanh"])
def test_a_namespace_that_cmath_takes(tmp_path, name, options, severity):
    write_files(tmp_path, {"ops.yaml": "- func: f() -> int"})
    [message] = generator("check", tmp_path / "ops.yaml", "--namespace", name, *options).messages
    assert re.search(rf"ops.yaml:1:9: {severity}: the namespace `{name}` clashes with .* <cmath>", message)
