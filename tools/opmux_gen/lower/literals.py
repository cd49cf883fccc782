"""Constants as C++ source."""

from __future__ import annotations

import math
import re

from ..model.types import KINDS

_NEEDS_ESCAPE = re.compile(r'[^ -~]|["\\]|(?<=\?)\?')
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "?": "\\?", "\n": "\\n"}


def string_literal(text: str) -> str:
    """Escapes everything but ASCII, so that the compiler's character set cannot change the bytes."""
    is_plain = text.isascii() and text.isprintable() and '"' not in text and "\\" not in text and "??" not in text
    return f'"{text if is_plain else _NEEDS_ESCAPE.sub(_escape, text)}"'


def _escape(found: re.Match[str]) -> str:
    return _SHORT_ESCAPES.get(found[0]) or "".join(f"\\{byte:03o}" for byte in found[0].encode())


def string_view_literal(text: str) -> str:
    """A literal that keeps its full length even if the text holds a NUL."""
    literal = string_literal(text)
    return f"std::string_view({literal}, {len(text.encode())})" if "\0" in text else literal


def number_literal(number: float) -> str:
    if isinstance(number, bool):
        return str(number).lower()
    if math.isinf(number):
        return "__builtin_inf()" if number > 0 else "-__builtin_inf()"
    return "INT64_MIN" if isinstance(number, int) and number == -(1 << 63) else repr(number)


def enumerator(kind: str, name: str) -> str:
    """The C++ enumerator for a schema's name, such as `opmux::DType::Float32` for `float32`."""
    return f"opmux::{kind}::{KINDS[kind].values[name]}"
