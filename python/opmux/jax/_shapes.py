"""The shapes of an operator's results, from its declaration and shape function, also for symbolic sizes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import numpy as np

from .. import _core
from .._transforms.schema import Argument, Layout, NoShapeRuleError, Schema, dimension_order
from .._transforms.values import map_items


@dataclass(frozen=True)
class Buffer:
    """An operand or a result of a custom call, as _core.trace reads it."""

    shape: tuple[Any, ...]
    dtype: str
    reversed_count: int = 0
    """How many of the last dimensions lie in reverse order."""
    device = "cpu"  # JAX chooses the device after tracing

    @property
    def order(self) -> tuple[int, ...]:
        return dimension_order(len(self.shape), self.reversed_count)

    def stride(self) -> list[Any]:
        strides: list[Any] = [1] * len(self.shape)
        for inner, outer in pairwise(reversed(self.order)):
            strides[outer] = strides[inner] * jax.core.max_dim(self.shape[inner], 1)
        return strides


def operand_buffer(schema: Schema, argument: Argument, array: Any) -> Buffer:
    if jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
        raise TypeError(f"{schema.name}: {argument.name} is a random key; pass jax.random.key_data() of it")
    layout = schema.layouts.get(argument.name, Layout())
    return Buffer(array.shape, np.dtype(array.dtype).name, layout.reversed_count(array.ndim))


def result_buffers(schema: Schema, values: Sequence[Any]) -> list[Buffer]:
    """Those of the results that are not written arguments."""
    if other := next((each for each in schema.results if each.argument < 0 and each.type != "Tensor"), None):
        raise NotImplementedError(f"{schema.name} returns {other.type}, but under JAX each result must be one Tensor")
    pairs = zip(schema.arguments, values, strict=True)
    abstract = [
        map_items(partial(operand_buffer, schema, each), value) if each.holds_tensors else value
        for each, value in pairs
    ]
    try:
        traced = schema.trace(abstract, _Tracer(schema.name))
    except NoShapeRuleError as error:
        raise NotImplementedError(
            f"{error} has no shape rule, which JAX needs; describe its results under `tensors`, or make it structured"
        ) from None
    buffers = [buffer for buffer, result in zip(traced, schema.results, strict=True) if result.argument < 0]
    for buffer in buffers:
        if not hasattr(jax.numpy, buffer.dtype):
            raise _core.Error(f"{schema.name} returns {buffer.dtype}, which JAX does not have")
        if jax.dtypes.canonicalize_dtype(buffer.dtype) != buffer.dtype:
            raise _core.Error(f"{schema.name} returns {buffer.dtype}, so JAX needs its option jax_enable_x64")
    return buffers


@dataclass(frozen=True)
class _Undecided:
    """A comparison of symbolic sizes that is true for only some of their values."""

    error: Exception

    def __int__(self) -> int:
        raise self.error


def _compare(relation: Callable[[Any, Any], bool], left: Any, right: Any) -> bool | _Undecided:
    try:
        return relation(left, right)
    except ValueError as error:  # JAX's InconclusiveDimensionOperation
        return _Undecided(error)


class _Tracer:
    """As everywhere in JAX, two symbolic sizes are equal only if they always are."""

    min = staticmethod(jax.core.min_dim)
    max = staticmethod(jax.core.max_dim)
    lt = staticmethod(partial(_compare, operator.lt))
    le = staticmethod(partial(_compare, operator.le))

    def __init__(self, name: str) -> None:
        self._name = name

    def expect(self, condition: _Undecided) -> bool:
        return True  # the real call checks it

    def is_known_true(self, condition: _Undecided) -> bool:
        return False

    def hint(self, size: object) -> None:
        return None

    def new_size(self, bound: object) -> None:
        raise NotImplementedError(
            f"{self._name} has a result whose size depends on the data, which JAX cannot trace; "
            "call it on concrete arrays, or give it a form that pads the result"
        )

    def empty(self, sizes: list[Any], strides: list[Any], dtype: str, device: str) -> Buffer:
        """The kernel's result is copied if no buffer has its strides."""
        candidates = (Buffer(tuple(sizes), dtype, count) for count in range(len(strides) + 1))
        return next((each for each in candidates if each.stride() == strides), Buffer(tuple(sizes), dtype))

    def empty_like(self, buffer: Buffer) -> Buffer:
        return Buffer(buffer.shape, buffer.dtype)

    def concrete(self, schema: Schema, argument: Argument, value: Any) -> Any:
        return value
