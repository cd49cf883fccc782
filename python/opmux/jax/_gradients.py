"""Gives a call the VJP that the operator's `backward` describes.

The custom call runs on arrays that have no tangent. An identity function then ties its outputs to the real inputs, and
has the VJP. So an operator with a side effect, which jax.custom_vjp would refuse to wrap, can have a formula too.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from .. import _core
from .._transforms.backward import Backward, Variable, differentiable_results, formulas_of
from .._transforms.schema import Schema
from .._transforms.values import items_in
from ._custom_call import Call, varying, varying_axes


def call_differentiably(schema: Schema, values: Sequence[Any]) -> tuple[list[Any], dict[int, Any]]:
    """The operator's results, and the new value of each mutable argument by its position."""
    call = Call(schema, values)
    arrays = call.arrays_in(values)
    # The transpose of this sums the gradient of an array that shard_map gives to every device.
    axes = varying_axes(arrays)
    arrays = [varying(array, axes) for array in arrays]
    outputs = call(*map(jax.lax.stop_gradient, arrays))
    # Without formulas, all are tied, so that asking for a gradient is an error and not zero.
    tied = sorted(differentiable_results(schema)) if formulas_of(schema) else list(range(len(outputs)))
    tied = [at for at in tied if jnp.issubdtype(outputs[at].dtype, jnp.inexact)]
    if tied:
        for at, output in zip(tied, _tie(call, tied, axes)(arrays, outputs), strict=True):
            outputs[at] = output
    return call.unflatten(outputs)


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class _Plan:
    """The part of a VJP's residuals that is not arrays."""

    backward: Backward
    others: dict[Variable, Any]
    inputs: list[Any]
    outputs: list[Any]


def _tie(call: Call, tied: list[int], axes: frozenset[Any]) -> Any:
    schema = call.schema

    @jax.custom_vjp  # type: ignore[untyped-decorator]
    def tie(arrays: list[Any], outputs: list[Any]) -> list[Any]:
        return [outputs[at] for at in tied]

    def forward(primals: list[Any], primal_outputs: list[Any]) -> tuple[list[Any], Any]:
        arrays, outputs = [each.value for each in primals], [each.value for each in primal_outputs]
        is_wanted = [each.perturbed and jnp.issubdtype(each.value.dtype, jnp.inexact) for each in primals]
        backward = Backward(schema, compress(call.positions, is_wanted))
        # A saved result must be tied too, for a higher derivative.
        results = dict(enumerate(outputs)) | dict(zip(tied, tie(arrays, outputs), strict=True))
        saved, others = backward.save(call.values_with(arrays), list(results.values()))
        inputs = [jax.typeof(array) if wanted else None for array, wanted in zip(arrays, is_wanted, strict=True)]
        plan = _Plan(backward, others, inputs, [jax.typeof(output) for output in outputs])
        return [results[at] for at in tied], (saved, plan)

    def backward(residuals: tuple[dict[Variable, Any], _Plan], cotangents: list[Any]) -> tuple[list[Any], list[None]]:
        saved, plan = residuals
        given = {at: each for at, each in zip(tied, cotangents, strict=True) if not isinstance(each, SymbolicZero)}
        if not given:  # as for a metric, which then needs no formula
            return [None] * len(plan.inputs), [None] * len(plan.outputs)
        plan.backward.require_formulas("wrap the call in jax.custom_vjp, or use jax.lax.stop_gradient")
        # Formulas follow torch, whose gradient of a complex array is the conjugate of JAX's.
        gradients = [
            jnp.conj(given[at]) if at in given else varying(jnp.zeros(type_.shape, type_.dtype), axes)
            for at, type_ in enumerate(plan.outputs)
        ]
        found = plan.backward.run(saved | plan.others, gradients, _call_by_name)
        return _flatten(call, found, plan.inputs), [None] * len(plan.outputs)

    tie.defvjp(forward, backward, symbolic_zeros=True)
    # Outside of jit, shard_map refuses a custom_vjp that takes symbolic zeros.
    return jax.jit(tie) if jax.sharding.get_abstract_mesh().manual_axes else tie


def _call_by_name(name: str, values: list[Any], are_gradients: list[bool]) -> list[Any]:
    return call_differentiably(Schema(name), values)[0]


def _flatten(call: Call, gradients: Sequence[Any], inputs: Sequence[Any]) -> list[Any]:
    """A cotangent for each of the call's arrays. `inputs` has the type of each that wants one."""
    remaining = [items_in(gradient) for gradient in gradients]
    found = [next(remaining[at], None) for at in call.positions]
    return [
        None if type_ is None or gradient is None else _cotangent(call.schema, at, gradient, type_)
        for at, gradient, type_ in zip(call.positions, found, inputs, strict=True)
    ]


def _cotangent(schema: Schema, position: int, gradient: Any, type_: Any) -> Any:
    """As in torch, a gradient is summed over the dimensions along which its argument was broadcast, and converted."""
    added = gradient.ndim - type_.ndim
    if added < 0 or any(size not in (1, own) for size, own in zip(type_.shape, gradient.shape[added:], strict=True)):
        raise _core.Error(
            f"{schema.name}: the formula for {schema.arguments[position].name} gives the shape {list(gradient.shape)}, "
            f"expected {list(type_.shape)}"
        )
    padded = (None,) * added + type_.shape
    if summed := [dim for dim, size in enumerate(gradient.shape) if size != padded[dim]]:
        gradient = gradient.sum(summed).reshape(type_.shape)
    is_complex = jnp.issubdtype(type_.dtype, jnp.complexfloating)
    gradient = (jnp.conj(gradient) if is_complex else jnp.real(gradient)).astype(type_.dtype)
    if not any(type_.sharding.spec):
        return gradient
    # On a mesh with explicit axes, the sharding is part of the type that the cotangent must have.
    return jnp.broadcast_to(gradient, type_.shape, out_sharding=type_.sharding)
