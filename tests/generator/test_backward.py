"""`backward`: its mistakes, where a `|` marks the caret, and what the adapters are told of an operator."""

import json
import re

import pytest

from support.generator import assert_one_error, generator, write_marked

OTHERS = """
- func: g(Tensor a, float k=2, *, int[] axes=[1]) -> Tensor
- func: g.pair(Tensor a, Tensor b) -> (Tensor, Tensor)
- func: count(Tensor a) -> int
- func: write(Tensor! a) -> ()
"""
F = "- func: f(Tensor x, Tensor? y, int n, str s) -> Tensor\n  backward:\n    "
TWO = "- func: f(Tensor x) -> (Tensor y, Tensor z)\n  backward:\n    "

MISTAKES = [
    (F + "|z: g(grad)", "there is no argument `z`"),
    (F + "|n: g(grad)", "`n` is `int`, which has no gradient"),
    (F + "x: g(grad)\n    y, |x: g(grad, grad)", "`x` has a formula already"),
    (F + "x: |coutn(grad)", "there is no operator `coutn`; did you mean `count`?"),
    (F + "x: |g.other(grad)", "there is no operator `g.other`"),
    (F + "x: |write(grad)", "cannot call `write`, which writes or returns a view"),
    (F + "x: g(|gard)", "unknown name `gard`; did you mean `grad`?"),
    (F + "x: g(grad, |s)", "`s` is `str`, but `k` must be `float`"),
    (F + "x: g(|y)", "`y` is `Tensor?`, but `a` must be `Tensor`"),
    (F + "x: g(|1.5)", "the value `1.5` does not fit `Tensor`"),
    (F + "x: g(grad, 1, |[2])", "takes no further argument by position"),
    (F + "x: g(k=1, |grad)", "takes no further argument by position"),
    (F + "x: g(grad, |kk=1)", "`g` has no argument `kk`; did you mean `k`?"),
    (F + "x: g(grad, |a=x)", "`a` is given twice"),
    (F + "x: g(k=n|)", "`g` also needs `Tensor a`"),
    (F + "x: g(|g(grad))", "an argument cannot be another call"),
    (F + "x: g(grad) |* 2", "has no arithmetic"),
    (F + "x: grad |+ x", "has no arithmetic"),
    (F + "x: g(grad|", "missing `,` or `)`"),
    (F + "x: g(|grad.T)", "`grad` has no `T`"),
    (F + "x: |g(x)", "the formula must use `grad_result` or `grad`"),
    (F + "x: |g(grad, x)", "`g.pair` has 2 results, but must have one for each of `x`"),
    (F + "x, y: |g(grad)", "`g` has 1 result, but must have one for each of `x, y`"),
    (F + "x: |count(grad)", "`count` gives `int` for `x`, which is `Tensor`"),
    (F + "x: |[g]", "a formula must be text"),
    (F + "x: |g(" + " " * 5000 + "grad)", "longer than the limit"),
    (TWO + "x: g(|grad)", "write `grad_y` or `grad_z`"),
    ("- func: f(Tensor grad) -> Tensor\n  backward:\n    grad: g(|grad)", "both an argument and a gradient"),
    ("- func: f(Tensor! x) -> ()\n  backward: |{x: grad}", "put it on a functional form"),
    ("- func: f(*, Tensor x) -> Tensor\n  backward: |{x: grad}", "needs `x` to come before `*`"),
    ("- func: f(Tensor x) -> Tensor\n  backward: |grad", "`backward` must be a mapping"),
    ("- func: f(Tensor x, float k) -> Tensor\n  backward: {x: g(grad|, k)}", "so quote the whole value"),
]


@pytest.mark.parametrize(("text", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_a_mistake_is_a_located_error(tmp_path, text, message):
    start = write_marked(tmp_path / "ops.yaml", text + OTHERS)
    assert_one_error(generator("check", tmp_path / "ops.yaml"), start, message)


def transforms_of(tmp_path, text, *options):
    """Those of the first operator."""
    (tmp_path / "ops.yaml").write_text(text)
    outcome = generator("gen", "--namespace", "lib", "--out", tmp_path / "out", *options, tmp_path / "ops.yaml")
    assert outcome.status == 0, outcome.err
    found = re.search(r'^ *("\{.*\}")', (tmp_path / "out/RegisterSchema.cpp").read_text(), re.MULTILINE)
    return json.loads(json.loads(found[1])) if found else {}


def test_a_formula_gets_its_overload_and_every_argument(tmp_path):
    text = F + "x: g(grad.mT, axes=x.shape)\n    y: g(y, grad,)" + OTHERS.replace("(Tensor, Tensor)", "Tensor")
    assert transforms_of(tmp_path, text)["backward"] == [
        [[0], "lib::g", [["gradient", 0, "mT"], [2.0], ["argument", 0, "shape"]]],
        [[1], "lib::g.pair", [["argument", 1, ""], ["gradient", 0, ""]]],
    ]


def test_a_selection_keeps_what_a_formula_calls(tmp_path):
    (tmp_path / "select.yaml").write_text("[f]")
    transforms_of(tmp_path, F + "x: g(grad)" + OTHERS, "--select", tmp_path / "select.yaml")
    defined = re.findall(r'{{"lib::([\w.]+)"', (tmp_path / "out/RegisterSchema.cpp").read_text())
    assert defined == ["f", "g"]


@pytest.mark.parametrize(
    ("arguments", "other", "more", "batched"),
    [
        ("", "{shape: [..., 2, D]}", "", {"x": 1, "w": 2}),
        ("", "{like: x}", "", {"x": 1, "w": 1}),
        (", int size", "{shape: [2*D]}", "", {"x": 1}),
        ("", "{shape: [N]}", "", None),
        ("", "{shape: [D, ...]}", "", None),
        ("", "{}", "", None),
        ("", "{shape: [..., D], strides: [_, 1]}", "", None),
        (", int[] dims", "{shape: [D]}", "", None),
        (", SymInt dim", "{shape: [D]}", "", None),
        (", int dim", "{shape: [D]}", "require: dim >= 0", None),
        (", int axis", "{shape: [D]}", "constants: {axis: [0, 1]}", None),
        (", int reduceDim_a", "{shape: [D]}", "", None),
        (", int head_dim", "{shape: [..., head_dim]}", "", {"x": 1, "w": 1}),
        ("", "{shape: [D]}", "require: x.ndim == 2", None),
        ("", "{shape: [D]}", "tags: reduction", None),
    ],
)
def test_when_a_batch_is_one_call(tmp_path, arguments, other, more, batched):
    tensors = f"{{x: {{shape: [..., D]}}, w: {other}, return: {{like: x}}}}"
    text = f"- func: f(Tensor x, Tensor w{arguments}) -> Tensor\n  tensors: {tensors}\n  {more}"
    assert transforms_of(tmp_path, text).get("batched") == batched
