"""Moves a module's registration with torch to the new build that opmux.load gives it."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch
from torch.fx import operator_schemas

from .._transforms.backward import operators_for
from . import _register
from ._calls import OVERLOADS
from ._schema import Schema

_reloads = itertools.count(1)
# The removed libraries, whose finalizers would erase torch's records of the operators that now have their names.
_removed: list[Any] = []
_placeholders: dict[str, Any] = {}


@contextlib.contextmanager
def following(module: ModuleType) -> Iterator[None]:
    """Removes a registered module's operators from torch, and registers those that it has after the block."""
    schemas = [OVERLOADS[name].schema for name in operators_for(module) if name in OVERLOADS]
    if not schemas:
        yield
        return
    is_moved = any(schema.namespace != schema.name.partition("::")[0] for schema in schemas)
    namespace = schemas[0].namespace if is_moved else None
    with _register._lock:
        for schema in schemas:
            del OVERLOADS[schema.name]
            _remove(schema)
    try:
        yield
    finally:
        # Compiled graphs hold the old operators and the shapes of their results, and have no guard on either.
        torch.compiler.reset()
        operator_schemas._SCHEMA_TO_SIGNATURE_CACHE.clear()
        if names := operators_for(module):
            _register.register(module, namespace)
            _change_cache_key([OVERLOADS[name].schema for name in names])


def _remove(schema: Schema) -> None:
    if schema.void:
        _remove(schema.void)
    for name in (schema.torch_name, *([schema.twin_name] if schema.twin is not None else [])):
        _keep_entry(name)
    schema.native.remove_kernels()
    for library in _register._libraries.pop(schema.torch_name):
        library._destroy()
        _removed.append(library)


def _keep_entry(name: str) -> None:
    """torch frees an operator with its last registration, though a program may hold its `torch.ops` object.

    So it gets one that stays, and that does what torch does anyway. The old object then calls the new operator.
    """
    if name not in _placeholders:
        _placeholders[name] = library = torch.library.Library(name.partition("::")[0], "IMPL")
        library.impl(name, torch.library.fallthrough_kernel, "BackendSelect")


def _change_cache_key(schemas: list[Schema]) -> None:
    """Inductor's key lists each build that the thread has seen, which a return to an earlier one would not change."""
    number = next(_reloads)
    for schema in schemas:
        for each in filter(None, (schema, schema.void)):
            each.binary_version += f", reload {number}"
