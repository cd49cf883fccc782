"""Evaluates an operator's `backward` formulas on any framework's arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

from .. import _core, _ops
from .schema import Schema

Variable = tuple[str, int]
"""An "argument", a "result" or a result's "gradient", and its position."""

USE_FUNCTIONAL_FORM = "an operator that writes cannot have one, so call a functional form that has `backward`"


class Formula(NamedTuple):
    targets: list[int]
    callee: str | None
    operands: list[list[Any]]
    """Each is a literal alone, or a variable followed by an attribute to take of it."""

    @property
    def variables(self) -> list[tuple[Variable, str]]:
        return [((each[0], each[1]), each[2]) for each in self.operands if len(each) > 1]


def formulas_of(schema: Schema) -> list[Formula]:
    return [Formula(*formula) for formula in schema.transforms.get("backward", ())]


def differentiable_results(schema: Schema) -> set[int]:
    return {at for formula in formulas_of(schema) for (source, at), _ in formula.variables if source == "gradient"}


def operators_for(module: ModuleType) -> list[str]:
    """The module's operators, and all that their formulas need, each once."""
    found = dict.fromkeys(name for base in _ops.exposed_by(module) for name in _core.operator_names(base))
    pending = list(found)
    while pending:
        for formula in formulas_of(Schema(pending.pop())):
            if formula.callee and formula.callee not in found:
                found[formula.callee] = None
                pending.append(formula.callee)
    return list(found)


class Backward:
    """The backward pass of one call, for the arguments at the positions `wanted`."""

    def __init__(self, schema: Schema, wanted: Iterable[int]) -> None:
        self._schema = schema
        self._wanted = set(wanted)
        self._formulas = [formula for formula in formulas_of(schema) if not self._wanted.isdisjoint(formula.targets)]

    def require_formulas(self, remedy: str) -> None:
        """A gradient that is wanted must not silently be zero."""
        if missing := self._wanted.difference(*(formula.targets for formula in self._formulas)):
            name = self._schema.arguments[min(missing)].name
            writes = any(argument.is_mutable for argument in self._schema.arguments)
            advice = USE_FUNCTIONAL_FORM if writes else "give it one with `backward`"
            raise _core.Error(f"{self._schema.name} has no backward formula for {name}; {advice}, {remedy}")

    def save(self, arguments: Sequence[Any], results: Sequence[Any]) -> tuple[dict[Variable, Any], dict[Variable, Any]]:
        """The arrays that the formulas name, and the other values. Of an array's `shape`, only that is kept."""
        arrays, others = {}, {}
        for formula in self._formulas:
            for (source, position), attribute in formula.variables:
                if source == "gradient":
                    continue
                is_argument = source == "argument"
                value = (arguments if is_argument else results)[position]
                if attribute == "shape":
                    others[f"{source}.shape", position] = list(value.shape)
                elif (self._schema.arguments if is_argument else self._schema.results)[position].type.startswith(
                    "Tensor"
                ):
                    arrays[source, position] = value
                else:
                    others[source, position] = value
        return arrays, others

    def run(
        self,
        saved: Mapping[Variable, Any],
        gradients: Sequence[Any],
        call: Callable[[str, list[Any], list[bool]], Sequence[Any]],
    ) -> list[Any]:
        """A gradient for each argument, or None.

        `call(name, values, are_gradients)` calls an operator, and gives the list of its results.
        """
        known = {**saved, **{("gradient", position): each for position, each in enumerate(gradients)}}

        def evaluate(source: Any, position: int | None = None, attribute: str = "") -> Any:
            if position is None:
                return source
            if attribute == "shape" and source != "gradient":
                return known[f"{source}.shape", position]
            return getattr(known[source, position], attribute) if attribute else known[source, position]

        found: list[Any] = [None] * len(self._schema.arguments)
        for targets, callee, operands in self._formulas:
            values = [evaluate(*operand) for operand in operands]
            are_gradients = [len(operand) > 1 and operand[0] == "gradient" for operand in operands]
            for target, gradient in zip(
                targets, call(callee, values, are_gradients) if callee else values, strict=True
            ):
                found[target] = gradient if target in self._wanted else None
        return found
