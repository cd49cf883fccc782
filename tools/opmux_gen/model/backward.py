"""An operator's backward formulas, from which each framework's adapter makes its own autograd rule."""

from __future__ import annotations

from typing import NamedTuple

from .schema import Constant, OperatorName


class Variable(NamedTuple):
    """Something that the backward pass knows of the call that it differentiates."""

    source: str
    """`argument`, `result`, or `gradient` for that of a result."""
    position: int
    attribute: str = ""
    """`shape` or `mT`, to take that of a tensor."""


class Literal(NamedTuple):
    value: Constant


class BackwardFormula(NamedTuple):
    targets: tuple[int, ...]
    """The positions of the arguments whose gradients it gives."""
    callee: OperatorName | None
    """None if the gradient is the one operand itself."""
    operands: tuple[Variable | Literal, ...]
    """One for each of the callee's arguments, in order."""
