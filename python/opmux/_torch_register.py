"""opmux.torch.register."""

from __future__ import annotations

import threading
from types import ModuleType

from . import _core, _ops
from ._torch_calls import Overload, add_detour
from ._torch_kernels import define
from ._torch_schema import Schema, why_unreadable

_lock = threading.Lock()
_registered: dict[str, Overload] = {}


def register(module: ModuleType, *, namespace: str | None = None) -> None:
    """Adds each operator of a generated module to `torch.ops`, under its own namespace unless another is given.

    Doing it again changes nothing. If any operator cannot be added, none is.
    """
    if not (isinstance(module, ModuleType) and (bases := _ops.exposed_by(module))):
        raise TypeError(f"a module with opmux operators is needed, not {module!r}")
    with _lock:
        overloads = {base: _core.operator_names(base) for base in bases}
        schemas = [Schema(name, namespace) for names in overloads.values() for name in names]
        new = [schema for schema in schemas if _is_new(schema)]
        for schema in new:
            _registered[schema.name] = Overload(schema, define(schema))
        for base, names in overloads.items():
            _look_up(base)
            add_detour(base, [_registered[name] for name in names])
            for name in names:
                add_detour(_ops.as_one_overload(name), [_registered[name]])


def _look_up(name: str) -> None:
    """Dynamo could not trace the first lookup of a name in opmux.ops."""
    namespace, _, base = name.partition("::")
    getattr(getattr(_ops.ops, namespace), base)


def _is_new(schema: Schema) -> bool:
    if earlier := _registered.get(schema.name):
        if earlier.schema.torch_name != schema.torch_name:
            raise _core.Error(f"{schema.name} is already registered with torch, as {earlier.schema.torch_name}")
        return False
    if schema.find_in_torch() is not None:
        raise _core.Error(f"torch already has an operator {schema.torch_name}; give register() another `namespace`")
    if reason := why_unreadable(schema.torch_name + schema.signature):
        raise _core.Error(f"torch cannot read the schema of {schema.name}: {reason}")
    return True
