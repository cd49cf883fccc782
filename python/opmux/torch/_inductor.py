"""Has Inductor call an operator's twin, and keep its reads and writes in order.

This goes through Inductor's private tables, and changes only graphs that hold our operators.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch._inductor import ir, lowering
from torch._inductor.fx_passes import post_grad
from torch._inductor.virtualized import V
from torch.fx import Graph, map_arg
from torch.fx.experimental.symbolic_shapes import (
    free_symbols,
    free_unbacked_symbols,
    guard_scalar,
    statically_known_true,
)
from torch.utils._pytree import tree_leaves, tree_map

from .. import _core
from ._compiler import twin_arguments
from ._reinplacing import repair_writes
from ._schema import Schema

_lowered: set[Any] = set()


def add_lowering(schema: Schema) -> None:
    """The twin skips autograd's keys, takes a Scalar without Python, and undoes what a dropped copy does to a call."""

    def lower(*args: object, **kwargs: object) -> Any:
        values = schema.in_order(args, kwargs)
        _finish_reads(schema, values)
        fixed = _with_fixed_scalars(schema, values)
        if fixed is None or schema.native.is_overridden():
            return lowering.fallback_handler(schema.op)(*args, **kwargs)
        returned = lowering.fallback_handler(schema.twin)(*twin_arguments(schema, fixed))
        return schema.returned_arguments(values) if schema.form_tag else returned

    if schema.op not in _lowered:
        _lowered.add(schema.op)
        lowering.add_needs_realized_inputs(schema.op)
        # Not with register_lowering, which refuses an argument named `out`. A user's own lowering stays.
        lowering.lowerings.setdefault(schema.op, lower)


def _traced_scalars(schema: Schema) -> dict[int, Any]:
    """The arguments of the current call that hold Scalars, by their places."""
    node = V.graph.current_node
    args = node.args[2:] if node.target is torch.ops.higher_order.with_effects else node.args
    traced = schema.in_order(*map_arg((args, node.kwargs), lambda each: each.meta.get("val")))
    return {place: traced[place] for place, each in enumerate(schema.arguments) if each.holds_scalars}


def _needs_guard(scalar: object) -> bool:
    """Only an integer reaches a twin as a symbol."""
    if isinstance(scalar, torch.SymBool):
        return not (statically_known_true(scalar) or statically_known_true(torch.sym_not(scalar)))
    return isinstance(scalar, torch.SymFloat) and bool(free_symbols(scalar))


def _with_fixed_scalars(schema: Schema, values: Sequence[Any]) -> list[Any] | None:
    """Guards a Scalar that is not an integer, as torch guards a `float` argument.

    Gives None if one depends on a tensor's data, and so cannot be guarded.
    """
    scalars = _traced_scalars(schema)
    symbols = list(filter(_needs_guard, tree_leaves(scalars)))
    if symbols and V.graph.aot_mode:  # a package checks no guard
        raise _core.Error(
            f"{schema.name} cannot be packaged with the Scalar {symbols[0]}, which changes from call to call and is "
            "not an integer. Make the sizes that it depends on static, or pass it in a tensor."
        )
    if any(map(free_unbacked_symbols, symbols)):
        return None

    def fixed(value: object, symbol: object) -> object:
        return guard_scalar(symbol) if isinstance(symbol, torch.SymFloat | torch.SymBool) else value

    return [tree_map(fixed, value, scalars[place]) if place in scalars else value for place, value in enumerate(values)]


def _finish_reads(schema: Schema, values: Sequence[object]) -> None:
    """Inductor puts off what it can fuse, and would compute it from the written tensor's new values."""
    written = tree_leaves([value for value, each in zip(values, schema.arguments, strict=True) if each.is_mutable])
    for tensor in written:
        if isinstance(tensor, ir.IRNode):
            tensor.realize()
            V.graph.mark_buffer_mutated(tensor.get_name())


def _repair_and_reinplace(updater: object, graph: Graph) -> None:
    repair_writes(graph, _lowered)
    _reinplace(updater, graph)


# Not as a pattern or a custom pass, which a user's settings may turn off or replace.
_reinplace, post_grad.reinplace_inplaceable_ops = post_grad.reinplace_inplaceable_ops, _repair_and_reinplace
