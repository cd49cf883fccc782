"""Turns a direct call into one of torch.ops.

_core chooses the overload and converts the arguments, as it does for any call. Dynamo cannot trace that, so there _core
is given stand-ins for the tensors and numbers, and its answer is a constant of the graph. Dynamo traces all else that
`_call_traced` reaches, which therefore keeps to plain Python.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from .. import _core, _ops
from ._schema import Schema, as_list, as_returned

_NAMED_TYPES = ("ScalarType", "Layout", "MemoryFormat", "QScheme", "Device")
_BACKEND_KEYS = ("CPU", "CUDA", "CompositeExplicitAutograd")
_WHY_UNTRACED = (
    "this opmux operator is not registered with opmux.torch.register, or does not take these arguments, or has a "
    "schema that torch cannot compile: one that returns a view, or that writes and returns more than single tensors"
)


class Overload:
    """One operator's way through torch.ops. From its creation on, direct calls take it where they must."""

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
        keywords = dict(zip(self._keywords, values[self._positional_count :]))  # noqa: B905 - as Dynamo 2.11 takes it
        returned = as_list(op(*values[: self._positional_count], **keywords), len(self._torch_results))
        results = [
            values[argument] if argument >= 0 else returned[self._torch_results.index(index)]
            for index, argument in enumerate(self._returned_arguments)
        ]
        for index in self._named_results:
            results[index] = self._name_of(index, results[index])
        return as_returned(results) if self._result_type is None else self._result_type(*results)

    def _call_eagerly(self, is_certain: bool, values: Sequence[object]) -> Any:
        # A proxy may stand for anything, so its graph must choose among the overloads when it runs.
        is_open = not is_certain and any(isinstance(value, torch.fx.Proxy) for value in values)
        return self.call(self._op.overloadpacket if is_open else self._op, values)

    def _name_of(self, index: int, value: Any) -> Any:
        """torch.ops gives a dtype and its like as a number, and a direct call as a name."""
        if isinstance(value, list):
            return [self._name_of(index, item) for item in value]
        if isinstance(value, int):
            return self.schema.native.name_of_result(index, value)
        return str(value) if isinstance(value, torch.device) else value


OVERLOADS: dict[str, Overload] = {}

# An outline is a value with each tensor and number replaced by its index among the leaves. It is a pair of a kind and
# its content: that index, the outlines of the items of a "tuple", or a "constant".
_Outline = tuple[str, Any]
_SYMBOLS = {"bool": torch.SymBool, "int": torch.SymInt, "float": torch.SymFloat}


def _outline(value: object, leaves: list[object]) -> _Outline:
    if isinstance(value, (list, tuple)):
        return "tuple", tuple([_outline(item, leaves) for item in value])
    for kind, types in (("tensor", torch.Tensor), ("bool", bool), ("int", int), ("float", float)):
        if isinstance(value, types):
            leaves.append(value)
            return kind, len(leaves) - 1
    return "constant", value


def _fill(outline: _Outline, leaves: Sequence[object]) -> Any:
    kind, content = outline
    if kind == "tuple":
        return [_fill(item, leaves) for item in content]
    return content if kind == "constant" else leaves[content]


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _resolve(function_id: int, values: _Outline, keywords: tuple[str, ...]) -> tuple[str, _Outline] | None:
    """The operator's name, and an outline of torch's arguments."""
    stand_ins: dict[int, tuple[object, _Outline]] = {}

    def expand(outline: _Outline) -> Any:
        kind, content = outline
        if kind in ("tuple", "constant"):
            return tuple(map(expand, content)) if kind == "tuple" else content
        stand_in = torch.Tensor() if kind == "tensor" else object.__new__(_SYMBOLS[kind])
        stand_ins[id(stand_in)] = stand_in, outline
        return stand_in

    def contract(value: object) -> _Outline:
        if isinstance(value, (list, tuple)):
            return "tuple", tuple(map(contract, value))
        return stand_ins[id(value)][1] if id(value) in stand_ins else ("constant", value)

    found = _core.torch.resolve(_ops.function_with_id(function_id), expand(values), keywords)
    return (found[0], contract(found[1])) if found and OVERLOADS[found[0]].schema.can_be_compiled else None


@torch.compiler.disable(reason=_WHY_UNTRACED)  # type: ignore[untyped-decorator]
def _call_untraced(function: _core.Function, args: Sequence[object], kwargs: dict[str, object]) -> Any:
    return function(*args, **kwargs)


def _call_traced(function: _core.Function, /, *args: object, **kwargs: object) -> Any:
    if not torch.compiler.is_dynamo_compiling():
        return function(*args, **kwargs)
    leaves: list[object] = []
    found = _resolve(id(function), _outline((*args, *kwargs.values()), leaves), tuple(kwargs))
    if found is None:
        return _call_untraced(function, args, kwargs)
    overload = OVERLOADS[found[0]]
    return overload.call(overload._op, _fill(found[1], leaves))


_core.torch.show_to_dynamo(_call_traced)
