"""Repairs the graph after Inductor has dropped copies, and before it decides which tensors to write in place.

Left alone, it may write to the tensor that a copy was made from, return an input's memory for a copy of it, or take a
symbolic offset for 0.
"""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch._inductor.fx_utils import get_node_storage
from torch._inductor.virtualized import V
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
WRITE = torch.ops.higher_order.auto_functionalized_v2
"""The node that stands for a call that writes. It takes the bases of the written tensors, and gives new ones."""


def repair_write(write: Node) -> None:
    if traced := write.meta.get("eager_input_vals", (None, None))[1]:
        _repair_arguments(write, traced)
    _copy_out_of_inputs(write)


def _repair_arguments(write: Node, traced: dict[str, Any]) -> None:
    inputs = {_storage(each.args[0]) for each in _write_backs(write.graph)}
    with write.graph.inserting_before(write):
        bases = [
            _call(aten.clone.default, base, value=before) if _needs_its_copy(base, before, inputs) else base
            for base, before in zip(write.kwargs["_all_bases"], traced["_all_bases"], strict=True)
        ]
        write.update_kwarg("_all_bases", bases)
        # Inductor takes any symbolic offset for 0, but reads the result of arithmetic from the trace.
        for name, value in write.kwargs.items():
            if getattr(value, "target", None) is aten.sym_storage_offset.default:
                write.update_kwarg(name, _call(operator.add, value, 0, value=value.meta["val"]))
    # Given the traced values, Inductor expands the node twice, and may fail on symbolic sizes. It needs them only for
    # strides that have changed since.
    pairs = zip(tree_leaves([write.kwargs[name] for name in traced]), tree_leaves(list(traced.values())), strict=True)
    tensors = [(now.meta["val"], before) for now, before in pairs if isinstance(before, torch.Tensor)]
    if all(statically_known_true(sym_eq(now.stride(), before.stride())) for now, before in tensors):
        del write.meta["eager_input_vals"]


def _needs_its_copy(base: Node, traced: Any, written_inputs: set[int | None]) -> bool:
    """Whether a copy was dropped that Inductor would not make again.

    A written view is found by its offset in the storage of its base. And Inductor works in the memory of an input that
    the graph overwrites at its end, even for a result that must outlive that.
    """
    has_moved = not statically_known_true(base.meta["val"].storage_offset() == traced.storage_offset())
    return has_moved or (_storage(base) in written_inputs and not torch._C._is_alias_of(base.meta["val"], traced))


def _copy_out_of_inputs(write: Node) -> None:
    """A value in the memory of a written input must be copied if it leaves the graph as anything but that input."""
    graph = write.graph
    write_back_of = _in_written_inputs(graph)
    before = {_storage(each) for each in write.kwargs["_all_bases"]} & write_back_of.keys()
    after = {_storage(each) for each in write.users} & write_back_of.keys()

    def copy(value: Node, user: Node) -> None:
        with graph.inserting_before(write if value < write else value.next), V.fake_mode:
            user.replace_input_with(value, _call(aten.clone.default, value, value=value.meta["val"].clone()))

    for write_back in _write_backs(graph):
        source = write_back.args[1]
        if _storage(source) in before | after and write_back_of[_storage(source)] is not write_back:
            copy(source, write_back)
    for result in (each for each in graph.output_node().all_input_nodes if _storage(each) in after):
        is_final = _storage(result) == _storage(write_back_of[_storage(result)].args[1])
        if not (is_final and _may_return_an_input()):
            copy(result, graph.output_node())


def _in_written_inputs(graph: Graph) -> dict[int | None, Node]:
    """The storages that may come to lie in an input, each with the node that overwrites this input at the end."""
    write_back_of = {_storage(each.args[0]): each for each in _write_backs(graph)}
    for write in graph.find_nodes(op="call_function", target=WRITE):
        bases = write.kwargs["_all_bases"]
        # Its results end with the new value of each base.
        base_of = dict(enumerate(bases, len(write.meta["val"]) - len(bases)))
        for result in (each for each in write.users if each.target is operator.getitem):
            if write_back := write_back_of.get(_storage(base_of.get(result.args[1]))):
                write_back_of[_storage(result)] = write_back
    return write_back_of


def _may_return_an_input() -> bool:
    """Or a view of one. torch makes such a result again from its strides and offset, which a copy would lose."""
    metadata = getattr(torch._guards.TracingContext.try_get(), "fw_metadata", None)
    return metadata is None or metadata.num_outputs_aliased_to_inputs > 0


def _write_backs(graph: Graph) -> list[Node]:
    return list(graph.find_nodes(op="call_function", target=aten.copy_.default))


def _storage(node: object) -> int | None:
    return get_node_storage(node) if isinstance(node, Node) else None


def _call(function: Any, first: Node, *others: object, value: object) -> Node:
    node = first.graph.call_function(function, (first, *others))
    node.meta["val"] = value
    return node
