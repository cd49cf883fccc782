"""Turns a direct call into a call of torch.ops.

_core chooses the overload and converts the arguments, as it does for any call. Dynamo cannot trace _core, so it is
given placeholders for the tensors and numbers, and its choice becomes a constant of the graph. Dynamo traces everything
else that `_call_traced` reaches, so that code uses only simple Python.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from .. import _core, _ops
from .._transforms.values import as_list, as_returned
from ._schema import Schema

_NAMED_TYPES = ("ScalarType", "Layout", "MemoryFormat", "QScheme", "Device")
_BACKEND_KEYS = ("CPU", "CUDA", "CompositeExplicitAutograd")
_WHY_UNTRACED = (
    "this opmux operator is not registered with opmux.torch.register, or does not take these arguments, or has a "
    "schema that torch cannot compile: one that returns a view, or that writes and returns more than single tensors"
)


class Overload:
    """Calls one operator through torch.ops. Creating it tells _core to send direct calls here when they need torch."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._op = schema.op
        self._keywords = tuple(argument.name for argument in schema.arguments if argument.keyword_only)
        self._positional_count = len(schema.arguments) - len(self._keywords)
        self._torch_results = tuple(schema.torch_results)
        self._returned_arguments = tuple(result.argument for result in schema.results)
        self._named_results = tuple(i for i, each in enumerate(schema.results) if each.type.startswith(_NAMED_TYPES))
        names = [result.name for result in schema.results]
        self._result_type = _ops.result_type(" ".join(names)) if len(names) > 1 and all(names) else None
        keys = [f"{schema.torch_name.replace('::', '/')}/{key}" for key in _BACKEND_KEYS]
        schema.native.set_registered(torch.compiler.disable(self._call_eagerly), torch.library._impls, keys)

    def call(self, op: Any, values: Sequence[Any]) -> Any:
        keywords = dict(zip(self._keywords, values[self._positional_count :]))  # noqa: B905 - for Dynamo 2.11
        returned = as_list(op(*values[: self._positional_count], **keywords), len(self._torch_results))
        results = [
            values[argument] if argument >= 0 else returned[self._torch_results.index(index)]
            for index, argument in enumerate(self._returned_arguments)
        ]
        for index in self._named_results:
            results[index] = self._name_of(index, results[index])
        return as_returned(results) if self._result_type is None else self._result_type(*results)

    def _call_eagerly(self, is_only_overload: bool, values: Sequence[object]) -> Any:
        # A proxy may stand for anything, so its graph must choose among the overloads when it runs.
        is_ambiguous = not is_only_overload and any(isinstance(value, torch.fx.Proxy) for value in values)
        return self.call(self._op.overloadpacket if is_ambiguous else self._op, values)

    def _name_of(self, index: int, value: Any) -> Any:
        """torch.ops returns a dtype or another enumerator as a number, but a direct call must return its name."""
        if isinstance(value, list):
            return [self._name_of(index, item) for item in value]
        if isinstance(value, int):
            return self.schema.native.name_of_result(index, value)
        return str(value) if isinstance(value, torch.device) else value


OVERLOADS: dict[str, Overload] = {}

# A spec is the structure of a value, as in a pytree, with each tensor and number replaced by its index among the
# leaves. It is a pair of a kind and its content: that index, the specs of the items of a "tuple", or a "constant".
_Spec = tuple[str, Any]
_SYMBOLS = {"bool": torch.SymBool, "int": torch.SymInt, "float": torch.SymFloat}


def _flatten(value: object, leaves: list[object]) -> _Spec:
    if isinstance(value, (list, tuple)):
        return "tuple", tuple([_flatten(item, leaves) for item in value])
    for kind, types in (("tensor", torch.Tensor), ("bool", bool), ("int", int), ("float", float)):
        if isinstance(value, types):
            leaves.append(value)
            return kind, len(leaves) - 1
    return "constant", value


def _unflatten(spec: _Spec, leaves: Sequence[object]) -> Any:
    kind, content = spec
    if kind == "tuple":
        return [_unflatten(item, leaves) for item in content]
    return content if kind == "constant" else leaves[content]


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _resolve(function_id: int, values: _Spec, keywords: tuple[str, ...]) -> tuple[str, _Spec] | None:
    """The operator's name, and a spec of torch's arguments."""
    placeholders: dict[int, tuple[object, _Spec]] = {}

    def with_placeholders(spec: _Spec) -> Any:
        kind, content = spec
        if kind in ("tuple", "constant"):
            return tuple(map(with_placeholders, content)) if kind == "tuple" else content
        placeholder = torch.Tensor() if kind == "tensor" else object.__new__(_SYMBOLS[kind])
        placeholders[id(placeholder)] = placeholder, spec
        return placeholder

    def spec_of(value: object) -> _Spec:
        if isinstance(value, (list, tuple)):
            return "tuple", tuple(map(spec_of, value))
        return placeholders[id(value)][1] if id(value) in placeholders else ("constant", value)

    found = _core.torch.resolve(_ops.function_with_id(function_id), with_placeholders(values), keywords)
    return (found[0], spec_of(found[1])) if found and OVERLOADS[found[0]].schema.can_be_compiled else None


@torch.compiler.disable(reason=_WHY_UNTRACED)  # type: ignore[untyped-decorator]
def _call_untraced(function: _core.Function, args: Sequence[object], kwargs: dict[str, object]) -> Any:
    return function(*args, **kwargs)


def _call_traced(function: _core.Function, /, *args: object, **kwargs: object) -> Any:
    if not torch.compiler.is_dynamo_compiling():
        return function(*args, **kwargs)
    leaves: list[object] = []
    found = _resolve(id(function), _flatten((*args, *kwargs.values()), leaves), tuple(kwargs))
    if found is None:
        return _call_untraced(function, args, kwargs)
    overload = OVERLOADS[found[0]]
    return overload.call(overload._op, _unflatten(found[1], leaves))


_core.torch.set_traced_call(_call_traced)
