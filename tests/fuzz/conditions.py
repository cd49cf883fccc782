"""Conditions: an accepted one has the truth that Python gives it, and survives the emitters."""

from fuzz.oracles import evaluate, generates, outcome_of, parsed, python_value, scalar

from opmux_gen.frontend.syntax.expression import parse_when

ATOMS = ("M", "N", "16", "1_000", "0x1F", ".5", "2.", "1e3", "9223372036854775807", "True", "android", "_", "class")
PIECES = (*"()+-*/%.<>=!_ 0", "not ", " and ", " or ", "&&", "**", "e", "0x", "(M+", "1e999", "false")


def check(choices):
    """Gives whether the parser accepted the text."""
    is_valid = not choices.one_in(2)
    text = _condition(choices, 3) if is_valid else choices.damage(_condition(choices, 3), PIECES)
    expression = parsed(parse_when, scalar(text))
    assert expression or not is_valid, text
    if expression:
        assert parsed(parse_when, scalar(" ".join(text.split()))) == expression, text
        assert _truth(outcome_of(evaluate, expression)) == _truth(python_value(text)), text
    if choices.one_in(8):
        rows = [{"template": "t", "params": ["A"], "heuristics": [{"when": text, "configs": [{"A": 1}]}]}]
        assert generates([], rows) == bool(expression), text
    return bool(expression)


def _condition(choices, depth):
    kind = choices.below(5) if depth else 0
    if kind < 2:
        links = choices.several(lambda: choices.pick(("<", "<=", ">", ">=", "==", "!=")) + _number(choices, 2), 2)
        return choices.space().join([_number(choices, 2), *links])
    if kind == 2:
        return choices.pick(("not {}", "({})", "not({})")).format(_condition(choices, depth - 1))
    return _condition(choices, depth - 1) + (" and " if kind == 3 else " or ") + _condition(choices, depth - 1)


def _number(choices, depth):
    kind = choices.below(4) if depth else 0
    if kind < 2:
        return choices.pick(ATOMS)
    if kind == 2:
        return choices.pick(("-{}", "+{}", "({})", "-({})")).format(_number(choices, depth - 1))
    sign = choices.space() + choices.pick(("+", "-", "*", "/", "//", "%")) + choices.space()
    return _number(choices, depth - 1) + sign + _number(choices, depth - 1)


def _truth(outcome):
    return outcome if isinstance(outcome, type) else bool(outcome)
