"""What must hold for the input of every parser. The oracles raise AssertionError."""

import ast
import operator
import re
import tempfile
from pathlib import Path

import yaml

from opmux_gen.frontend.yaml.nodes import Scalar
from opmux_gen.model.diagnostics import Diagnostic, InputError, Location, Source
from opmux_gen.model.expression import Literal, Name
from support.generator import generator

_NAME_OR_NUMBER = re.compile(r"0[xX][0-9a-fA-F]+|(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[A-Za-z_]\w*")
_KEPT_WORDS = {
    "and": "and",
    "or": "or",
    "not": "not",
    "true": "True",
    "false": "False",
    "True": "True",
    "False": "False",
}
_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod}
_OPERATIONS |= {"//": operator.floordiv, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPERATIONS |= {"==": operator.eq, "!=": operator.ne, "not": operator.not_}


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


def evaluate(expression):
    """A plain model of the runtime's evaluator."""
    if isinstance(expression, Literal):
        return expression.value
    if isinstance(expression, Name):
        return value_of(expression.name)
    operands = map(evaluate, expression.operands)
    if expression.operator in ("and", "or"):
        return (all if expression.operator == "and" else any)(operands)
    return _OPERATIONS[expression.operator](*operands)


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


def python_value(text):
    """What Python makes of an expression that one of our parsers has accepted, so of names, numbers and operators."""

    def spelt(found):
        word = found[0]
        if word[0].isalpha() or word[0] == "_":
            return f" {_KEPT_WORDS.get(word) or f'({value_of(word)})'} "
        return f" {re.sub(r'^[0_]+(?=[0-9])', '', word)} "  # Python refuses leading zeros

    return outcome_of(eval, " ".join(_NAME_OR_NUMBER.sub(spelt, text).split()), {"__builtins__": {}})


def outcome_of(evaluate, *arguments):
    try:
        return evaluate(*arguments)
    except ArithmeticError as error:
        return type(error)
