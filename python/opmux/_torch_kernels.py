"""Defines one operator in torch, with its real kernel and what stands in for a backward."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode

from . import _core, _ops
from ._torch_fakes import fake_kernel
from ._torch_schema import Result, Schema, as_tuple, tensors_in, to_torch

# torch removes an operator when the object that defined it goes.
_definitions: list[object] = []


def define(schema: Schema) -> Any:
    """Gives the new torch.ops overload."""
    tensors = [argument for argument in schema.arguments if argument.type.startswith("Tensor")]
    takes_formula = all(tensor.marked_type == tensor.type and not tensor.keyword_only for tensor in tensors)
    _definitions.append(_define_custom_op(schema) if takes_formula else _define_without_backward(schema))
    return schema.find_in_torch()


def _define_custom_op(schema: Schema) -> object:
    """Its backward raises until torch.library.register_autograd gives it a formula."""
    op = torch.library.custom_op(schema.torch_name, _real_kernel(schema), mutates_args=(), schema=schema.signature)
    op.register_fake(fake_kernel(schema))
    return op


def _define_without_backward(schema: Schema) -> object:
    """torch takes no formula for these, and a custom_op would drop the gradient of what they write."""
    namespace, _, name = schema.torch_name.partition("::")
    compliant = [torch.Tag.pt2_compliant_tag] if schema.can_be_compiled else []
    library = torch.library.Library(namespace, "FRAGMENT")
    library.define(name + schema.signature, tags=(*schema.tags, *compliant))
    if schema.tags:
        _decompose(schema, library)
    library.impl(name, _real_kernel(schema), "CompositeExplicitAutograd")
    library.impl(name, _autograd_kernel(schema), "Autograd", with_keyset=True)
    torch.library.register_fake(schema.torch_name, fake_kernel(schema), lib=library)
    return library


def _decompose(schema: Schema, library: Any) -> None:
    """Inductor takes a returned argument for a new buffer, so a compiled graph gets a twin that returns nothing."""
    twin = "_opmux_" + schema.torch_name.partition("::")[2]
    function = _core.make_function(_ops.as_one_overload(schema.name))

    def run(*args: object, **kwargs: object) -> None:
        function(*args, **kwargs)

    def check(*args: object, **kwargs: object) -> None:
        fake_kernel(schema)(*args, **kwargs)

    def rewrite(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
        base, _, overload = twin.partition(".")
        with mode:
            getattr(getattr(getattr(torch.ops, library.ns), base), overload or "default")(*args, **kwargs)
        values = schema.in_order(args, kwargs)
        return schema.for_torch([values[result.argument] for result in schema.results])

    library.define(f"{twin}{schema.signature.rpartition(' -> ')[0]} -> ()")
    library.impl(twin, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"{library.ns}::{twin}", check, lib=library)
    torch.library.register_torch_dispatch(schema.torch_name, FunctionalTensorMode, rewrite, lib=library)


def _real_kernel(schema: Schema) -> Callable[..., Any]:
    # A function of its own, with no detour that would lead back here.
    function = _core.make_function(_ops.as_one_overload(schema.name))

    def kernel(*args: object, **kwargs: object) -> Any:
        returned = as_tuple(function(*args, **kwargs), len(schema.results))
        owners = list(tensors_in((*args, *kwargs.values())))
        results = zip(returned, schema.results, strict=True)
        return schema.for_torch([v if r.argument >= 0 else _settle(to_torch(v, r.type), r, owners) for v, r in results])

    return kernel


def _settle(value: Any, result: Result, owners: list[Any]) -> Any:
    """Makes a result what its schema says: a view of its owner, or alone in its memory. It then joins `owners`."""
    if isinstance(value, list):
        return [_settle(item, result, owners) for item in value]
    if not isinstance(value, torch.Tensor):
        return value
    owner = next((tensor for tensor in owners if _holds(tensor, value)), None)
    if owner is not None and result.is_view and owner.dtype == value.dtype:
        offset = (value.data_ptr() - owner.untyped_storage().data_ptr()) // value.element_size()
        return owner.as_strided(value.shape, value.stride(), offset)
    owners.append(value if owner is None else value.clone())
    return owners[-1]


def _holds(owner: Any, tensor: Any) -> bool:
    storage = owner.untyped_storage()
    return owner is tensor or 0 <= tensor.data_ptr() - storage.data_ptr() < storage.nbytes()


class _NoBackward(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, name: str, is_written: bool, tensor: Any, *sources: Any) -> Any:
        context.operator_name = name
        if is_written:
            context.mark_dirty(tensor)
        return tensor

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        raise RuntimeError(f"{context.operator_name} has no backward formula")


def _autograd_kernel(schema: Schema) -> Callable[..., Any]:
    def run(keyset: Any, args: Sequence[object], kwargs: dict[str, object]) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return op.redispatch(keyset & torch._C._after_autograd_keyset, *args, **kwargs)

    def kernel(keyset: Any, *args: object, **kwargs: object) -> Any:
        values = schema.in_order(args, kwargs)
        sources = [tensor for tensor in tensors_in(values) if tensor.requires_grad]
        if not (sources and torch.is_grad_enabled()):
            return run(keyset, args, kwargs)
        written = list(tensors_in([v for v, a in zip(values, schema.arguments, strict=True) if a.is_mutable]))
        for tensor in written:  # first, since autograd refuses some writes, such as to a leaf
            _NoBackward.apply(schema.name, True, tensor, *sources)
        with torch.no_grad():
            returned = run(keyset, args, kwargs)
        return _mark(returned, lambda tensor: _NoBackward.apply(schema.name, False, tensor, *sources), written)

    op = schema.find_in_torch()
    return kernel


def _mark(value: Any, mark: Callable[[Any], Any], written: list[Any]) -> Any:
    if isinstance(value, (list, tuple)):
        return type(value)(_mark(item, mark, written) for item in value)
    return mark(value) if isinstance(value, torch.Tensor) and all(value is not each for each in written) else value
