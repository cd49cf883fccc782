"""An expression as the array of nodes that <opmux/detail/expression.h> describes."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ...lower.literals import number_literal
from ...model.expression import Expression, Name, Number

NODE = "opmux::detail::Expression"

_KINDS = {"+": "Add", "-": "Subtract", "*": "Multiply", "/": "Divide", "//": "FloorDivide", "%": "Remainder"}
_KINDS |= {"==": "Equal", "!=": "NotEqual", "<": "Less", "<=": "LessEqual", "not": "Not", "and": "And", "or": "Or"}
_MIRRORED = {">": "<", ">=": "<="}


def expression_nodes(expression: Expression, names: Sequence[str], linear: Collection[str] = ()) -> list[str]:
    """A name becomes its index in `names`. `linear` are the names that the runtime may solve for."""
    if isinstance(expression, Number):
        value = expression.value
        return [_node("Real", real=value) if isinstance(value, float) else _node("Integer", integer=int(value))]
    if isinstance(expression, Name):
        return [_node("LinearName" if expression.name in linear else "Name", integer=names.index(expression.name))]
    operator, operands = expression.operator, expression.operands
    if operator in _MIRRORED:
        operator, operands = _MIRRORED[operator], operands[::-1]
    below = [node for operand in operands for node in expression_nodes(operand, names, linear)]
    return [_node(_KINDS[operator], length=1 + len(below)), *below]


def _node(kind: str, length: int = 1, integer: int = 0, real: float = 0) -> str:
    return f"{{{NODE}::Kind::{kind}, {length}, {number_literal(integer)}, {number_literal(real)}}}"
