"""Parses expressions. They have Python's spelling and precedence, and a size is a `sum` of whole numbers.

condition   = conjunction {"or" conjunction}
conjunction = negation {"and" negation}
negation    = "not" negation | sum {("==" | "!=" | "<" | "<=" | ">" | ">=") sum}
sum         = product {("+" | "-") product}
product     = signed {("*" | "/" | "//" | "%") signed}
signed      = ("+" | "-") signed | number | name | "(" condition ")"

In a size, `/` rounds down, there are no signs, and no name is reserved.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from ...model.expression import Expression, Name, Number, Operation, is_truth
from ..limits import MAX_NESTING, MAX_OPERATIONS
from ..yaml.nodes import Scalar
from .cursor import IDENTIFIER, UNSIGNED, Cursor, parse_number

_COMPARISON = re.compile(r"[<>=!]=|<(?![<>])|>(?!>)")
_ADDITION = re.compile(r"[-+]")
_MULTIPLICATION = re.compile(r"//|/|%|\*(?!\*)")
_DIGITS = re.compile(r"\d+", re.ASCII)
_KEYWORDS = {word: re.compile(rf"{word}\b") for word in ("and", "or", "not")}
_BOOLEANS = {"true": True, "True": True, "false": False, "False": False}
_MISSPELLINGS = {"&&": "and", "||": "or", "!": "not", "=<": "<=", "=>": ">=", "=": "==", "<>": "!="}
_MISSPELLINGS |= {"\u2264": "<=", "\u2265": ">=", "\u2260": "!="}


def parse_condition(scalar: Scalar) -> Expression:
    return _Parser(scalar, is_size=False).parse()


def parse_size(scalar: Scalar) -> Expression:
    return _Parser(scalar, is_size=True).parse()


def is_name(text: str) -> bool:
    """Whether a condition can refer to a scalar of this name."""
    return bool(IDENTIFIER.fullmatch(text)) and text not in _KEYWORDS and text not in _BOOLEANS


class _Token(NamedTuple):
    text: str
    position: int


class _Parser(Cursor):
    """It counts operators and brackets, so that no input can exhaust the stack, here or at run time."""

    def __init__(self, scalar: Scalar, is_size: bool) -> None:
        super().__init__(scalar)
        self._is_size = is_size
        self._expression = self._sum if is_size else self._condition
        self._operators = 0
        self._open_brackets = 0

    def parse(self) -> Expression:
        expression = self._expression()
        if not self.at_end:
            raise self.expected(
                "one of `+ - * / %`" if self._is_size else "a comparison, `and`, `or` or one of `+ - * / // %`"
            )
        return expression

    def _condition(self) -> Expression:
        expression = self._logic("or", lambda: self._logic("and", self._negation))
        self._refuse_misspelt_operator()
        return expression

    def _logic(self, word: str, operand: Callable[[], Expression]) -> Expression:
        left = operand()
        while self._operator(_KEYWORDS[word]):
            left = Operation(word, (left, operand()))
        return left

    def _negation(self) -> Expression:
        if self._operator(_KEYWORDS["not"]):
            return Operation("not", (self._negation(),))
        left = self._sum()
        links = []
        while token := self._operator(_COMPARISON):
            right = self._sum()
            links.append(self._on_numbers(token, left, right))
            left = right
        return reduce(lambda a, b: Operation("and", (a, b)), links) if links else left

    def _sum(self) -> Expression:
        left = self._product()
        while token := self._operator(_ADDITION):
            left = self._on_numbers(token, left, self._product())
        return left

    def _product(self) -> Expression:
        left = self._signed()
        while token := self._operator(_MULTIPLICATION):
            start, right = self.position, self._signed()
            if token.text != "*" and right == Number(0):
                raise self.error("division by zero", start if self._is_size else token.position)
            if token.text == "/" and self._is_size:
                token = token._replace(text="//")
            left = self._on_numbers(token, left, right)
        return left

    def _signed(self) -> Expression:
        if self._is_size and self.sees("-"):
            raise self.error("a size cannot be negative; for any size, write a name")
        if not self._is_size and (token := self._operator(_ADDITION)):
            return self._on_numbers(token, Number(0), self._signed())
        if self.sees("("):
            return self._bracketed()
        start = self.position
        if digits := self.match(_DIGITS if self._is_size else UNSIGNED):
            return Number(parse_number(digits, self.scalar, start) or 0)
        if self._is_size:
            return Name(self.identifier("a number or a name"), start)
        return self._name_or_boolean()

    def _name_or_boolean(self) -> Expression:
        start = self.position
        name = self.match(IDENTIFIER)
        if name is None or name in _KEYWORDS:
            self.move_to(start)
            self._refuse_misspelt_operator()
            raise self.expected("a number or the name of a scalar")
        if self.sees("("):
            raise self.error(f"a condition cannot call `{name}`; calculate it in the kernel, as a scalar", start)
        return Number(_BOOLEANS[name]) if name in _BOOLEANS else Name(name, start)

    def _bracketed(self) -> Expression:
        if self._open_brackets == MAX_NESTING:
            raise self.error(f"the brackets nest deeper than the limit of {MAX_NESTING}")
        self._open_brackets += 1
        self.accept("(")
        inner = self._expression()
        self.expect(")", "to close the bracket")
        self._open_brackets -= 1
        return inner

    def _operator(self, pattern: re.Pattern[str]) -> _Token | None:
        start = self.position
        text = self.match(pattern)
        if text is None:
            return None
        self._operators += 1
        if self._operators > MAX_OPERATIONS:
            raise self.error(f"more operators than the limit of {MAX_OPERATIONS}", start)
        return _Token(text, start)

    def _on_numbers(self, token: _Token, left: Expression, right: Expression) -> Expression:
        if is_truth(left) or is_truth(right):
            raise self.error(f"`{token.text}` needs numbers, not conditions", token.position)
        return Operation(token.text, (left, right))

    def _refuse_misspelt_operator(self) -> None:
        for wrong, right in _MISSPELLINGS.items():
            if self.sees(wrong) and not self.sees("!=") and not self.sees("=="):
                raise self.error(f"write `{right}` instead of `{wrong}`")
