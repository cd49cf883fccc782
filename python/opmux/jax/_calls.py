"""Turns a call of an operator's function into a traced one. _core chooses the overload, as it does for any call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from types import ModuleType
from typing import Any

import jax
import jax.export
import jax.numpy as jnp

from .. import _core, _ops
from .._transforms.backward import operators_for
from .._transforms.schema import Argument, Schema
from .._transforms.values import as_returned, items_in, map_items
from ._gradients import call_differentiably

registered: set[str] = set()


def register(module: ModuleType) -> None:
    if not (isinstance(module, ModuleType) and _ops.exposed_by(module)):
        raise TypeError(f"a module with opmux operators is needed, not {module!r}")
    registered.update(operators_for(module))


def functional(op: _core.Function) -> Callable[..., Any]:
    if not isinstance(op, _core.Function):
        raise TypeError(f"an opmux operator is needed, not {op!r}")

    @wraps(op, updated=())
    def call(*args: object, **kwargs: object) -> Any:
        schema, values = _resolve(op, (*args, *kwargs.values()), tuple(kwargs))
        results, written = call_differentiably(schema, values)
        unreturned = written.keys() - {result.argument for result in schema.results}
        return _packed(schema, [*results, *(written[position] for position in sorted(unreturned))])

    return call


def _call_on_tracers(function: _core.Function, given: tuple[object, ...], keywords: tuple[str, ...]) -> Any:
    schema, values = _resolve(function, given, keywords)
    if schema.name not in registered:
        raise _core.Error(f"{schema.name} was given a tracer of JAX's; call opmux.jax.register() on its module")
    for argument, value in zip(schema.arguments, values, strict=True):
        if argument.is_mutable and any(True for _ in items_in(value)):
            raise _core.Error(
                f"{schema.name} writes to {argument.name}, but JAX's arrays cannot be written; "
                "opmux.jax.functional(op) returns the new value instead"
            )
    return _packed(schema, call_differentiably(schema, values)[0])


def _packed(schema: Schema, results: Sequence[object]) -> Any:
    names = [result.name for result in schema.results]
    is_named = len(results) == len(names) > 1 and all(names)
    return _ops.result_type(" ".join(names))(*results) if is_named else as_returned(results)


class _SymbolicSize(int):
    """Stands for one of jax.export's symbolic sizes while the overload is chosen."""

    size: object


def _resolve(function: _core.Function, given: Sequence[object], keywords: tuple[str, ...]) -> tuple[Schema, list[Any]]:
    name, pairs = _core.jax.resolve(function, tuple(map(_with_placeholders, given)), keywords)
    schema = Schema(name)
    return schema, [_value(schema, argument, *pair) for argument, pair in zip(schema.arguments, pairs, strict=True)]


def _with_placeholders(value: object) -> object:
    if isinstance(value, (list, tuple)) and any(map(jax.export.is_symbolic_dim, value)):
        return [_with_placeholders(item) for item in value]
    if not jax.export.is_symbolic_dim(value):
        return value
    placeholder = _SymbolicSize()
    placeholder.size = value
    return placeholder


def _value(schema: Schema, argument: Argument, given: Any, converted: Any) -> Any:
    if argument.holds_tensors:
        return converted if given is None else map_items(jnp.asarray, given)
    if argument.type.startswith("Generator") and given is not None:
        raise TypeError(f"{schema.name}: a compiled program cannot hold the generator {argument.name}; pass None")
    items = list(given) if isinstance(given, list) else [given]
    if not any(isinstance(item, _SymbolicSize) for item in items):
        return converted
    if not argument.type.startswith("SymInt"):
        raise TypeError(f"{schema.name}: {argument.name} is a symbolic size, so it must be declared as SymInt")
    sizes = [item.size if isinstance(item, _SymbolicSize) else int(item) for item in items]
    return sizes * (len(converted) // len(sizes)) if isinstance(converted, list) else sizes[0]  # one may be repeated


_core.jax.set_traced_call(_call_on_tracers)
