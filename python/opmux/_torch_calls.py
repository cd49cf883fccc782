"""Sends `demo.op(...)` through torch.ops where the direct path cannot serve: in a trace, and for autograd.

Dynamo traces all that `_call_traced` reaches, so that keeps to plain Python.
"""

from __future__ import annotations

import contextlib
import keyword
from collections.abc import Sequence
from typing import Any

import torch

from . import _core, _ops
from ._torch_schema import Schema, as_tuple, tensors_in, to_torch

_INTEGERS = (int, torch.SymInt)
_NUMBERS = (*_INTEGERS, float, torch.SymFloat)
# The classes that fit a type exactly, and those that fit after a conversion.
_CLASSES: dict[str, tuple[tuple[type, ...], tuple[type, ...]]] = {
    "Tensor": ((torch.Tensor,), ()),
    "int": (_INTEGERS, ()),
    "SymInt": (_INTEGERS, ()),
    "float": ((float, torch.SymFloat), _INTEGERS),
    "bool": ((bool, torch.SymBool), ()),
    "str": ((str,), ()),
    "Scalar": ((), (*_NUMBERS, complex, torch.SymBool)),
    "ScalarType": ((), (str, torch.dtype)),
    "Device": ((), (str, torch.device)),
}
_NO_FIT, _CONVERTED, _EXACT = range(3)

_WHY_UNTRACED = (
    "this opmux operator is not registered with torch, or does not take these arguments, or has a schema that torch "
    "cannot compile: one that returns a view, or that writes and returns more than single tensors"
)

# By the id of the function, which is never freed.
_overloads: dict[int, Sequence[Overload]] = {}


class Overload:
    def __init__(self, schema: Schema, op: Any) -> None:
        self.schema = schema
        self.can_be_compiled = schema.can_be_compiled
        self._op = op
        self._lost_defaults = schema.lost_defaults
        self._types = {argument.name: argument.type for argument in schema.arguments}
        self._positional = tuple(argument.name for argument in schema.arguments if not argument.keyword_only)
        self._required = tuple(argument.name for argument in schema.arguments if not argument.has_default)
        self._outs = tuple(argument.name for argument in schema.arguments if argument.is_out)
        self._spellings = {f"{name}_": name for name in self._types if keyword.iskeyword(name)}
        self._spellings |= {name: name for name in self._types}
        # For each result, the name of the argument that it is, or its place among torch's results.
        self._results = tuple(
            schema.arguments[result.argument].name if result.argument >= 0 else schema.torch_results.index(index)
            for index, result in enumerate(schema.results)
        )
        self._torch_result_count = len(schema.torch_results)
        names = [result.name for result in schema.results]
        self._result_type = _ops.result_type(" ".join(names)) if len(names) > 1 and all(names) else None

    def bind(self, args: Sequence[object], kwargs: dict[str, Any]) -> dict[str, Any] | None:
        """The arguments by name, if the names and their number are right."""
        pairs = list(zip(self._positional, args))  # noqa: B905 - either may be longer
        for name, value in kwargs.items():
            if name in self._spellings:
                pairs.append((self._spellings[name], value))
            elif name == "out" and value is not None and self._outs:
                outs = value if len(self._outs) > 1 else (value,)
                if not isinstance(outs, tuple) or len(outs) != len(self._outs):
                    return None
                pairs += zip(self._outs, outs, strict=True)
            elif name != "out" or value is not None:
                return None
        bound = dict(pairs)
        is_right = len(args) <= len(self._positional) and len(bound) == len(pairs)
        return bound if is_right and all(name in bound for name in self._required) else None

    def fit(self, bound: dict[str, Any]) -> int:
        return min([_EXACT, *(_fit(value, self._types[name]) for name, value in bound.items())])

    def call(self, bound: dict[str, Any]) -> Any:
        keywords = {name: to_torch(value, self._types[name]) for name, value in (self._lost_defaults | bound).items()}
        positional = []
        for name in self._positional:
            if name not in keywords:
                break
            positional.append(keywords.pop(name))
        returned = as_tuple(self._op(*positional, **keywords), self._torch_result_count)
        results = tuple(bound.get(place) if isinstance(place, str) else returned[place] for place in self._results)
        if self._result_type is not None:
            return self._result_type(*results)
        return results if len(results) > 1 else results[0] if results else None


