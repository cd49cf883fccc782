"""Expressions: the sizes of a declared shape, and the condition of a heuristic's row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


@dataclass(frozen=True)
class Number:
    value: bool | int | float


@dataclass(frozen=True)
class Name:
    name: str
    position: int = field(default=0, compare=False)
    """Where it stands in the expression's text."""


@dataclass(frozen=True)
class Operation:
    operator: str
    """As Python spells it, and with Python's meaning. `-x` is `0 - x`, and `a < b < c` is an `and`."""
    operands: tuple[Expression, ...]


Expression: TypeAlias = Number | Name | Operation


def is_truth(expression: Expression) -> bool:
    """Any other expression is a number, which counts as true unless it is zero."""
    return isinstance(expression, Operation) and expression.operator in (*COMPARISONS, "not", "and", "or")


def names_in(expression: Expression, through: tuple[str, ...] | None = None) -> Iterator[Name]:
    """From left to right. With `through`, only the names that have no other operators than those above them."""
    if isinstance(expression, Name):
        yield expression
    elif isinstance(expression, Operation) and (through is None or expression.operator in through):
        for operand in expression.operands:
            yield from names_in(operand, through)


def solvable_names(size: Expression) -> set[str]:
    """The names that a size can give a value to, once its other names have theirs.

    The size must be linear in such a name: the name stands once, under `+ - *` alone. This is the only statement of
    that rule. The frontend checks declarations with it, and the runtime solves for the names that the tables mark.
    """
    every = [each.name for each in names_in(size)]
    return {each.name for each in names_in(size, ("+", "-", "*")) if every.count(each.name) == 1}
