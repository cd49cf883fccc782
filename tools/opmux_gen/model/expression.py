"""Expressions: declared sizes, the conditions of `require` and `constants`, and the `when` of a heuristic's row."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

Value: TypeAlias = bool | int | float | str
"""A dtype is its name."""


@dataclass(frozen=True)
class Literal:
    value: Value
    position: int = field(default=0, compare=False)
    """Where it stands in the expression's text. An operation stands where its operator does."""


@dataclass(frozen=True)
class Name:
    """As parsed, any name. In a declaration, once names are resolved, a dimension or an `int` argument."""

    name: str
    position: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Read:
    """Something that the call says of `name`, such as `x.stride[-1]`."""

    what: str
    """`ndim`, `numel`, `dtype`, `shape`, `stride`, `item`, `len` or `is None`. A declaration also resolves a bare name
    to an `argument`, a `dtype name` or a `constant`."""
    name: str
    index: Expression | None = None
    position: int = field(default=0, compare=False)
    text: str = field(default="", compare=False)


@dataclass(frozen=True)
class Operation:
    operator: str
    """As Python spells it, and with Python's meaning. `-x` is `0 - x`, and `a < b < c` is an `and`. The first
    operand of `if` is its condition, and the later ones of `in` are its choices."""
    operands: tuple[Expression, ...]
    position: int = field(default=0, compare=False)


Expression: TypeAlias = Literal | Name | Read | Operation


def is_truth(expression: Expression) -> bool:
    """Whether its form alone shows that it is, or can be, true or false."""
    if isinstance(expression, Read):
        return expression.what == "is None"
    if isinstance(expression, Operation) and expression.operator == "if":
        return any(map(is_truth, expression.operands[1:]))
    return isinstance(expression, Operation) and expression.operator in (*COMPARISONS, "in", "not", "and", "or")


def nodes_in(expression: Expression, through: tuple[str, ...] | None = None) -> Iterator[Expression]:
    """The expression, and then its parts from left to right. With `through`, it enters only those operators."""
    yield expression
    if isinstance(expression, Operation) and (through is None or expression.operator in through):
        for operand in expression.operands:
            yield from nodes_in(operand, through)
    elif isinstance(expression, Read) and expression.index and through is None:
        yield from nodes_in(expression.index)


def names_in(expression: Expression, through: tuple[str, ...] | None = None) -> list[Name]:
    return [node for node in nodes_in(expression, through) if isinstance(node, Name)]


def solvable_names(size: Expression) -> set[str]:
    """The names that a size can give a value to, once its other names have theirs.

    The size must be linear in such a name: the name stands once, under `+ - *` alone. This is the only statement of
    that rule. The frontend checks declarations with it, and the runtime solves for the names that the tables mark.
    """
    every = [each.name for each in names_in(size)]
    return {each.name for each in names_in(size, ("+", "-", "*")) if every.count(each.name) == 1}


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "min": min,
    "max": max,
    "cdiv": lambda a, b: -(-a // b),
    "not": operator.not_,
    "in": lambda item, *choices: item in choices,
}


def fold(expression: Expression, known: Mapping[str, Value | None]) -> Value | None:
    """The value that a declared expression has in every call with these dtypes and constants, if they decide it."""
    if isinstance(expression, Literal):
        return expression.value
    if isinstance(expression, Name):
        return known.get(expression.name)
    if isinstance(expression, Read):
        return known.get(expression.name) if expression.what in ("argument", "dtype name", "constant") else None
    operands = [fold(operand, known) for operand in expression.operands]
    if expression.operator == "if":
        return None if operands[0] is None else operands[1 if operands[0] else 2]
    if expression.operator in ("and", "or"):
        decisive = expression.operator == "or"
        return decisive if decisive in operands else None if None in operands else not decisive
    if None in operands or (expression.operator in ("//", "%", "cdiv") and operands[1] == 0):
        return None
    return _FUNCTIONS[expression.operator](*operands)  # type: ignore[no-any-return]
