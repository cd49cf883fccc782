"""Has Inductor call an operator's twin, and repairs three things that it gets wrong around a custom write.

All of this goes through Inductor's private tables, and touches only the nodes of our operators.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch._inductor import ir, lowering
from torch._inductor.fx_passes.post_grad import pass_patterns
from torch._inductor.pattern_matcher import CallFunctionVarArgs, register_graph_pattern
from torch._inductor.virtualized import V
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._pytree import tree_leaves

from ._compiler import call_twin
from ._schema import Schema

_lowered: set[Any] = set()


def add_lowerings(schema: Schema) -> None:
    """The twin skips autograd's keys, takes a Scalar without Python, and undoes what a dropped copy does to a call."""

    def lower_twin(*values: object) -> Any:
        _finish_reads(schema, values)
        return lowering.fallback_handler(schema.twin)(*values)

    def lower(*args: object, **kwargs: object) -> Any:
        values = schema.in_order(args, kwargs)
        if not (schema.native.is_overridden() or _has_symbolic_float(schema, values)):
            return call_twin(schema, lower_twin, values)
        _finish_reads(schema, values)
        return lowering.fallback_handler(schema.op)(*args, **kwargs)

    # Not with register_lowering, which refuses an argument named `out`. A user's own lowering stays.
    for op, function in ((schema.op, lower), (schema.twin, lower_twin)):
        if op not in _lowered:
            _lowered.add(op)
            lowering.add_needs_realized_inputs(op)
            lowering.lowerings.setdefault(op, function)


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
    CallFunctionVarArgs(torch.ops.higher_order.auto_functionalized_v2),
    extra_check=lambda match: match.args[0] in _lowered,
    pass_dict=pass_patterns[-1],
)
def _keep_offsets(match: Any, *args: object, **kwargs: Any) -> None:
    """What is written is found by its offset in the storage of its base, so both must be as they were when traced."""
    node, graph = match.output_node(), match.graph

    def insert(function: Any, arguments: tuple[object, ...], value: object) -> Any:
        with graph.inserting_before(node):
            new = graph.call_function(function, arguments)
        new.meta["val"] = value
        return new

    # A base that was a copy of a slice may have been replaced by the slice.
    traced = node.meta["eager_input_vals"][1]["_all_bases"]
    bases = [
        base
        if statically_known_true(base.meta["val"].storage_offset() == before.storage_offset())
        else insert(torch.ops.aten.clone.default, (base,), before)
        for base, before in zip(kwargs["_all_bases"], traced, strict=True)
    ]
    node.update_kwarg("_all_bases", bases)
    # Inductor takes any symbolic offset for 0, but reads the result of arithmetic from the trace.
    for name, value in kwargs.items():
        if getattr(value, "target", None) is torch.ops.aten.sym_storage_offset.default:
            node.update_kwarg(name, insert(operator.add, (value, 0), value.meta["val"]))
