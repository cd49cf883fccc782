"""The one place that turns what is in scope into the arguments of another signature."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..model.types import ListType, OptionalType, Type, without_optional
from .cpp_types import Convention, value_type
from .signatures import Expression, Parameter


def members(parameters: Iterable[Parameter], struct: str) -> dict[str, Expression]:
    return {p.key: Expression(f"{struct}.{p.variable}", p.convention) for p in parameters}


def tensor_options_of(tensor: str) -> dict[str, Expression]:
    """What a factory's functional form takes, where its `out=` form has only the output."""
    options = {"dtype": f"{tensor}.dtype()", "device": f"{tensor}.device()"}
    options |= {"layout": "opmux::Layout::Strided", "pin_memory": "false"}
    return {key: Expression(text) for key, text in options.items()}


def translate(scope: Mapping[str, Expression], wanted: Iterable[Parameter]) -> list[str]:
    return [
        found.text if (found := scope[p.key]).convention is p.convention else convert(found, p.type, p.convention)
        for p in wanted
    ]


def convert(expression: Expression, type_: Type, target: Convention) -> str:
    """Most conversions are implicit in C++. These are the others."""
    text, source = expression
    if value_type(type_, source) == value_type(type_, target):
        return text
    present = without_optional(type_)
    if source is Convention.PRECOMPUTED:
        if isinstance(present, ListType):
            return f"opmux::detail::to_integers({text})"
        return f"{text}.value()" if type_.leaf.kind in ("Int", "SymInt") else text
    if not isinstance(present, ListType) or source is Convention.OWNED:
        return text
    if target is Convention.SHAPE:
        return f"opmux::detail::convert_list<{value_type(present.element, target)}>({text})"
    if isinstance(type_, OptionalType):
        return f"{text} ? std::optional({text}->to_vector()) : std::nullopt"
    return f"{text}.to_vector()"
