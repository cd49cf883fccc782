"""Conditions: an accepted one has the truth that Python gives it, and survives the emitters."""

from fuzz.oracles import evaluate, generates, outcome_of, parsed, python_value, scalar

from opmux_gen.frontend.limits import MAX_OPERATIONS
from opmux_gen.frontend.syntax.expression import parse_condition, parse_when
from opmux_gen.model.expression import Read, nodes_in

ATOMS = ("M", "N", "16", "1_000", "0x1F", ".5", "2.", "1e3", "9223372036854775807", "True", "android", "_", "class")
ATOMS += ("in", "min", "float32")
READS = ("x.ndim", "x.numel", "x . shape[{}]", "x.stride[{}]", "size[{}]", "len(size)")
TESTS = ("x is None", "x is not None", "flag", 'mode == "a b"', "mode != ''", "x.dtype in (T, half)", "T == int8")
PIECES = (*"()[]+-*/%.,<>=!_ 0", "not ", " and ", " or ", "&&", "**", "e", "0x", "(M+", "1e999", "false")
PIECES += (
    " if ",
    " else ",
    " in ",
    " is ",
    "None",
    "min(",
    "len(",
    ".shape",
    "(M or N)",
    " == (M or N)",
    "(M and N) in ",
)


def check(choices):
    """Gives whether the parser accepted the text."""
    is_valid, is_when = not choices.one_in(2), choices.one_in(2)
    text = _condition(choices, 3) if is_valid else choices.damage(_condition(choices, 3), PIECES)
    parse = parse_when if is_when else parse_condition
    expression = parsed(parse, scalar(text))
    assert expression or not is_valid or len(text) > MAX_OPERATIONS, text
    if expression:
        assert _has_text(text) or parsed(parse, scalar(" ".join(text.split()))) == expression, text
        assert _truth(outcome_of(evaluate, expression)) == _truth(python_value(text, not is_when)), text
    is_for_a_row = bool(expression) and not any(_reads_an_argument(node) for node in nodes_in(expression))
    if is_when and is_for_a_row:  # it has no types, to keep the result of `or` out of arithmetic
        assert _truth(outcome_of(evaluate, expression, bool)) == _truth(outcome_of(evaluate, expression)), text
    if choices.one_in(8):
        rows = [{"template": "t", "params": ["A"], "heuristics": [{"when": text, "configs": [{"A": 1}]}]}]
        if is_when:
            assert generates([], rows) == is_for_a_row, text
        else:
            assert not generates([_entry(text)]) or expression, text
    return bool(expression)


def _has_text(text):
    return "'" in text or '"' in text


def _reads_an_argument(node):
    return isinstance(node, Read) and node.what != "is None"


def _entry(text):
    return {
        "func": "f(Tensor? x, int[] size, bool flag, str mode, int android, float _, int? class, int in) -> int",
        "dtypes": {"T": ["int8", "float32"]},
        "constants": {"mode": ["a", "other"], "android": [0, 16], "MET": text},
        "tensors": {"x": {"dtype": "T", "shape": ["M", "N"]}},
        "require": text,
        "dispatch": {"CPU": "k"},
    }


def _condition(choices, depth):
    kind = choices.below(8) if depth else 0
    if kind < 2:
        links = choices.several(lambda: choices.pick(("<", "<=", ">", ">=", "==", "!=")) + _number(choices, 2), 2)
        return choices.space().join([_number(choices, 2), *links])
    if kind == 2:
        return choices.pick(TESTS)
    if kind == 3:
        form = choices.pick(("{} in ({})", "{} not in ({},)", "{} in [{}]"))
        return form.format(_number(choices, 1), ", ".join(_number(choices, 1) for _ in range(1 + choices.below(3))))
    forms = ("not {}", "({})", "not({})", "({} if ({}) else {})") if kind == 4 else ("{} and {}", "{} or {}")
    form = choices.pick(forms)
    return form.format(*(_condition(choices, depth - 1) for _ in range(form.count("{}"))))


def _number(choices, depth):
    kind = choices.below(6) if depth else 0
    if kind < 2:
        return choices.pick(ATOMS)
    if kind == 2:
        form = choices.pick(("-{}", "+{}", "({})", "-({})", "min({}, {})", "max({},{},{})", "cdiv({}, {})"))
    elif kind == 3:
        form = choices.pick(("({} if M < {} else {})", "({} if flag else {})", *READS))
    else:
        form = "{}" + choices.space() + choices.pick(("+", "-", "*", "/", "//", "%")) + choices.space() + "{}"
    return form.format(*(_number(choices, depth - 1) for _ in range(form.count("{}"))))


def _truth(outcome):
    return outcome if isinstance(outcome, type) else bool(outcome)
