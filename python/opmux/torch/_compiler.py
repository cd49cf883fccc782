"""How torch's compiler treats an operator: where it calls the twin instead, and what its caches depend on.

Graphs keep the public operator for as long as they can, so that users' passes and exported programs find it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.fx.experimental.symbolic_shapes import guard_scalar

from .. import _core
from ._schema import Schema

_INTEGER = _core.torch.pack_scalar(0)[0]
"""How a packed Scalar says that it is an integer."""


def add_rules(schema: Schema, library: Any) -> None:
    def on_fake_call(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
        # Every compilation starts with one, so a program that never compiles never imports Inductor.
        _add_to_cache_key(schema)
        if schema.twin is not None:
            _add_lowering(schema)
        return mode.__torch_dispatch__(op, types, args, kwargs)

    def on_functionalize(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
        # Inductor takes a returned argument for a new buffer, and recycles the one that was written.
        if schema.native.is_overridden():
            raise _core.Error(
                f"{schema.name} returns an argument, so the kernel that torch was given cannot be compiled"
            )
        with mode:
            return _call_twin(schema, schema.twin, args, kwargs)

    torch.library.register_torch_dispatch(schema.torch_name, FakeTensorMode, on_fake_call, lib=library)
    if schema.twin is not None:
        torch.library.register_fake(schema.twin_name, _twin_fake_kernel(schema), lib=library)
    if schema.form_tag:
        torch.library.register_torch_dispatch(schema.torch_name, FunctionalTensorMode, on_functionalize, lib=library)
    if not schema.results and not any(argument.is_mutable for argument in schema.arguments):
        # It exists only for an effect that torch cannot see.
        torch.fx.node.has_side_effect(schema.op)
        torch.fx.node.has_side_effect(schema.twin)


def _add_to_cache_key(schema: Schema) -> None:
    """Inductor's key holds neither a schema nor a shape rule. The setting belongs to the thread that compiles."""
    config, part = torch.compiler.config, f" opmux {_core.VERSION} {schema.binary_version}"
    if part not in config.cache_key_tag:
        config.cache_key_tag += part


def _add_lowering(schema: Schema) -> None:
    """The twin skips autograd's keys, has a kernel without Python for any Scalar, and undoes a dropped copy."""
    from torch._inductor import lowering

    def lower(*args: object, **kwargs: object) -> Any:
        if schema.native.is_overridden() or _has_symbolic_float(schema, schema.in_order(args, kwargs)):
            return lowering.fallback_handler(schema.op)(*args, **kwargs)
        return _call_twin(schema, lowering.fallback_handler(schema.twin), args, kwargs)

    if schema.op not in lowering.lowerings:
        lowering.add_needs_realized_inputs(schema.op)
        lowering.lowerings[schema.op] = lower  # register_lowering would refuse an argument named `out`


def _call_twin(schema: Schema, twin: Callable[..., Any], args: Sequence[object], kwargs: Mapping[str, object]) -> Any:
    """Takes and gives what the public operator does."""
    values = schema.in_order(args, kwargs)
    returned = twin(*(_packed(v) if _is_scalar(a.type) else v for v, a in zip(values, schema.arguments, strict=True)))
    return schema.for_torch([values[result.argument] for result in schema.results]) if schema.form_tag else returned


def _twin_fake_kernel(schema: Schema) -> Callable[..., Any]:
    """It calls the public operator, whose fake kernel the user may have replaced."""

    def kernel(*packed: object) -> Any:
        pairs = zip(packed, schema.arguments, strict=True)
        positional, keywords = schema.split([_unpacked(v, a.type) if _is_scalar(a.type) else v for v, a in pairs])
        returned = schema.op(*positional, **keywords)
        return None if schema.form_tag else returned

    return kernel


def _is_scalar(type_: str) -> bool:
    return type_.rstrip("?[]0123456789") == "Scalar"


def _has_symbolic_float(schema: Schema, values: Sequence[Any]) -> bool:
    """Inductor's symbols are SymPy's."""
    pairs = zip(values, schema.arguments, strict=True)
    return any(_is_scalar(a.type) and hasattr(v, "free_symbols") and not v.is_integer for v, a in pairs)


def _packed(value: Any) -> Any:
    if value is None or isinstance(value, (list, tuple)):
        return value and [_packed(item) for item in value]
    if isinstance(value, torch.SymInt) or hasattr(value, "free_symbols"):
        return [_INTEGER, value]
    return _core.torch.pack_scalar(value if isinstance(value, complex) else guard_scalar(value))


def _unpacked(value: Any, type_: str) -> Any:
    if value is None:
        return None
    if "[" in type_:
        return [_unpacked(item, type_[: type_.rindex("[")]) for item in value]
    return value[1] if value[0] == _INTEGER else _core.torch.unpack_scalar(value)
