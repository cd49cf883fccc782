"""The kernels for autograd's keys. A call that needs no gradient runs in csrc/python/torch/kernels.cpp instead."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from .. import _core
from .._transforms.backward import USE_FUNCTIONAL_FORM
from ._schema import Schema, tensors_in


def general_kernel(schema: Schema) -> Callable[..., Any]:
    """Refuses dual tensors, whose tangents torch would silently drop, and then calls the backward formula's kernel."""

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def kernel(*args: object, **kwargs: object) -> Any:
        if forward_ad._current_level >= 0 and any(map(_has_tangent, tensors_in((*args, *kwargs.values())))):
            raise _core.Error(f"{schema.name} was given a dual tensor, and would drop its tangent")
        positional, keywords = schema.split(schema.in_order(args, kwargs)) if schema.hidden_defaults else (args, kwargs)
        # The formula is under the Autograd key, which this kernel overrides only for AutogradCPU and AutogradCUDA.
        with torch._C.DisableTorchFunction():  # __torch_function__ has already seen this call
            return schema.op._op_dk(torch._C.DispatchKey.Autograd, *positional, **keywords)

    return kernel  # type: ignore[no-any-return]


def _has_tangent(tensor: Any) -> bool:
    return not tensor.is_inference() and forward_ad.unpack_dual(tensor).tangent is not None


class _NoBackward(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, message: str, is_written: bool, tensor: Any, *sources: Any) -> Any:
        context.message = message
        if is_written:
            context.mark_dirty(tensor)
        return tensor

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        raise RuntimeError(context.message)


def kernel_without_formula(schema: Schema) -> Callable[..., Any]:
    """A returned view gets the gradient of as_strided. Backward raises for any other result or written tensor."""
    message = f"{schema.name} has no backward formula; "
    if any(argument.is_mutable for argument in schema.arguments):
        message += f"{USE_FUNCTIONAL_FORM}, or "
    message += "detach() its arguments"

    def run(keyset: Any, args: Sequence[object], kwargs: dict[str, object]) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return schema.op.redispatch(keyset & torch._C._after_autograd_keyset, *args, **kwargs)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def kernel(keyset: Any, /, *args: object, **kwargs: object) -> Any:
        values = schema.in_order(args, kwargs)
        written = schema.written(values)
        # The real kernel bumps the versions of the tensors that it gets, but never gets a subclass's wrapper.
        torch.autograd.graph.increment_version([each for each in written if _is_subclass(each)])
        sources = [tensor for tensor in tensors_in(values) if tensor.requires_grad]
        if not (sources and torch.is_grad_enabled()):
            return run(keyset, args, kwargs)
        for tensor in written:  # first, since autograd refuses some writes, such as to a leaf
            _NoBackward.apply(message, True, tensor, *sources)
        with torch.no_grad():
            returned = run(keyset, args, kwargs)

        def record(value: Any) -> Any:
            if isinstance(value, (list, tuple)):
                return type(value)(map(record, value))
            if not isinstance(value, torch.Tensor) or any(value is each for each in written):
                return value
            owners = [each for each in tensors_in(values) if torch._C._is_alias_of(each, value)]
            if len(owners) == 1 and owners[0].dtype == value.dtype:
                return owners[0].as_strided(value.shape, value.stride(), value.storage_offset())
            return _NoBackward.apply(message, False, value, *sources)

        return record(returned)

    return kernel  # type: ignore[no-any-return]


def _is_subclass(tensor: Any) -> bool:
    return bool(torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python))
