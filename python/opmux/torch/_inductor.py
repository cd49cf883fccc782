"""Makes Inductor call an operator's twin, and compile its writes correctly.

A lowering swaps in the twin, and keeps the operator's reads and writes in order. A graph pass runs after Inductor has
removed copies, and before it decides which tensors to write in place. Without that pass, Inductor may write at the
wrong offset, or return an input's memory where the program returns a copy.

Both use Inductor's private tables, and change only graphs that contain our operators.
"""

from __future__ import annotations

import operator
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch._functorch._aot_autograd.descriptors import PlainAOTOutput
from torch._higher_order_ops.auto_functionalize import auto_functionalized, auto_functionalized_v2, get_mutable_args
from torch._inductor import ir, lowering
from torch._inductor.fx_passes import post_grad, reinplace
from torch._inductor.fx_utils import get_node_storage
from torch._inductor.virtualized import V
from torch.fx import Graph, Node, map_arg
from torch.fx.experimental.symbolic_shapes import (
    free_symbols,
    free_unbacked_symbols,
    guard_scalar,
    statically_known_true,
    sym_eq,
)
from torch.utils._pytree import tree_leaves, tree_map

from .. import _core
from ._compiler import twin_arguments
from ._schema import Schema

aten = torch.ops.aten
_WRITES = auto_functionalized_v2, auto_functionalized
"""The two node types for a functionalized call that writes. An Inductor setting chooses between them."""
_lowered: set[Any] = set()


def add_lowering(schema: Schema) -> None:
    """The twin skips autograd, takes a Scalar without Python, and restores any copy that Inductor wrongly removed."""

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
        # register_lowering would refuse an argument named `out`. setdefault keeps a user's own lowering.
        lowering.lowerings.setdefault(schema.op, lower)


def _traced_scalars(schema: Schema) -> dict[int, Any]:
    """The arguments of the current call that hold Scalars, by index."""
    node = V.graph.current_node
    args = node.args[2:] if node.target is torch.ops.higher_order.with_effects else node.args
    traced = schema.in_order(*map_arg((args, node.kwargs), lambda each: each.meta.get("val")))
    return {index: traced[index] for index, each in enumerate(schema.arguments) if each.holds_scalars}


def _needs_guard(scalar: object) -> bool:
    """A twin takes symbolic integers, but a symbolic float or bool must be specialised."""
    if isinstance(scalar, torch.SymBool):
        return not (statically_known_true(scalar) or statically_known_true(torch.sym_not(scalar)))
    return isinstance(scalar, torch.SymFloat) and bool(free_symbols(scalar))


def _with_fixed_scalars(schema: Schema, values: Sequence[Any]) -> list[Any] | None:
    """Guards a Scalar that is not an integer, as torch guards a `float` argument.

    Returns None if one depends on a tensor's data, and so cannot be guarded.
    """
    scalars = _traced_scalars(schema)
    symbols = list(filter(_needs_guard, tree_leaves(scalars)))
    if symbols and V.graph.aot_mode:  # an AOTInductor package checks no guards
        raise _core.Error(
            f"{schema.name} cannot be packaged with the Scalar {symbols[0]}, which changes from call to call and is "
            "not an integer. Make the sizes that it depends on static, or pass it in a tensor."
        )
    if any(map(free_unbacked_symbols, symbols)):
        return None

    def fixed(value: object, symbol: object) -> object:
        return guard_scalar(symbol) if isinstance(symbol, torch.SymFloat | torch.SymBool) else value

    return [tree_map(fixed, value, scalars[index]) if index in scalars else value for index, value in enumerate(values)]


def _finish_reads(schema: Schema, values: Sequence[object]) -> None:
    """Realises pending reads of the written tensors. Inductor defers them for fusion, and would read the new values."""
    written = tree_leaves([value for value, each in zip(values, schema.arguments, strict=True) if each.is_mutable])
    for tensor in written:
        if isinstance(tensor, ir.IRNode):
            tensor.realize()
            V.graph.mark_buffer_mutated(tensor.get_name())


def _repair_and_reinplace(updater: object, graph: Graph) -> None:
    if writes := [node for node in graph.nodes if node.target in _WRITES and node.args[0] in _lowered]:
        for write in writes:
            _repair_arguments(write)
        _protect_inputs(graph, writes)
    _reinplace(updater, graph)


def _repair_arguments(write: Node) -> None:
    """Makes Inductor find each written tensor at its true offset."""
    if "eager_input_vals" not in write.meta:
        return
    positional, traced = write.meta["eager_input_vals"]
    with write.graph.inserting_before(write):
        if write.target is auto_functionalized_v2:
            _repair_bases(write, traced)
        else:
            traced = {**traced, **_copy_shifted_views(write)}
            write.meta["eager_input_vals"] = positional, traced
    # If the traced values are present, Inductor decomposes the node with their offsets, and may fail on symbolic sizes.
    # It needs them only if the strides have changed since tracing.
    pairs = zip(tree_leaves([write.kwargs[name] for name in traced]), tree_leaves(list(traced.values())), strict=True)
    tensors = [(now.meta["val"], before) for now, before in pairs if isinstance(before, torch.Tensor)]
    if all(statically_known_true(sym_eq(now.stride(), before.stride())) for now, before in tensors):
        del write.meta["eager_input_vals"]


