"""Parses a row's `when`: the comparisons, arithmetic and logic of Python, on numbers and names."""

from __future__ import annotations

import re
from collections.abc import Callable

from ..model.condition import Arithmetic, Comparison, Constant, Expression, Logic, Name, Negative, Not, is_truth
from .cursor import IDENTIFIER, ExpressionCursor, Sign
from .nodes import Scalar
from .numbers import UNSIGNED, parse_number

_COMPARISON = re.compile(r"[<>=!]=|<(?![<>])|>(?!>)")
_ADDITION = re.compile(r"[-+]")
_MULTIPLICATION = re.compile(r"//|/|%|\*(?!\*)")
_WORDS = {word: re.compile(rf"{word}\b") for word in ("and", "or", "not")}
_BOOLEANS = {"true": True, "True": True, "false": False, "False": False}
_INSTEAD = {"&&": "and", "||": "or", "!": "not", "=<": "<=", "=>": ">=", "=": "==", "<>": "!="}
_INSTEAD |= {"\u2264": "<=", "\u2265": ">=", "\u2260": "!="}


def parse_condition(scalar: Scalar) -> Expression:
    return _Parser(scalar).condition()


class _Parser:
    def __init__(self, scalar: Scalar) -> None:
        self._cursor = ExpressionCursor(scalar)

    def condition(self) -> Expression:
        expression = self._disjunction()
        if not self._cursor.at_end:
            raise self._cursor.expected("a comparison, `and`, `or` or one of `+ - * / // %`")
        return expression

    def _disjunction(self) -> Expression:
        expression = self._logic("or", lambda: self._logic("and", self._negation))
        self._refuse_foreign_operator()
        return expression

    def _logic(self, word: str, operand: Callable[[], Expression]) -> Expression:
        operands = [operand()]
        while self._cursor.sign(_WORDS[word]):
            operands.append(operand())
        return operands[0] if len(operands) == 1 else Logic(word, tuple(operands))

    def _negation(self) -> Expression:
        return Not(self._negation()) if self._cursor.sign(_WORDS["not"]) else self._comparison()

    def _comparison(self) -> Expression:
        left = self._sum()
        links: list[Expression] = []
        while sign := self._cursor.sign(_COMPARISON):
            right = self._sum()
            self._require_numbers(sign, left, right)
            links.append(Comparison(sign.text, left, right))
            left = right
        return left if not links else links[0] if len(links) == 1 else Logic("and", tuple(links))

    def _sum(self) -> Expression:
        return self._arithmetic(_ADDITION, lambda: self._arithmetic(_MULTIPLICATION, self._signed))

    def _arithmetic(self, signs: re.Pattern[str], operand: Callable[[], Expression]) -> Expression:
        left = operand()
        while sign := self._cursor.sign(signs):
            right = operand()
            self._require_numbers(sign, left, right)
            if sign.text in ("/", "//", "%") and right == Constant(0):
                raise self._cursor.error("division by zero", sign.position)
            left = Arithmetic(sign.text, left, right)
        return left

    def _signed(self) -> Expression:
        sign = self._cursor.sign(_ADDITION)
        if not sign:
            return self._atom()
        operand = self._signed()
        self._require_numbers(sign, operand)
        return Negative(operand) if sign.text == "-" else operand

    def _atom(self) -> Expression:
        cursor, start = self._cursor, self._cursor.position
        if cursor.sees("("):
            return cursor.bracketed(self._disjunction)
        if digits := cursor.match(UNSIGNED):
            number = parse_number(digits, cursor.scalar, start)
            assert number is not None
            return Constant(number)
        name = cursor.match(IDENTIFIER)
        if name is None or name in _WORDS:
            cursor.move_to(start)
            self._refuse_foreign_operator()
            raise cursor.expected("a number or the name of a scalar")
        if cursor.sees("("):
            raise cursor.error(f"a condition cannot call `{name}`; calculate it in the kernel, as a scalar", start)
        return Constant(_BOOLEANS[name]) if name in _BOOLEANS else Name(name)

    def _require_numbers(self, sign: Sign, *operands: Expression) -> None:
        if any(map(is_truth, operands)):
            raise self._cursor.error(f"`{sign.text}` needs numbers, not conditions", sign.position)

    def _refuse_foreign_operator(self) -> None:
        for foreign, ours in _INSTEAD.items():
            if self._cursor.sees(foreign) and not self._cursor.sees("!=") and not self._cursor.sees("=="):
                raise self._cursor.error(f"write `{ours}` instead of `{foreign}`")
