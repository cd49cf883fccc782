"""Shapes: an accepted size has the value that Python gives it, is linear where it claims, and survives the emitters."""

from fuzz.oracles import evaluate, generates, outcome_of, parsed, python_value, scalar

from opmux_gen.frontend.syntax.expression import parse_size
from opmux_gen.model.expression import Literal, Name, Operation, Read, names_in, nodes_in, solvable_names

ATOMS = ("M", "1", "N", "n", "64", "007", "9223372036854775807", "T", "x", "class", "_")
PIECES = (*"()+-*/%. 0", "//", "**", "...", "(M+", "99999999999999999999")
PIECES += (*"[],<", " if ", " else ", " in ", " is None", "max(", ".shape", ".stride[0]")
CONDITIONS = ("M > {}", "{} % 2 == 0", "n is None", "not 0.5 < -{}", "{} not in (1, N)", 'T == float32 or "a" != "b"')
FORMS = ("min({}, {})", "max({}, {}, 1)", "cdiv({}, {})", "x.ndim", "x.numel", "x.shape[-{}]", "len(y)", "y[{}]")
PYTHON_WORDS = {"and", "or", "not", "true", "false", "True", "False"}


def check(choices):
    """Gives whether the parser accepted the texts."""
    texts = choices.several(lambda: _size(choices, 4), 4)
    if choices.one_in(3):
        texts.insert(choices.below(len(texts) + 1), "...")
    is_valid = not (texts and choices.one_in(2))
    texts = texts if is_valid else [choices.damage(texts[0], PIECES), *texts[1:]]
    sizes = {text: parsed(parse_size, scalar(text)) for text in texts if text != "..."}
    is_accepted = all(sizes.values())
    assert is_accepted or not is_valid, texts
    for text, size in sizes.items():
        if size:
            _check_size(size, text)
    if choices.one_in(8):
        is_generated = generates([_entry(choices, texts)])
        assert is_accepted or not is_generated, texts
    return is_accepted


def _check_size(size, text):
    names = list(names_in(size))
    assert all(text.startswith(each.name, each.position) for each in names), text
    assert "'" in text or '"' in text or parsed(parse_size, scalar(" ".join(text.split()))) == size, text
    if PYTHON_WORDS.isdisjoint(node.name for node in nodes_in(size) if isinstance(node, Name | Read)):
        assert outcome_of(evaluate, size) == python_value(text, rounds_down=True), text
    # The runtime solves for a name from the size's values at 0 and 1.
    for name in solvable_names(size):
        at_0, at_1, at_7 = (outcome_of(evaluate, _with_value(size, name, value)) for value in (0, 1, 7))
        assert at_7 == (at_0 if isinstance(at_0, type) else at_0 + 7 * (at_1 - at_0)), text


def _with_value(size, name, value):
    if isinstance(size, Operation):
        return Operation(size.operator, tuple(_with_value(operand, name, value) for operand in size.operands))
    return Literal(value) if size == Name(name) else size


def _size(choices, depth):
    kind = choices.below(5) if depth else 0
    if kind < 2:
        return choices.pick(ATOMS[:4] if kind else ATOMS)
    if kind == 4:
        form = f"({{}} if {choices.pick(CONDITIONS)} else {{}})" if choices.one_in(3) else choices.pick(FORMS)
        return form.format(*(_size(choices, depth // 2) for _ in range(form.count("{}"))))
    sign = choices.space() + choices.pick(("+", "-", "*", "/", "//", "%")) + choices.space()
    text = _size(choices, depth - 1) + sign + _size(choices, depth - 1)
    return text if kind == 2 else f"({text})"


def _entry(choices, texts):
    """The sizes are a shape, one of two shapes, or strides, of an argument, an output or a result."""
    tensors = {"x": {"dtype": "T", "shape": ["...", "M", "N"]}}
    schema, described, more = choices.pick(
        (
            ("f(Tensor x, int n, Tensor y) -> Tensor", "y", {}),
            ("f(Tensor x, SymInt? n, Tensor?[] y) -> Tensor", "y", {}),
            ("f(Tensor x, SymInt n) -> Tensor", "return", {}),
            ("f.out(Tensor x, int n, *, Tensor(a!) out) -> Tensor(a!)", "out", {"structured": True}),
        )
    )
    fields = ({"shape": texts}, {"shape": [texts, ["M"]]}, {"shape": ["..."], "strides": texts})
    tensors[described] = {"dtype": "T"} | choices.pick(fields)
    return {"func": schema, "dtypes": {"T": ["float32"]}, "tensors": tensors, "dispatch": {"CPU": "k"}} | more
