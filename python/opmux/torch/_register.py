"""Checks that all of a module's operators can be added to torch, and then adds them."""

from __future__ import annotations

import threading
from types import ModuleType

import torch

from .. import _core, _ops
from ._calls import OVERLOADS, Overload
from ._define import define
from ._schema import Schema, find_in_torch

_lock = threading.Lock()


def register(module: ModuleType, namespace: str | None) -> None:
    if not (isinstance(module, ModuleType) and (bases := _ops.exposed_by(module))):
        raise TypeError(f"a module with opmux operators is needed, not {module!r}")
    with _lock:
        _core.torch.attach()
        schemas = [Schema(name, namespace) for base in dict.fromkeys(bases) for name in _core.operator_names(base)]
        for schema in [schema for schema in schemas if _is_new(schema)]:
            define(schema)
            OVERLOADS[schema.name] = Overload(schema)
        for base in bases:
            _look_up(base)


def _look_up(name: str) -> None:
    """Dynamo could not trace the first lookup of a name in opmux.ops."""
    namespace, _, base = name.partition("::")
    getattr(getattr(_ops.ops, namespace), base)


def _is_new(schema: Schema) -> bool:
    if earlier := OVERLOADS.get(schema.name):
        if earlier.schema.torch_name != schema.torch_name:
            raise _core.Error(f"{schema.name} is already registered with torch, as {earlier.schema.torch_name}")
        return False
    for name in (schema.torch_name, schema.twin_name):
        if find_in_torch(name) is not None:
            raise _core.Error(f"torch already has an operator {name}; give register() another `namespace`")
    try:
        torch._C.parse_schema(schema.torch_name + schema.signature)
    except (RuntimeError, IndexError) as error:
        raise _core.Error(f"torch cannot read the schema of {schema.name}: {str(error).strip()}") from None
    return True
