"""Has Inductor call an operator's twin, and repairs what it gets wrong around a custom write.

It may put off a read until after the write, write to the tensor that a copy was made from, or take a symbolic
offset for 0. All of this goes through Inductor's private tables, and touches only the nodes of our operators.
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
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.utils._pytree import tree_leaves

from ._compiler import twin_arguments
from ._schema import Schema

aten = torch.ops.aten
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
    CallFunctionVarArgs(torch.ops.higher_order.auto_functionalized_v2),
    extra_check=lambda match: match.args[0] in _lowered,
    pass_dict=pass_patterns[-1],
)
def _repair_write(match: Any, *args: object, **kwargs: Any) -> None:
    """Runs after Inductor has dropped copies, and before it decides which bases to write in place."""
    node, graph = match.output_node(), match.graph
    traced = node.meta.get("eager_input_vals", (None, None))[1]
    if traced is None:
        return

    def insert(function: Any, arguments: tuple[object, ...], value: object) -> Any:
        with graph.inserting_before(node):
            new = graph.call_function(function, arguments)
        new.meta["val"] = value
        return new

    inputs = [each.args[0].meta["val"] for each in graph.find_nodes(op="call_function", target=aten.copy_.default)]
    bases = [
        insert(aten.clone.default, (base,), before) if _needs_its_copy(base.meta["val"], before, inputs) else base
        for base, before in zip(kwargs["_all_bases"], traced["_all_bases"], strict=True)
    ]
    node.update_kwarg("_all_bases", bases)
    # Inductor takes any symbolic offset for 0, but reads the result of arithmetic from the trace.
    for name, value in kwargs.items():
        if getattr(value, "target", None) is aten.sym_storage_offset.default:
            node.update_kwarg(name, insert(operator.add, (value, 0), value.meta["val"]))
    # Given the traced values, Inductor expands the node twice, and may fail on symbolic sizes. It needs them only for
    # strides that have changed since.
    pairs = zip(tree_leaves([node.kwargs[name] for name in traced]), tree_leaves(list(traced.values())), strict=True)
    tensors = [(now.meta["val"], before) for now, before in pairs if isinstance(before, torch.Tensor)]
    if all(statically_known_true(sym_eq(now.stride(), before.stride())) for now, before in tensors):
        del node.meta["eager_input_vals"]


def _needs_its_copy(base: Any, traced: Any, written_inputs: Sequence[Any]) -> bool:
    """Whether a copy was dropped that Inductor would not make again.

    A written view is found by its offset in the storage of its base. And Inductor works in the memory of an input that
    the graph overwrites at its end, even for a result that must outlive that.
    """
    is_in_input = any(torch._C._is_alias_of(base, each) for each in written_inputs)
    has_moved = not statically_known_true(base.storage_offset() == traced.storage_offset())
    return has_moved or (is_in_input and not torch._C._is_alias_of(base, traced))
