"""Constants as C++ source."""

from __future__ import annotations

import math
import re

from ..model.schema import Constant
from ..model.types import ListType, OptionalType, Type
from .cpp_types import Convention, value_type

_NEEDS_ESCAPE = re.compile(r'[^ -~]|["\\]|(?<=\?)\?')
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "?": "\\?", "\n": "\\n"}
_IRREGULAR_ENUMERATORS = {"contiguous_format": "Contiguous", "preserve_format": "Preserve", "bfloat16": "BFloat16"}
_IRREGULAR_ENUMERATORS |= {"channels_last_3d": "ChannelsLast3d"}


def string_literal(text: str) -> str:
    """ASCII only, so that no compiler setting can change the bytes."""
    is_plain = text.isascii() and text.isprintable() and '"' not in text and "\\" not in text and "??" not in text
    return f'"{text if is_plain else _NEEDS_ESCAPE.sub(_escape, text)}"'


def _escape(found: re.Match[str]) -> str:
    return _SHORT_ESCAPES.get(found[0]) or "".join(f"\\{byte:03o}" for byte in found[0].encode())


def string_view_literal(text: str) -> str:
    """For text that may hold a NUL."""
    literal = string_literal(text)
    return f"std::string_view({literal}, {len(text.encode())})" if "\0" in text else literal


def number_literal(number: float) -> str:
    if isinstance(number, bool):
        return str(number).lower()
    if math.isinf(number):
        return "__builtin_inf()" if number > 0 else "-__builtin_inf()"
    return "INT64_MIN" if isinstance(number, int) and number == -(1 << 63) else repr(number)


def enumerator(kind: str, name: str) -> str:
    family, _, variant = name.partition("_")
    regular = (
        f"Float8{variant.upper()}" if family == "float8" else name.title().replace("_", "").replace("Uint", "UInt")
    )
    return f"opmux::{kind}::{_IRREGULAR_ENUMERATORS.get(name, regular)}"


def default_expression(value: Constant, type_: Type) -> str:
    if value is None:
        return "std::nullopt"
    if isinstance(type_, OptionalType):
        expression = default_expression(value, type_.element)
        is_braced = isinstance(type_.element, ListType)
        return value_type(type_.element, Convention.BORROWED) + expression if is_braced else expression
    if isinstance(type_, ListType):
        assert isinstance(value, tuple)
        return f"{{{', '.join(default_expression(item, type_.element) for item in value)}}}"
    if not isinstance(value, str):
        assert not isinstance(value, tuple)
        return number_literal(value)
    if type_.kind == "Device":
        return f"opmux::parse_device({string_literal(value)})"
    return string_view_literal(value) if type_.kind == "String" else enumerator(type_.kind, value)
