"""The scanner that the parsers share, and the spelling of numbers."""

from __future__ import annotations

import math
import re

from ...model.diagnostics import InputError
from ..yaml.nodes import Scalar
from ..yaml.reader import CURLY_QUOTE_MESSAGE, CURLY_QUOTES

IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
UNSIGNED = re.compile(r"0[xX][0-9a-fA-F]+|(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_LONGEST_INTEGER = 400  # enough for any double; int() takes quadratic time


class Cursor:
    """A position in the text of a scalar. It always rests on a token, past any white space."""

    def __init__(self, scalar: Scalar) -> None:
        self.scalar = scalar
        self.text = scalar.text
        self.move_to(0)

    def move_to(self, position: int) -> None:
        text = self.text
        while text[position : position + 1].isspace():
            position += 1
        self.position = position

    @property
    def at_end(self) -> bool:
        return self.position >= len(self.text)

    def sees(self, token: str) -> bool:
        return self.text.startswith(token, self.position)

    def accept(self, token: str) -> bool:
        found = self.text.startswith(token, self.position)
        if found:
            self.move_to(self.position + len(token))
        return found

    def match(self, pattern: re.Pattern[str]) -> str | None:
        found = pattern.match(self.text, self.position)
        if not found:
            return None
        self.move_to(found.end())
        return found.group()

    def expect(self, token: str, purpose: str) -> None:
        if not self.accept(token):
            raise self.expected(f"`{token}` {purpose}")

    def identifier(self, what: str) -> str:
        name = self.match(IDENTIFIER)
        if name is None:
            raise self.expected(what)
        return name

    def expected(self, what: str) -> InputError:
        if self.at_end:
            return self.error(f"missing {what}{self.comment_hint()}")
        found = self.text[self.position]
        if found in CURLY_QUOTES:
            return self.error(CURLY_QUOTE_MESSAGE)
        word = IDENTIFIER.match(self.text, self.position)
        return self.error(f"missing {what} before `{word.group() if word else found}`")

    def comment_hint(self) -> str:
        """For an error at the end of the text, which YAML may have cut short."""
        end = self.scalar.locate(len(self.text))
        rest = end.source.line(end.line)[end.column :].lstrip() if self.scalar.is_plain else ""
        if rest.startswith(",") and self.text.count("(") > self.text.count(")"):
            return "; in brackets or braces, YAML ends a value at a comma, so quote the whole value"
        return "; YAML reads ` #` as the start of a comment, so quote the whole value" if rest.startswith("#") else ""

    def error(self, message: str, position: int | None = None) -> InputError:
        return InputError(self.scalar.locate(self.position if position is None else position), message)


def parse_number(text: str, scalar: Scalar, position: int = 0) -> int | float | None:
    """None if `text`, which stands at that position of the scalar, is no number."""
    digits = text[1:] if text.startswith(("-", "+")) else text
    if not UNSIGNED.fullmatch(digits):
        return None
    is_hex = digits.startswith(("0x", "0X"))
    if not is_hex and any(mark in digits for mark in ".eE"):
        if math.isfinite(real := float(text)):
            return real
    elif len(text) <= _LONGEST_INTEGER and -(1 << 63) <= (whole := int(text, 16 if is_hex else 10)) < 1 << 63:
        return whole
    raise InputError(scalar.locate(position), f"`{text[:60]}` is outside 64 bits")
