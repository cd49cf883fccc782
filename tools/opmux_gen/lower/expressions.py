"""An expression as the array of nodes that <opmux/detail/expression.h> describes."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

from ..model.expression import Expression, Literal, Name, Read
from .literals import number_literal, string_literal

NODE = "opmux::detail::Expression"

_KINDS = {"+": "Add", "-": "Subtract", "*": "Multiply", "/": "Divide", "//": "FloorDivide", "%": "Remainder"}
_KINDS |= {"cdiv": "CeilDivide", "min": "Min", "max": "Max", "in": "In", "if": "If"}
_KINDS |= {"==": "Equal", "!=": "NotEqual", "<": "Less", "<=": "LessEqual", "not": "Not", "and": "And", "or": "Or"}
_MIRRORED = {">": "<", ">=": "<="}
_READS = {"dtype name": "DTypeName", "constant": "Constant", "argument": "Argument", "is None": "IsNone"}
_READS |= {"len": "Length", "item": "Item", "ndim": "Rank", "numel": "ElementCount", "dtype": "DType"}
_READS |= {"shape": "Size", "stride": "Stride"}


class Node(NamedTuple):
    kind: str
    length: int = 1
    integer: int = 0
    real: float = 0
    text: str | None = None

    @property
    def initialiser(self) -> str:
        tail = "" if self.text is None else f", {string_literal(self.text)}"
        numbers = ", ".join(map(number_literal, (self.length, self.integer, self.real)))
        return f"{{{NODE}::Kind::{self.kind}, {numbers}{tail}}}"


def expression_nodes(
    expression: Expression, index_of: Callable[[Name | Read], int], linear: Collection[str] = ()
) -> list[Node]:
    """`index_of` numbers what the call provides. `linear` are the names that the runtime may solve for."""
    if isinstance(expression, Literal):
        return [_literal(expression)]
    if isinstance(expression, Name):
        return [Node("LinearName" if expression.name in linear else "Name", integer=index_of(expression))]
    if isinstance(expression, Read):
        below = expression_nodes(expression.index, index_of) if expression.index else []
        return [Node(_READS[expression.what], 1 + len(below), index_of(expression), text=expression.text), *below]
    operator, operands = expression.operator, expression.operands
    if operator in _MIRRORED:
        operator, operands = _MIRRORED[operator], operands[::-1]
    below = [node for operand in operands for node in expression_nodes(operand, index_of, linear)]
    return [Node(_KINDS[operator], length=1 + len(below)), *below]


def _literal(literal: Literal) -> Node:
    value = literal.value
    if isinstance(value, str):
        return Node("Text", text=value)
    if isinstance(value, float):
        return Node("Real", real=value)
    return Node("Boolean" if isinstance(value, bool) else "Integer", integer=int(value))
