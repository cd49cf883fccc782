"""A position in the text of a YAML scalar, for the parsers of the small languages inside it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from ..model.diagnostics import InputError
from .limits import MAX_NESTING, MAX_OPERATIONS
from .nodes import Scalar
from .yaml_errors import CURLY_QUOTE_MESSAGE, CURLY_QUOTES

T = TypeVar("T")

IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Cursor:
    """Always rests on a token, past any white space."""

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
        is_cut = self.scalar.is_plain and end.source.line(end.line)[end.column :].lstrip().startswith("#")
        return "; YAML reads ` #` as the start of a comment, so quote the whole value" if is_cut else ""

    def error(self, message: str, position: int | None = None) -> InputError:
        return InputError(self.scalar.locate(self.position if position is None else position), message)


class Sign(NamedTuple):
    """An operator of an expression."""

    text: str
    position: int


class ExpressionCursor(Cursor):
    """Counts operators and brackets, so that no input can exhaust a stack: here, in a compiler or at run time."""

    def __init__(self, scalar: Scalar) -> None:
        super().__init__(scalar)
        self._operations = 0
        self._open_brackets = 0

    def sign(self, pattern: re.Pattern[str]) -> Sign | None:
        start = self.position
        text = self.match(pattern)
        if text is None:
            return None
        self._operations += 1
        if self._operations > MAX_OPERATIONS:
            raise self.error(f"more operators than the limit of {MAX_OPERATIONS}", start)
        return Sign(text, start)

    def bracketed(self, parse: Callable[[], T]) -> T:
        """From the opening bracket, which the cursor rests on."""
        if self._open_brackets == MAX_NESTING:
            raise self.error(f"the brackets nest deeper than the limit of {MAX_NESTING}")
        self._open_brackets += 1
        self.accept("(")
        inner = parse()
        self.expect(")", "to close the bracket")
        self._open_brackets -= 1
        return inner
