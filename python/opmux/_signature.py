"""What inspect.signature() gives for an operator's function."""

from __future__ import annotations

from collections.abc import Sequence
from inspect import Parameter, Signature
from keyword import iskeyword

from . import _core

_ANY_CALL = Signature([Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)])


def signature_of(overloads: Sequence[str]) -> Signature:
    """Overloads that differ only in keyword-only arguments, as an `out` form does, share one. Others take any call."""
    first, *others = map(_parameters, overloads)
    if any(_positional(other) != _positional(first) for other in others):
        return _ANY_CALL
    merged = {name: parameter for parameters in (first, *others) for name, parameter in parameters.items()}
    for name, parameter in merged.items():
        if parameter.default is Parameter.empty and any(name not in each for each in (first, *others)):
            merged[name] = parameter.replace(default=None)
    try:
        return Signature(list(merged.values()))
    except ValueError:  # a schema may have a required argument after an optional one
        return _ANY_CALL


def _parameters(overload: str) -> dict[str, Parameter]:
    fields = _core.describe(overload)
    return {
        name: Parameter(
            f"{name}_" if iskeyword(name) else name,
            Parameter.KEYWORD_ONLY if keyword_only else Parameter.POSITIONAL_OR_KEYWORD,
            default=fields["defaults"].get(name, Parameter.empty),
        )
        for name, *_, keyword_only in fields["arguments"]
    }


def _positional(parameters: dict[str, Parameter]) -> list[Parameter]:
    return [each for each in parameters.values() if each.kind is not Parameter.KEYWORD_ONLY]
