"""The rules for autograd and for torch.vmap that come from an operator's `backward` and its declaration."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from .. import _core
from .._transforms import batching
from .._transforms.backward import Backward, differentiable_results
from .._transforms.schema import Argument, Layout, dimension_order
from .._transforms.values import as_list, as_returned, items_in, map_items
from ._calls import OVERLOADS
from ._schema import Schema, tensors_in


def fitted(tensor: Any, layout: Layout) -> Any:
    """The tensor itself if it has the layout, and else a copy."""
    order = dimension_order(tensor.ndim, layout.reversed_count(tensor.ndim))
    dense = tensor.permute(order)
    if dense.is_contiguous() and (
        layout.alignment == 1 or tensor.storage_offset() * tensor.itemsize % layout.alignment == 0
    ):
        return tensor
    return dense.clone(memory_format=torch.contiguous_format).permute(order)  # the order is its own inverse


# Gradients


def add_backward(schema: Schema, op: Any) -> None:
    """A formula that the user registers later replaces this one."""
    differentiable = differentiable_results(schema)

    def setup_context(ctx: Any, inputs: Sequence[Any], output: Any, keyword_only_inputs: Any = None) -> None:
        arguments = schema.in_order(inputs, keyword_only_inputs or {})
        results = as_list(output, len(schema.results))
        ctx.mark_non_differentiable(*tensors_in([each for at, each in enumerate(results) if at not in differentiable]))
        wanted = [at for at, value in enumerate(arguments) if any(each.requires_grad for each in tensors_in(value))]
        ctx.backward_pass = Backward(schema, wanted)
        tensors, ctx.others = ctx.backward_pass.save(arguments, results)
        ctx.save_for_backward(*items_in(list(tensors.values())))
        ctx.structure = {variable: map_items(lambda _: True, value) for variable, value in tensors.items()}
        ctx.are_complex = [
            map_items(torch.is_complex, value) if each.holds_tensors else None
            for each, value in zip(schema.arguments, inputs, strict=False)
        ]

    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        ctx.backward_pass.require_formulas("or detach() that argument")
        remaining = iter(ctx.saved_tensors)
        tensors = {variable: map_items(lambda _: next(remaining), value) for variable, value in ctx.structure.items()}
        found = ctx.backward_pass.run(tensors | ctx.others, gradients, _call_fitted)
        return tuple(map(_for_autograd, found, ctx.are_complex))

    op.register_autograd(backward, setup_context=setup_context)


def _for_autograd(gradient: Any, is_complex: Any) -> Any:
    """torch needs a list for a list, also if no item wants a gradient, and a real gradient for a real tensor."""
    if gradient is None:
        return map_items(lambda _: None, is_complex)
    return map_items(lambda own, stays_complex: own if stays_complex else own.real, gradient, is_complex)


def _call_fitted(name: str, values: list[Any], are_gradients: list[bool]) -> list[Any]:
    """Autograd makes gradients with any strides, even zero ones. So they are made dense, whatever is declared."""
    callee = OVERLOADS[name].schema
    for at, argument in enumerate(callee.arguments):
        if argument.holds_tensors and (are_gradients[at] or argument.name in callee.layouts):
            values[at] = map_items(partial(fitted, layout=callee.layouts.get(argument.name, Layout())), values[at])
    positional, keywords = callee.split(values)
    return as_list(callee.function(*positional, **keywords), len(callee.results))


# Batching


def can_be_batched(schema: Schema) -> bool:
    """For other operators, torch runs its own loop or refuses the call."""
    returns_view = any(each.argument < 0 for each in schema.results) and any(
        not each.is_mutable and each.marked_type != each.type for each in schema.arguments
    )
    has_keyword_tensor = any(each.holds_tensors and each.keyword_only for each in schema.arguments)
    returns_tensors = all(each.type in ("Tensor", "Tensor[]") for each in schema.results)
    return returns_tensors and not (returns_view or has_keyword_tensor or schema.is_void)


def vmap_rule(schema: Schema) -> Callable[..., Any]:
    def rule(info: Any, in_dims: Sequence[Any], *args: object, **kwargs: object) -> tuple[Any, Any]:
        if schema.is_random and info.randomness == "same":
            raise _core.Error(f'{schema.name} draws other numbers for each item, so vmap cannot have randomness="same"')
        batch = _Batch(schema, schema.in_order(args, kwargs), in_dims, info.batch_size)
        results = batch.call_once() if batch.is_one_call() else batch.loop()
        # A returned argument keeps its identity, and so the place of its batch dimension.
        returned = [schema.results[index].argument for index in schema.torch_results]
        values = [args[at] if at >= 0 else own for at, own in zip(returned, results, strict=True)]
        out_dims = [
            in_dims[at] if at >= 0 else map_items(lambda _: 0, own) for at, own in zip(returned, results, strict=True)
        ]
        return as_returned(values), as_returned(out_dims)

    return rule


class _Batch:
    """One call under torch.vmap."""

    def __init__(self, schema: Schema, values: Sequence[Any], in_dims: Sequence[Any], size: int) -> None:
        self._schema = schema
        self._size = size
        self._values = values
        self._dims = [*in_dims, *(map_items(lambda _: None, value) for value in values[len(in_dims) :])]
        for argument, tensor, dim in self._tensors():
            if argument.is_mutable and dim is None:
                raise _core.Error(f"{schema.name} writes to {argument.name}, so vmap must map that too")
            if argument.is_mutable and size > 1 and tensor.numel() > 0 and tensor.stride(dim) == 0:
                raise _core.Error(f"{schema.name} writes to {argument.name}, so vmap's items must not share memory")

    def is_one_call(self) -> bool:
        ranks = ((each.name, tensor.ndim - (dim is not None), dim is not None) for each, tensor, dim in self._tensors())
        return batching.is_one_call(self._schema, ranks)

    def call_once(self) -> list[Any]:
        def with_batch(argument: Argument, tensor: Any, dim: int | None) -> Any:
            if dim is not None:
                return tensor.movedim(dim, 0)
            is_needed = batching.has_leading_dimensions(self._schema, argument.name)
            return tensor.expand(self._size, *tensor.shape) if is_needed else tensor

        return self._call(with_batch)

    def loop(self) -> list[Any]:
        if self._size == 0:
            raise _core.Error(f"{self._schema.name} runs in a loop under vmap, so the batch must not be empty")

        def item(index: int, argument: Argument, tensor: Any, dim: int | None) -> Any:
            return tensor if dim is None else tensor.select(dim, index)

        self._copy_inputs_that_are_written()
        calls = [self._call(partial(item, index)) for index in range(self._size)]
        return map_items(lambda *items: torch.stack(items), *calls)  # type: ignore[no-any-return]

    def _copy_inputs_that_are_written(self) -> None:
        """No item of a loop may read what an earlier one wrote."""
        written = list(map(torch.func.debug_unwrap, self._schema.written(self._values)))

        def separate(argument: Argument, tensor: Any, dim: int | None) -> Any:
            is_written = any(torch._C._is_alias_of(torch.func.debug_unwrap(tensor), each) for each in written)
            return tensor.clone() if is_written and not argument.is_mutable else tensor

        self._values = self._map(separate)

    def _tensors(self) -> list[tuple[Argument, Any, int | None]]:
        found: list[tuple[Argument, Any, int | None]] = []
        self._map(lambda *each: found.append(each))
        return found

    def _map(self, function: Callable[[Argument, Any, int | None], Any]) -> list[Any]:
        triples = zip(self._schema.arguments, self._values, self._dims, strict=True)
        return [
            map_items(partial(function, each), value, dims) if each.holds_tensors else value
            for each, value, dims in triples
        ]

    def _call(self, take: Callable[[Argument, Any, int | None], Any]) -> list[Any]:
        """Calls the operator on the views that `take` makes. Their strides are an accident, so they are fitted."""
        written = []

        def prepare(argument: Argument, tensor: Any, dim: int | None) -> Any:
            view = take(argument, tensor, dim)
            given = view if view is tensor else fitted(view, self._schema.layouts.get(argument.name, Layout()))
            if argument.is_mutable and given is not view:
                written.append((view, given))
            return given

        positional, keywords = self._schema.split(self._map(prepare))
        results = as_list(self._schema.op(*positional, **keywords), len(self._schema.torch_results))
        for view, copy in written:
            view.copy_(copy)
        return results
