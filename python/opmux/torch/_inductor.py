"""Has Inductor call an operator's twin, and keep its reads and writes in order.

This goes through Inductor's private tables, and touches only the nodes of our operators.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch._inductor import ir, lowering
from torch._inductor.fx_passes.post_grad import pass_patterns
from torch._inductor.pattern_matcher import CallFunctionVarArgs, register_graph_pattern
from torch._inductor.virtualized import V
from torch.utils._pytree import tree_leaves

from ._compiler import twin_arguments
from ._reinplacing import WRITE, repair_write
from ._schema import Schema

_lowered: set[Any] = set()


def add_lowering(schema: Schema) -> None:
    """The twin skips autograd's keys, takes a Scalar without Python, and undoes what a dropped copy does to a call."""

    def lower(*args: object, **kwargs: object) -> Any:
        values = schema.in_order(args, kwargs)
        _finish_reads(schema, values)
        if schema.native.is_overridden() or _has_symbolic_float(schema, values):
            return lowering.fallback_handler(schema.op)(*args, **kwargs)
        returned = lowering.fallback_handler(schema.twin)(*twin_arguments(schema, values))
        return schema.returned_arguments(values) if schema.form_tag else returned

    if schema.op not in _lowered:
        _lowered.add(schema.op)
        lowering.add_needs_realized_inputs(schema.op)
        # Not with register_lowering, which refuses an argument named `out`. A user's own lowering stays.
        lowering.lowerings.setdefault(schema.op, lower)


def _has_symbolic_float(schema: Schema, values: Sequence[Any]) -> bool:
    scalars = tree_leaves([value for value, each in zip(values, schema.arguments, strict=True) if each.holds_scalars])
    return any(hasattr(scalar, "free_symbols") and not scalar.is_integer for scalar in scalars)


def _finish_reads(schema: Schema, values: Sequence[object]) -> None:
    """Inductor puts off what it can fuse, and would compute it from the written tensor's new values."""
    written = tree_leaves([value for value, each in zip(values, schema.arguments, strict=True) if each.is_mutable])
    for tensor in written:
        if isinstance(tensor, ir.IRNode):
            tensor.realize()
            V.graph.mark_buffer_mutated(tensor.get_name())


@register_graph_pattern(  # type: ignore[untyped-decorator]
    CallFunctionVarArgs(WRITE), extra_check=lambda match: match.args[0] in _lowered, pass_dict=pass_patterns[-1]
)
def _before_reinplacing(match: Any, *args: object, **kwargs: object) -> None:
    repair_write(match.output_node())
