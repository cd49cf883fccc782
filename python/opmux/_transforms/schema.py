"""An operator's schema, and the shapes of its results for a tracer."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _core, _ops
from .values import map_items


class NoShapeRuleError(Exception):
    """It has the name of the operator. Each adapter words the remedy."""


class Argument(NamedTuple):
    name: str
    type: str
    marked_type: str
    is_mutable: bool
    keyword_only: bool

    @property
    def holds_tensors(self) -> bool:
        return self.type.startswith("Tensor")

    @property
    def holds_scalars(self) -> bool:
        return self.type.rstrip("?[]0123456789") == "Scalar"


class Result(NamedTuple):
    name: str
    type: str
    argument: int
    """The index of the mutable argument that this result returns, or -1."""


class Layout(NamedTuple):
    """A dense layout that suits a declared argument."""

    innermost: int = -1
    """The dimension whose stride is 1. Those from it to the last lie in reverse order, and all others outside them."""
    alignment: int = 1

    def reversed_count(self, rank: int) -> int:
        return min(-self.innermost, rank) if self.innermost < 0 else max(rank - self.innermost, 0)


def dimension_order(rank: int, reversed_count: int) -> tuple[int, ...]:
    """From the outermost dimension to the innermost."""
    return *range(rank - reversed_count), *reversed(range(rank - reversed_count, rank))


class Schema:
    def __init__(self, name: str) -> None:
        fields = _core.describe(name)
        self.name = name
        self.arguments = [Argument(*argument) for argument in fields["arguments"]]
        self.results = [Result(*result) for result in fields["results"]]
        self.derived_from: str | None = fields["derived_from"]
        self.has_shape_function: bool = fields["has_shape_function"]
        self.tags: list[str] = fields["tags"].split(",")
        if any(argument.type.startswith("Generator") for argument in self.arguments):
            self.tags += ["nondeterministic_seeded", "cudagraph_unsafe"]  # a captured graph would replay the same seed
        self.transforms: dict[str, Any] = json.loads(fields["transforms"])
        self.layouts = {name: Layout(*layout) for name, layout in self.transforms.get("layouts", {}).items()}

    @property
    def is_random(self) -> bool:
        return "nondeterministic_seeded" in self.tags

    @property
    def function(self) -> _core.Function:
        return _ops.function(self.name if "." in self.name else f"{self.name}.default")

    def split(self, values: Sequence[object]) -> tuple[Sequence[object], dict[str, object]]:
        """The positional and the keyword arguments."""
        keywords = {each.name: value for each, value in zip(self.arguments, values, strict=True) if each.keyword_only}
        return values[: len(values) - len(keywords)], keywords

    def trace(self, values: Sequence[Any], tracer: Any) -> list[Any]:
        """A value for each result. Raises NoShapeRuleError if nothing describes one.

        Beside what _core.trace needs, `tracer` has `empty(sizes, strides, dtype, device)`, `empty_like(tensor)` for a
        contiguous tensor, and `concrete(schema, argument, value)`, which replaces the symbols that must not stay.
        """
        if self.derived_from and any(result.argument < 0 for result in self.results):
            return self._trace_derived(Schema(self.derived_from), values, tracer)
        concrete = (tracer.concrete(self, *pair) for pair in zip(self.arguments, values, strict=True))
        traced = _core.trace(self.name, tuple(concrete), tracer)
        pairs = list(zip(self.results, traced, strict=True))
        if any(result.argument < 0 and own is None for result, own in pairs):
            raise NoShapeRuleError(self.name)
        return [tracer.empty(*own) if own else values[result.argument] for result, own in pairs]

    def _trace_derived(self, source: Schema, values: Sequence[Any], tracer: Any) -> list[Any]:
        """A derived form returns the source's results, and then a copy of each other argument that it writes."""
        by_name = {argument.name: value for argument, value in zip(self.arguments, values, strict=True)}
        results = source.trace([by_name[argument.name] for argument in source.arguments], tracer)
        kept = [
            map_items(tracer.empty_like, value) if result.argument >= 0 else value
            for result, value in zip(source.results, results, strict=True)
        ]
        written = [by_name[result.name.removesuffix("_out")] for result in self.results[len(results) :]]
        return [*kept, *map_items(tracer.empty_like, written)]
