"""What must hold for the input of every parser. The oracles raise AssertionError."""

import ast
import functools
import operator
import re
import tempfile
from pathlib import Path

import yaml

from opmux_gen.frontend.yaml.nodes import Scalar
from opmux_gen.model.diagnostics import Diagnostic, InputError, Location, Source
from opmux_gen.model.expression import Literal, Name, Read
from support.generator import generator

_TOKEN = re.compile(
    r"""(?P<text>"[^"]*"|'[^']*')|(?P<number>0[xX][0-9a-fA-F]+|(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"""
    r"|(?P<word>[A-Za-z_]\w*)(?=(?P<is_called>\s*\()?)|//|[<>=!]=|\S"
)
_LITERALS = {"true": "True", "false": "False", "True": "True", "False": "False"}
_FUNCTIONS = {"min": min, "max": max, "cdiv": lambda a, b: -(-a // b), "len": lambda items: items + 5}
_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod}
_OPERATIONS |= {"//": operator.floordiv, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPERATIONS |= {"==": operator.eq, "!=": operator.ne, "not": operator.not_}
_OPERATIONS |= {"in": lambda item, *choices: item in choices, **_FUNCTIONS}


def scalar(text):
    return Scalar(Location(Source("input", text)), text, is_plain=False)


def parsed(parse, *arguments):
    """None if the parser refuses, which it may do only with errors that point into the text."""
    try:
        return parse(*arguments)
    except InputError as error:
        for each in (error, *error.others):
            source, line, column = each.location
            assert line <= source.text.count("\n")
            assert 0 <= column <= len(source.line(line))
            assert str(Diagnostic("error", each.location, str(each))).startswith("input:")
    return None


def evaluate(expression, decided=lambda operand: operand):
    """A plain model of the runtime's evaluator. There, `decided` is `bool`: `and` and `or` give no operand."""
    if isinstance(expression, Literal):
        return _number_for(expression.value) if isinstance(expression.value, str) else expression.value
    if isinstance(expression, Name):
        return value_of(expression.name)
    if isinstance(expression, Read):
        return _read(expression)
    operands = [functools.partial(evaluate, operand, decided) for operand in expression.operands]
    match expression.operator:
        case "and":
            return decided(operands[0]() and operands[1]())
        case "or":
            return decided(operands[0]() or operands[1]())
        case "if":
            return operands[1]() if operands[0]() else operands[2]()
    return _OPERATIONS[expression.operator](*(operand() for operand in operands))


def _read(read):
    value = _Anything(value_of(read.name))
    if read.what in ("is None", "len"):
        return value == _Absent() if read.what == "is None" else _FUNCTIONS["len"](value)
    value = value if read.what == "item" else getattr(value, read.what)
    return value[evaluate(read.index)] if read.index else value


def generates(operators, heuristics=None):
    """Whether `opmux gen` takes the files, given as data or as text. It gives located errors, or whole output."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        arguments = [
            _write(folder / "ops.yaml", operators),
            "--namespace=library",
            "--gpu=cuda",
            "--out",
            folder / "out",
        ]
        arguments += ["--heuristics", _write(folder / "rows.yaml", heuristics)] if heuristics else []
        outcome = generator("gen", *arguments)
        if outcome.status:
            errors = [message for message in outcome.messages if ": error: " in message]
            assert errors, outcome.err
            assert all(re.match(rf"{re.escape(name)}/\w+\.yaml:\d+:\d+: ", error) for error in errors), errors
            assert not (folder / "out").exists()
        else:
            ast.parse((folder / "out/library.pyi").read_bytes())
        return outcome.status == 0


def _write(path, content):
    path.write_bytes((content if isinstance(content, str) else yaml.dump(content, Dumper=yaml.CSafeDumper)).encode())
    return path


def value_of(name):
    """Stands for a dimension or a scalar."""
    return sum(name.encode()) % 23 - 3


def _number_for(text):
    """Stands for quoted text, of which Python could make gigabytes with `*`."""
    return value_of("".join(text.split())) + 0.25


class _Anything(int):
    """A number that also serves as a tensor or a list."""

    def __getattr__(self, attribute):
        return _Anything(self + value_of(attribute))

    def __getitem__(self, index):
        return self + 2 * index


class _Absent:
    """In the place of None, so that `is None` holds for some names."""

    def __eq__(self, value):
        return value % 2 == 0

    __hash__ = None


def python_value(text, rounds_down):
    """What Python makes of an expression that one of our parsers has accepted."""
    words = []
    needs_operand = True
    for token in _TOKEN.finditer(text):
        word, previous = token[0], words[-1] if words else ""
        if token["text"]:
            spelt = f"({_number_for(word[1:-1])})"
        elif token["number"]:
            spelt = re.sub(r"^[0_]+(?=[0-9])", "", word)  # Python refuses leading zeros
        elif not token["word"]:
            spelt = {"/": "//" if rounds_down else "/", "(": "choices(" if previous == "in" else "("}.get(word, word)
        elif previous in ("is", "is not"):
            words.pop()
            spelt = "is not" if word == "not" else f"{'==' if previous == 'is' else '!='} absent"
        elif previous == "." or not needs_operand or word == "not" or (word in _FUNCTIONS and token["is_called"]):
            spelt = word
        else:
            spelt = _LITERALS.get(word, f"anything({value_of(word)})")
        is_operand = spelt != word or token["number"] or previous == "." or word in ("True", "False", ")", "]")
        needs_operand = word in ("/", "(") or not (is_operand or (word == "not" and not needs_operand))
        words.append(spelt)
    names = {"anything": _Anything, "absent": _Absent(), "choices": lambda *items: items, **_FUNCTIONS}
    return outcome_of(eval, " ".join(words), {"__builtins__": names})


def outcome_of(evaluate, *arguments):
    try:
        return evaluate(*arguments)
    except ArithmeticError as error:
        return type(error)
