"""How torch's compiler treats an operator: which hidden form it calls instead, and what its caches depend on.

Graphs keep the public operator for as long as they can, so that users' passes and exported programs find it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._pytree import tree_map

from .. import _core
from ._schema import Schema

_INTEGER = _core.torch.pack_scalar(0)[0]
"""The tag that marks a packed Scalar as an integer."""


def add_rules(schema: Schema, library: Any) -> None:
    def on_fake_call(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
        # Every compilation starts with a fake call. Importing Inductor here spares the programs that never compile.
        _add_to_cache_key(schema)
        if schema.is_random:
            from ._random import run_each_call_once

            run_each_call_once(schema)
        if schema.twin is not None:
            from ._inductor import add_lowering

            add_lowering(schema)
        return mode.__torch_dispatch__(op, types, args, kwargs)

    torch.library.register_torch_dispatch(schema.torch_name, FakeTensorMode, on_fake_call, lib=library)
    if schema.twin is None:
        return
    if not schema.is_void:
        torch.library.register_fake(schema.twin_name, _twin_fake_kernel(schema), lib=library)
    if any(argument.is_mutable for argument in schema.arguments):
        rule = partial(_functionalize, schema)
        torch.library.register_torch_dispatch(schema.torch_name, FunctionalTensorMode, rule, lib=library)
    elif not schema.results:
        # An operator with no results and no writes exists only for a side effect, so torch must not remove it.
        torch.fx.node.has_side_effect(schema.op)
        torch.fx.node.has_side_effect(schema.twin)


def _functionalize(schema: Schema, mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """Turns a call that writes into one that torch functionalizes correctly."""
    values = schema.in_order(args, kwargs)
    # torch locates a written view in its base by its storage offset, which is wrong unless the base's own offset is 0.
    if misplaced := {id(each): each for each in schema.written(values) if _has_shifted_base(each)}:
        with mode:
            copies = {key: each.clone() for key, each in misplaced.items()}
            positional, keywords = schema.split(tree_map(lambda each: copies.get(id(each), each), values))
            returned = op(*positional, **keywords)
            for key, each in misplaced.items():
                each.copy_(copies[key])
        return schema.returned_arguments(values) if schema.form_tag else returned
    if schema.void is None:
        return mode.__torch_dispatch__(op, types, args, kwargs)
    # Call the void form, since Inductor mistakes a returned argument for a new buffer, and reuses the written one.
    if schema.native.is_overridden():
        raise _core.Error(f"{schema.name} returns an argument, so the kernel that torch was given cannot be compiled")
    with mode:
        schema.void.op(*values)
    return schema.returned_arguments(values)


def _has_shifted_base(tensor: Any) -> bool:
    base = tensor._inference_mode_base if torch.is_inference_mode_enabled() else tensor._base
    return base is not None and not statically_known_true(base.storage_offset() == 0)


def _add_to_cache_key(schema: Schema) -> None:
    """Inductor's cache key covers no schema, shape rule or kernel. The tag is per thread, so each fake call sets it."""
    tag, build = torch.compiler.config.cache_key_tag, f"[opmux {_core.VERSION} {schema.binary_version}]"
    override = f"[{schema.name} is overridden]"
    wanted = tag.replace(override, "") + build * (build not in tag) + override * schema.native.is_overridden()
    if wanted != tag:
        torch.compiler.config.cache_key_tag = wanted


def twin_arguments(schema: Schema, values: Sequence[object]) -> list[object]:
    return [
        _packed(value) if each.holds_scalars else value for value, each in zip(values, schema.arguments, strict=True)
    ]


def _twin_fake_kernel(schema: Schema) -> Callable[..., Any]:
    """It calls the public operator, whose fake kernel the user may have replaced."""

    def kernel(*packed: object) -> Any:
        pairs = zip(packed, schema.arguments, strict=True)
        positional, keywords = schema.split([_unpacked(v, a.type) if a.holds_scalars else v for v, a in pairs])
        returned = schema.op(*positional, **keywords)
        return None if schema.form_tag else returned

    return kernel


def _packed(value: Any) -> Any:
    if value is None or isinstance(value, (list, tuple)):
        return value and [_packed(item) for item in value]
    if hasattr(value, "free_symbols"):  # Inductor's symbols are SymPy's
        return [_INTEGER, value]
    return _core.torch.pack_scalar(value)


def _unpacked(value: Any, type_: str) -> Any:
    if value is None:
        return None
    if "[" in type_:
        return [_unpacked(item, type_[: type_.rindex("[")]) for item in value]
    return value[1] if value[0] == _INTEGER else _core.torch.unpack_scalar(value)