def _repair_bases(write: Node, traced: dict[str, Any]) -> None:
    """auto_functionalized_v2 finds a written view by its offset in its base's storage, which a dropped copy changes."""

    def repaired(base: Node, before: Any) -> Node:
        has_same_offset = statically_known_true(base.meta["val"].storage_offset() == before.storage_offset())
        return base if has_same_offset else _call(aten.clone.default, base)

    write.update_kwarg("_all_bases", list(map(repaired, write.kwargs["_all_bases"], traced["_all_bases"])))
    # Inductor takes any symbolic offset for 0, but reads the result of arithmetic from the trace.
    for name, value in write.kwargs.items():
        if getattr(value, "target", None) is aten.sym_storage_offset.default:
            write.update_kwarg(name, _call(operator.add, value, 0))


def _copy_shifted_views(write: Node) -> dict[str, Any]:
    """auto_functionalized takes the view itself. Inductor may give that a new buffer, and still apply its offset.

    Returns the new values of the written arguments.
    """

    def repaired(tensor: Node) -> Node:
        return _call(aten.clone.default, tensor) if _is_shifted_view(tensor) else tensor

    names = [name for name in get_mutable_args(write.args[0])[0] if name in write.kwargs]
    for name in names:
        write.update_kwarg(name, map_arg(write.kwargs[name], repaired))
    return {name: map_arg(write.kwargs[name], lambda each: each.meta["val"]) for name in names}


def _is_shifted_view(tensor: Node) -> bool:
    """Checks the whole chain of views, since a view of a removed copy still reports the offset that was traced."""
    call = tensor.args[0] if tensor.target is operator.getitem else tensor
    if not getattr(call.target, "is_view", False):
        return False
    return not statically_known_true(tensor.meta["val"].storage_offset() == 0) or _is_shifted_view(call.args[0])


def _protect_inputs(graph: Graph, writes: Collection[Node]) -> None:
    """Keeps results, and the new values of other inputs, out of the memory of an input that these calls write.

    Inductor computes in the memory of any input that the graph finally writes back, even values that must outlive that.
    """
    write_backs = graph.find_nodes(op="call_function", target=aten.copy_.default)
    # Maps each storage that Inductor may place in an input's memory to the node that writes that input back.
    write_back_of = {_storage(each.args[0]): each for each in write_backs}
    for node in graph.nodes:
        if write_back := write_back_of.get(_storage(_overwritten(node))):
            write_back_of[_storage(node)] = write_back
    written = {write_back_of.get(_storage(each)) for write in writes for each in tree_leaves(_overwritten(write))}
    written.discard(None)

    # One input's new value must not lie in another, which may be written back first.
    for write_back in write_backs:
        source = write_back.args[1]
        if write_back_of.get(_storage(source)) in written - {write_back}:
            with graph.inserting_before(_first_place_after(source)):
                write_back.replace_input_with(source, _call(aten.clone.default, source))

    returned = {write_back_of.get(_storage(each)) for each in _new_results(graph)}
    for write_back in (each for each in write_backs if each in written & returned):
        # Inductor makes a copy of its own rather than write to a view of an input.
        tensor = write_back.args[0]
        with graph.inserting_before(_first_place_after(tensor)):
            view = _call(aten.alias.default, tensor)
        tensor.replace_all_uses_with(view, lambda user: _overwritten(user) is not None)


def _overwritten(node: Node) -> Any:
    """The tensor in which Inductor may compute the node. For a node with several results, a dict of them."""
    if node.target is operator.getitem:
        several = _overwritten(node.args[0])
        return several.get(node.args[1]) if isinstance(several, dict) else None
    if node.target in _WRITES:
        if node.target is auto_functionalized_v2:
            written = node.kwargs["_all_bases"]
        else:
            written = [node.kwargs.get(name) for name in get_mutable_args(node.args[0])[0]]
        # Their new values follow the operator's own results.
        return _by_index(written, len(node.meta["val"]) - len(written))
    if node.target in reinplace.inplaceable_triton_ops:
        return node.kwargs["kwargs"]
    tables = reinplace.inplaceable_ops, reinplace.inplaceable_foreach_ops, reinplace._SCATTER_OP_TO_VIEW
    return _by_index(node.args[0]) if any(node.target in table for table in tables) else None


def _by_index(value: object, start: int = 0) -> object:
    return dict(enumerate(map(_by_index, value), start)) if isinstance(value, (list, tuple)) else value


def _new_results(graph: Graph) -> list[object]:
    """The graph's results, except those that the traced program is known to return as an input or a view of one."""
    output = graph.output_node()
    results, descriptors = tree_leaves(output.args), output.meta.get("desc") or ()
    metadata = getattr(torch._guards.TracingContext.try_get(), "fw_metadata", None)
    if metadata is None or len(descriptors) != len(results):
        return list(results)
    aliases = [
        PlainAOTOutput(index)
        for index, info in enumerate(metadata.output_info)
        if info.output_type.name in ("is_input", "alias_of_input")
    ]
    return [result for result, descriptor in zip(results, descriptors, strict=True) if descriptor not in aliases]


def _first_place_after(node: Node) -> Node:
    """Skips placeholders, since the graph's inputs must stay together at its start."""
    while (node := node.next).op == "placeholder":
        pass
    return node


def _storage(node: object) -> int | None:
    return get_node_storage(node) if isinstance(node, Node) else None


def _call(function: Any, first: Node, *others: object) -> Node:
    node = first.graph.call_function(function, (first, *others))
    with V.fake_mode:
        node.meta["val"] = function(first.meta["val"], *others)
    return node


# The function is patched, because a user's settings could turn off or replace a pattern or a custom pass.
_reinplace, post_grad.reinplace_inplaceable_ops = post_grad.reinplace_inplaceable_ops, _repair_and_reinplace
