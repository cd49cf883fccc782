"""Shapes: an accepted size has the value that Python gives it, prints back, and survives the emitters."""

from fuzz.oracles import OPERATIONS, generates, outcome_of, parsed, python_value, scalar, value_of

from opmux_gen.frontend.nodes import Sequence
from opmux_gen.frontend.shape_parser import parse_shape
from opmux_gen.model.declaration import Arithmetic, names_in

ATOMS = ("M", "1", "N", "n", "64", "007", "9223372036854775807", "T", "x", "class", "_")
PIECES = (*"()+-*/%. 0", "//", "**", "...", "(M+", "99999999999999999999")
PYTHON_WORDS = {"and", "or", "not", "true", "false", "True", "False"}


def check(choices):
    """Gives whether the parser accepted the texts."""
    texts = choices.several(lambda: _size(choices, 4), 4)
    if choices.one_in(3):
        texts.insert(choices.below(len(texts) + 1), "...")
    is_valid = not (texts and choices.one_in(2))
    texts = texts if is_valid else [choices.damage(texts[0], PIECES), *texts[1:]]
    shape, names = _parse(texts)
    assert shape or not is_valid, texts
    if shape:
        assert names == [name for size in shape.sizes for name in names_in(size)], texts
        assert _parse(shape.text[1:-1].split(", ") if texts else [])[0] == shape, texts
        for size, text in zip(shape.sizes, (text for text in texts if text != "..."), strict=True):
            if PYTHON_WORDS.isdisjoint(names):
                assert outcome_of(_value, size) == python_value(text.replace("//", "/").replace("/", "//")), text
    if choices.one_in(8):
        is_generated = generates([_entry(choices, texts)])
        assert shape or not is_generated, texts
    return bool(shape)


def _parse(texts):
    mentions = []
    shape = parsed(parse_shape, Sequence(scalar("").location, list(map(scalar, texts))), mentions)
    return shape, [mention.name for mention in mentions if mention.name != "..."]


def _size(choices, depth):
    kind = choices.below(4) if depth else 0
    if kind < 2:
        return choices.pick(ATOMS[:4] if kind else ATOMS)
    sign = choices.space() + choices.pick(("+", "-", "*", "/", "//", "%")) + choices.space()
    text = _size(choices, depth - 1) + sign + _size(choices, depth - 1)
    return text if kind == 2 else f"({text})"


def _value(size):
    if isinstance(size, Arithmetic):
        return OPERATIONS[size.operator.replace("/", "//")](_value(size.left), _value(size.right))
    return value_of(size) if isinstance(size, str) else size


def _entry(choices, texts):
    """The shape describes an argument, an output or a result."""
    tensors = {"x": {"dtype": "T", "shape": ["...", "M", "N"]}}
    schema, described, more = choices.pick(
        (
            ("f(Tensor x, int n, Tensor y) -> Tensor", "y", {}),
            ("f(Tensor x, SymInt? n, Tensor?[] y) -> Tensor", "y", {}),
            ("f(Tensor x, SymInt n) -> Tensor", "return", {}),
            ("f.out(Tensor x, int n, *, Tensor(a!) out) -> Tensor(a!)", "out", {"structured": True}),
        )
    )
    tensors[described] = {"dtype": "T", "shape": texts}
    return {"func": schema, "dtypes": {"T": ["float32"]}, "tensors": tensors, "dispatch": {"CPU": "k"}} | more
