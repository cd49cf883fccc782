"""An operator's fake kernel, which runs its declaration and shape function on symbolic sizes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import is_fake
from torch.fx.experimental.symbolic_shapes import expect_true, free_unbacked_symbols, guard_or_false, guard_scalar

from .. import _core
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
    if schema.derived_from and any(result.argument < 0 for result in schema.results):
        return _derived_results(schema, Schema(schema.derived_from), values)
    # Only a SymInt stays symbolic. Other numbers are guarded for a shape function. A declaration reads only those of
    # the types `float` and `bool`, which torch has made concrete already.
    fix = guard_scalar if schema.has_shape_function else lambda symbol: 0
    fixed = (
        v if a.type.startswith("SymInt") else _without_symbols(v, fix)
        for v, a in zip(values, schema.arguments, strict=True)
    )
    results = []
    for result, traced in zip(schema.results, _core.trace(schema.name, tuple(fixed), _Tracer), strict=True):
        if result.argument < 0 and not traced:
            raise NotImplementedError(
                f"{schema.name} has no shape rule, so it cannot be traced. Describe its results under `tensors`, make "
                f'it structured, or write one with torch.library.register_fake("{schema.torch_name}").'
            )
        results.append(_empty(*traced) if traced else values[result.argument])
    return results


def _derived_results(schema: Schema, source: Schema, values: Sequence[Any]) -> list[Any]:
    """A derived form returns the source's results, and then a copy of each other argument that the source writes."""
    by_name = {argument.name: value for argument, value in zip(schema.arguments, values, strict=True)}
    results = _fake_results(source, source.in_order((), by_name))
    copies = [by_name[result.name.removesuffix("_out")] for result in schema.results[len(results) :]]
    are_copies = [*(result.argument >= 0 for result in source.results), *(True for _ in copies)]
    return [_copy(value) if is_copy else value for value, is_copy in zip((*results, *copies), are_copies, strict=True)]


def _copy(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_copy(item) for item in value]
    return None if value is None else value.new_empty(value.shape)


def _empty(sizes: list[Any], strides: list[Any], dtype: str, device: str) -> Any:
    options = {"dtype": getattr(torch, dtype), "device": device}
    return torch.empty_strided(sizes, strides, **options) if strides else torch.empty(sizes, **options)


def _without_symbols(value: Any, fix: Callable[[Any], object]) -> Any:
    if isinstance(value, (list, tuple)):
        return [_without_symbols(item, fix) for item in value]
    return fix(value) if isinstance(value, (torch.SymInt, torch.SymFloat, torch.SymBool)) else value


class _Tracer:
    min = torch.sym_min
    max = torch.sym_max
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
