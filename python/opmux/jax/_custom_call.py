"""Writes an operator's call as one custom call of XLA's, in the form that csrc/jax/handler.h describes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.export
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap

from .. import _core
from .._transforms import batching
from .._transforms.schema import Argument, Schema
from .._transforms.values import items_in, map_items
from ._shapes import Buffer, operand_buffer, result_buffers

TARGET = "opmux"

jax.ffi.register_ffi_target(TARGET, _core.jax.CPU_HANDLER, platform="cpu")
for _platform in ("CUDA", "ROCM"):  # JAX keeps these until a plug-in for the platform loads
    jax.ffi.register_ffi_target(TARGET, _core.jax.GPU_HANDLER, platform=_platform)


class Call:
    """A call as a function of its arrays alone, which is how JAX's transforms take it.

    Its outputs are the new results, and then the new value of each array that the operator writes.
    """

    def __init__(self, schema: Schema, values: Sequence[Any]) -> None:
        self.schema = schema
        # It must hold no tracer, since JAX may call a rule after the trace has ended.
        self._template = [
            map_items(lambda _: True, value) if each.holds_tensors else value
            for each, value in zip(schema.arguments, values, strict=True)
        ]
        self.positions = [
            at for at, each in enumerate(schema.arguments) if each.holds_tensors for _ in items_in(values[at])
        ]
        """For each array, the position of its argument."""

    def arrays_in(self, values: Sequence[Any]) -> list[Any]:
        return list(
            items_in([value for each, value in zip(self.schema.arguments, values, strict=True) if each.holds_tensors])
        )

    def values_with(self, arrays: Sequence[Any]) -> list[Any]:
        remaining = iter(arrays)
        pairs = zip(self.schema.arguments, self._template, strict=True)
        return [map_items(lambda _: next(remaining), value) if each.holds_tensors else value for each, value in pairs]

    def unflatten(self, outputs: Sequence[Any]) -> tuple[list[Any], dict[int, Any]]:
        """The operator's results, and the new value of each mutable argument by its position."""
        remaining = iter(outputs)
        new = [next(remaining) if result.argument < 0 else None for result in self.schema.results]
        mutable = [at for at, argument in enumerate(self.schema.arguments) if argument.is_mutable]
        written = {at: map_items(lambda _: next(remaining), self._template[at]) for at in mutable}
        return [
            written.get(result.argument, own) for result, own in zip(self.schema.results, new, strict=True)
        ], written

    def __call__(self, *arrays: Any) -> list[Any]:
        if not batching.takes_batches(self.schema):
            return self._custom_call(*arrays)
        call = custom_vmap(self._custom_call)
        call.def_vmap(self._call_on_batch)
        return call(*arrays)  # type: ignore[no-any-return]

    def _call_on_batch(self, size: int, are_mapped: Sequence[bool], *arrays: Any) -> tuple[list[Any], list[bool]]:
        names = [self.schema.arguments[at].name for at in self.positions]
        triples = list(zip(names, arrays, are_mapped, strict=True))
        if batching.is_one_call(
            self.schema, ((name, array.ndim - is_mapped, is_mapped) for name, array, is_mapped in triples)
        ):
            outputs = self(
                *(
                    jnp.broadcast_to(array, (size, *array.shape))
                    if not is_mapped and batching.has_leading_dimensions(self.schema, name)
                    else array
                    for name, array, is_mapped in triples
                )
            )
        else:
            mapped = [array if is_mapped else None for _, array, is_mapped in triples]
            outputs = jax.lax.map(
                lambda items: self(
                    *(array if item is None else item for item, array in zip(items, arrays, strict=True))
                ),
                mapped,
            )
        return outputs, [True] * len(outputs)

    def _custom_call(self, *arrays: Any) -> list[Any]:
        schema, values = self.schema, self.values_with(arrays)
        results = result_buffers(schema, values)
        operands: list[Any] = []
        buffers, aliases = [], {}
        for argument, value in zip(schema.arguments, values, strict=True):
            for operand in _operands_of(argument, value):
                buffer = operand_buffer(schema, argument, operand)
                if argument.is_mutable:
                    aliases[len(operands)] = len(results)
                    results.append(buffer)
                operands.append(operand)
                buffers.append(buffer)
        axes = varying_axes(operands)
        words = _core.jax.encode_arguments(
            schema.name, tuple(values), [each.reversed_count for each in (*buffers, *results)]
        )
        call = jax.ffi.ffi_call(
            TARGET,
            [_abstract(result, axes) for result in results],
            # XLA would otherwise merge two calls of a random operator, and remove a call that has no outputs.
            has_side_effect=schema.is_random or not results,
            vmap_method="sequential",
            input_layouts=[each.order for each in buffers],
            output_layouts=[each.order for each in results],
            input_output_aliases=aliases,
        )
        return list(call(*operands, op=schema.name, arguments=np.array(words, np.int64)))


def _operands_of(argument: Argument, value: Any) -> list[Any]:
    """A symbolic size travels in the shape of an empty array, where the host can read it without waiting for a GPU."""
    if argument.holds_tensors:
        return list(items_in(value))
    return [jnp.zeros((0, item), jnp.int8) for item in items_in(value) if jax.export.is_symbolic_dim(item)]


# Inside shard_map, an array's type says along which axes of the mesh its value varies. A result varies along all that
# any operand does. If its type left one out, a psum of it would be wrong. JAX has renamed these attributes.


def varying_axes(arrays: Sequence[Any]) -> frozenset[Any]:
    return frozenset().union(
        *(type_.mat.varying if hasattr(type_, "mat") else type_.vma for type_ in map(jax.typeof, arrays))
    )


def varying(array: Any, axes: frozenset[Any]) -> Any:
    if not (missing := tuple(axes - varying_axes([array]))):
        return array
    return jax.lax.pcast(array, missing, to="varying") if hasattr(jax.lax, "pcast") else jax.lax.pvary(array, missing)


def _abstract(buffer: Buffer, axes: frozenset[Any]) -> Any:
    if not axes:
        return jax.ShapeDtypeStruct(buffer.shape, buffer.dtype)
    return jax.make_jaxpr(lambda: varying(jnp.zeros(buffer.shape, buffer.dtype), axes))().out_avals[0]
