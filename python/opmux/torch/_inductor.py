"""Has Inductor call an operator's twin, and keep its reads and writes in order.

This goes through Inductor's private tables, and touches only the nodes of our operators.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch._inductor import ir, lowering
from torch._inductor.fx_passes.post_grad import pass_patterns
from torch._inductor.pattern_matcher import CallFunctionVarArgs, register_graph_pattern
from torch._inductor.virtualized import V
from torch.fx import map_arg
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols, guard_scalar
from torch.utils._pytree import tree_leaves, tree_map

from ._compiler import twin_arguments
from ._reinplacing import WRITES, protect_inputs, repair_arguments
from ._schema import Schema

_NOT_INTEGERS = torch.SymFloat, torch.SymBool
_lowered: set[Any] = set()


def add_lowering(schema: Schema) -> None:
    """The twin skips autograd's keys, takes a Scalar without Python, and undoes what a dropped copy does to a call."""

    def lower(*args: object, **kwargs: object) -> Any:
        values = schema.in_order(args, kwargs)
        _finish_reads(schema, values)
        fixed = None if schema.native.is_overridden() else _with_fixed_scalars(schema, values)
        if fixed is None:
            return lowering.fallback_handler(schema.op)(*args, **kwargs)
        returned = lowering.fallback_handler(schema.twin)(*twin_arguments(schema, fixed))
        return schema.returned_arguments(values) if schema.form_tag else returned

    if schema.op not in _lowered:
        _lowered.add(schema.op)
        lowering.add_needs_realized_inputs(schema.op)
        # Not with register_lowering, which refuses an argument named `out`. A user's own lowering stays.
        lowering.lowerings.setdefault(schema.op, lower)


def _with_fixed_scalars(schema: Schema, values: Sequence[Any]) -> list[Any] | None:
    """Only an integer reaches a twin as a symbol. Any other Scalar is guarded, as torch guards a `float` argument.

    Gives None if one depends on a tensor's data, and so cannot be guarded.
    """
    node = V.graph.current_node
    traced = schema.in_order(*map_arg((node.args, node.kwargs), lambda each: each.meta.get("val")))
    scalars = {place: traced[place] for place, each in enumerate(schema.arguments) if each.holds_scalars}
    if any(isinstance(each, _NOT_INTEGERS) and free_unbacked_symbols(each) for each in tree_leaves(scalars)):
        return None

    def fixed(value: object, symbol: object) -> object:
        return guard_scalar(symbol) if isinstance(symbol, _NOT_INTEGERS) else value

    return [tree_map(fixed, value, scalars[place]) if place in scalars else value for place, value in enumerate(values)]


def _finish_reads(schema: Schema, values: Sequence[object]) -> None:
    """Inductor puts off what it can fuse, and would compute it from the written tensor's new values."""
    written = tree_leaves([value for value, each in zip(values, schema.arguments, strict=True) if each.is_mutable])
    for tensor in written:
        if isinstance(tensor, ir.IRNode):
            tensor.realize()
            V.graph.mark_buffer_mutated(tensor.get_name())


@register_graph_pattern(  # type: ignore[untyped-decorator]
    CallFunctionVarArgs(WRITES), extra_check=lambda match: match.args[0] in _lowered, pass_dict=pass_patterns[-1]
)
def _before_reinplacing(match: Any, *args: object, **kwargs: object) -> None:
    write, graph = match.output_node(), match.graph
    repair_arguments(write)
    writes = [each for each in graph.find_nodes(op="call_function", target=write.target) if each.args[0] in _lowered]
    if write is writes[0]:  # Inductor goes through the graph backwards
        protect_inputs(graph, writes)