def _fit(value: object, type_: str) -> int:
    if type_.endswith("?"):
        return _EXACT if value is None else _fit(value, type_[:-1])
    if type_.endswith("]"):
        element = type_[: type_.rindex("[")]
        if isinstance(value, (list, tuple)):
            return min([_EXACT, *(_fit(item, element) for item in value)])
        return _NO_FIT if type_.endswith("[]") else min(_CONVERTED, _fit(value, element))
    if isinstance(value, bool) and type_ not in ("bool", "Scalar"):
        return _NO_FIT
    exact, converted = _CLASSES.get(type_, ((), (object,)))
    return _EXACT if isinstance(value, exact) else _CONVERTED if isinstance(value, converted) else _NO_FIT


def _resolve(
    overloads: Sequence[Overload], args: Sequence[object], kwargs: dict[str, object]
) -> tuple[Overload, dict[str, Any]] | None:
    """As on the direct path: the first overload that fits exactly, else the first that fits at all."""
    for wanted in (_EXACT, _CONVERTED):
        for overload in overloads:
            bound = overload.bind(args, kwargs)
            if bound is not None and overload.fit(bound) == wanted:
                return overload, bound
    return None


def add_detour(name: str, overloads: Sequence[Overload]) -> None:
    def detour(*args: object, **kwargs: object) -> Any:
        """NotImplemented lets the direct path's refusal stand."""
        tensors = list(tensors_in((*args, *kwargs.values())))
        if any(torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors):
            raise _core.Error(f"{name} was given a dual tensor, and would drop its tangent")
        if found := _resolve(overloads, _plain(args), {key: _plain(value) for key, value in kwargs.items()}):
            overload, bound = found
            written = tensors_in([bound.get(a.name) for a in overload.schema.arguments if a.is_mutable])
            return NotImplemented if any(each.is_neg() or each.is_conj() for each in written) else overload.call(bound)
        if tensors:
            listing = "".join(f"\n  {_core.schema(overload.schema.name)}" for overload in overloads)
            raise TypeError(f"{name}: this call needs torch's dispatcher, but fits none of:{listing}")
        return NotImplemented

    function = _ops.function(name)
    _overloads[id(function)] = overloads
    _core.set_detour(function, detour)


def _plain(value: Any) -> Any:
    """Python's spelling of NumPy's numbers and dtypes, which the direct path takes and torch does not."""
    if isinstance(value, (list, tuple)):
        return tuple(map(_plain, value))
    if isinstance(value, type) or type(value).__module__ == "numpy.dtypes":
        with contextlib.suppress(TypeError):
            return _core.empty(0, value).dtype
    return value.item() if type(value).__module__ == "numpy" and getattr(value, "__len__", None) is None else value


@torch.compiler.disable(reason=_WHY_UNTRACED)  # type: ignore[untyped-decorator]
def _call_untraced(function: _core.Function, args: Sequence[object], kwargs: dict[str, object]) -> Any:
    return function(*args, **kwargs)


@torch.compiler.substitute_in_graph(_core.Function.__call__, skip_signature_check=True)  # type: ignore[untyped-decorator]
def _call_traced(function: _core.Function, /, *args: object, **kwargs: object) -> Any:
    found = _resolve(_overloads[id(function)], args, kwargs) if id(function) in _overloads else None
    if found is None or not found[0].can_be_compiled:
        return _call_untraced(function, args, kwargs)
    return found[0].call(found[1])
