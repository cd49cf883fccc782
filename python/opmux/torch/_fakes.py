"""An operator's fake kernel, which runs its declaration and shape function on symbolic sizes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import is_fake
from torch.fx.experimental.symbolic_shapes import expect_true, free_unbacked_symbols, guard_or_false, guard_scalar

from .._transforms.schema import Argument, NoShapeRuleError
from .._transforms.values import map_items
from ._schema import Schema, tensors_in


def fake_kernel(schema: Schema) -> Callable[..., Any]:
    own_kernel = schema.native.backend_kernel()

    def kernel(*args: object, **kwargs: object) -> Any:
        tensors = list(tensors_in((*args, *kwargs.values())))
        if tensors and not any(map(is_fake, tensors)):
            # For real meta tensors, an operator without a shape rule may still have a Meta or composite kernel.
            try:
                return own_kernel(*args, **kwargs)
            except NotImplementedError:
                if "dynamic_output_shape" in schema.tags:  # only a fake tensor can have such a size
                    raise
        return schema.for_torch(_fake_results(schema, schema.in_order(args, kwargs)))

    return kernel


def _fake_results(schema: Schema, values: Sequence[Any]) -> list[Any]:
    try:
        return schema.trace(values, _Tracer)
    except NoShapeRuleError as error:
        other = next((each.type for each in schema.results if each.type != "Tensor" and each.argument < 0), None)
        remedy = (
            f"`tensors` cannot determine a result of type {other}. Return only plain Tensors"
            if other
            else "Describe its results under `tensors`, make it structured"
        )
        raise NotImplementedError(
            f"{error} has no shape rule, so it cannot be traced. {remedy}, or write a rule with "
            f'torch.library.register_fake("{schema.torch_name}").'
        ) from None


class _Tracer:
    min = torch.sym_min
    max = torch.sym_max
    lt = operator.lt
    le = operator.le
    expect = expect_true
    is_known_true = guard_or_false

    @staticmethod
    def hint(size: Any) -> int | None:
        return None if free_unbacked_symbols(size) else size.node.hint

    @staticmethod
    def new_size(bound: Any) -> Any:
        """The runtime then states the bound, which may be symbolic."""
        if isinstance(bound, int) and bound <= 0:
            return 0
        return torch.library.get_ctx().new_dynamic_size(max=bound if isinstance(bound, int) else None)

    @staticmethod
    def empty(sizes: list[Any], strides: list[Any], dtype: str, device: str) -> Any:
        options = {"dtype": getattr(torch, dtype), "device": device}
        return torch.empty_strided(sizes, strides, **options) if strides else torch.empty(sizes, **options)

    @staticmethod
    def empty_like(tensor: Any) -> Any:
        return tensor.new_empty(tensor.shape)

    @staticmethod
    def concrete(schema: Schema, argument: Argument, value: Any) -> Any:
        """Only a SymInt stays symbolic. Other numbers are guarded for a shape function.

        A declaration reads only those of the types `float` and `bool`, which torch has made concrete already.
        """
        fix = guard_scalar if schema.has_shape_function else lambda symbol: 0
        symbols = () if argument.type.startswith("SymInt") else (torch.SymInt, torch.SymFloat, torch.SymBool)
        return map_items(lambda item: fix(item) if isinstance(item, symbols) else item, value)
