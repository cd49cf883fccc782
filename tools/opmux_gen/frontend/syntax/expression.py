"""Parses expressions. They have Python's spelling and precedence.

expression  = disjunction ["if" disjunction "else" expression]
disjunction = conjunction {"or" conjunction}
conjunction = negation {"and" negation}
negation    = "not" negation | sum {("==" | "!=" | "<" | "<=" | ">" | ">=") sum}
              | sum ["not"] "in" "(" expression {"," expression} ")" | name "is" ["not"] "None"
sum         = product {("+" | "-") product}
product     = signed {("*" | "/" | "//" | "%") signed}
signed      = ("+" | "-") signed | number | text | "(" expression ")" | function "(" expression {"," expression} ")"
              | name ["." attribute] ["[" expression "]"]

`/` rounds down, except in a row's `when`. A word is a keyword only where no name could stand, so `in` can name a
dimension. Outside its conditions, a size has no signs and no fractions, and even `not` and `true` are names.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, TypeVar

from ...model.diagnostics import InputError, suggest
from ...model.expression import Expression, Literal, Name, Operation, Read, is_truth, nodes_in
from ..limits import MAX_NESTING, MAX_OPERATIONS
from ..yaml.nodes import Scalar
from .cursor import IDENTIFIER, UNSIGNED, Cursor, parse_number

_T = TypeVar("_T")

_COMPARISON = re.compile(r"[<>=!]=|<(?![<>])|>(?!>)")
_ADDITION = re.compile(r"[-+]")
_MULTIPLICATION = re.compile(r"//|/|%|\*(?!\*)")
_COMMA = re.compile(",")
_DIGITS = re.compile(r"\d+", re.ASCII)
_TEXT = re.compile(r"""\"[^"\\]*"|'[^'\\]*'""")
_MEMBERSHIP = re.compile(r"(?:not\s+)?in\b")
_IDENTITY = re.compile(r"is\b(?:\s+not\b)?")
_NEGATION_IN_A_SIZE = re.compile(r"not\b(?=\s*[\w(])")
_WORDS = {word: re.compile(rf"{word}\b") for word in ("and", "or", "not", "if", "else", "None")}
_RESERVED = ("and", "or", "not")
_BOOLEANS = {"true": True, "True": True, "false": False, "False": False}
_FUNCTIONS = ("min", "max", "cdiv", "len")
_ATTRIBUTES = ("ndim", "numel", "dtype", "shape", "stride")
_MISSPELLINGS = {"&&": "and", "||": "or", "!": "not", "=<": "<=", "=>": ">=", "=": "==", "<>": "!="}
_MISSPELLINGS |= {"\u2264": "<=", "\u2265": ">=", "\u2260": "!="}


def parse_when(scalar: Scalar) -> Expression:
    return _Parser(scalar, is_size=False, is_declared=False).parse()


def parse_condition(scalar: Scalar) -> Expression:
    return _Parser(scalar, is_size=False, is_declared=True).parse()


def parse_size(scalar: Scalar) -> Expression:
    return _Parser(scalar, is_size=True, is_declared=True).parse()


def is_name(text: str) -> bool:
    """Whether a condition can refer to a scalar of this name."""
    return bool(IDENTIFIER.fullmatch(text)) and text not in _RESERVED and text not in _BOOLEANS


class _Token(NamedTuple):
    text: str
    position: int


class _Parser(Cursor):
    """It counts operators and brackets, so that no input can exhaust the stack, here or at run time."""

    def __init__(self, scalar: Scalar, is_size: bool, is_declared: bool) -> None:
        super().__init__(scalar)
        self._is_size = is_size
        self._is_declared = is_declared
        self._operators = 0
        self._open_brackets = 0

    def parse(self) -> Expression:
        expression = self._expression()
        if not self.at_end:
            raise self.expected(
                "one of `+ - * / %`" if self._is_size else "a comparison, `and`, `or` or one of `+ - * / // %`"
            )
        return expression

    def _expression(self) -> Expression:
        chosen = self._disjunction()
        token = self._operator(_WORDS["if"])
        if not token:
            return chosen
        is_size, self._is_size = self._is_size, False
        condition = self._disjunction()
        self._is_size = is_size
        if not self.match(_WORDS["else"]):
            raise self.expected("`else`")
        return Operation("if", (condition, chosen, self._expression()), token.position)

    def _disjunction(self) -> Expression:
        expression = self._logic("or", lambda: self._logic("and", self._negation))
        self._refuse_misspelt_operator()
        return expression

    def _logic(self, word: str, operand: Callable[[], Expression]) -> Expression:
        left = operand()
        while token := self._operator(_WORDS[word]):
            left = Operation(word, (left, operand()), token.position)
        return left

    def _negation(self) -> Expression:
        if token := self._operator(_NEGATION_IN_A_SIZE if self._is_size else _WORDS["not"]):
            return Operation("not", (self._negation(),), token.position)
        left = self._sum()
        if token := self._operator(_MEMBERSHIP):
            return _negated_by(token, self._operation(token._replace(text="in"), left, *self._list("the choices")))
        if token := self._operator(_IDENTITY):
            return _negated_by(token, self._is_none(left))
        links: list[Expression] = []
        while token := self._operator(_COMPARISON):
            if links:  # the middle of a chain is evaluated twice
                self._count(sum(isinstance(node, Operation) for node in nodes_in(left)), token.position)
            right = self._sum()
            links.append(self._operation(token, left, right))
            left = right
        return reduce(lambda a, b: Operation("and", (a, b), b.position), links) if links else left

    def _is_none(self, subject: Expression) -> Expression:
        if not self.match(_WORDS["None"]):
            raise self.expected("`None`")
        if not isinstance(subject, Name):
            raise self.error("only a name can be `None`", subject.position)
        return Read("is None", subject.name, None, subject.position, f"{subject.name} is None")

    def _sum(self) -> Expression:
        left = self._product()
        while token := self._operator(_ADDITION):
            left = self._operation(token, left, self._product())
        return left

    def _product(self) -> Expression:
        left = self._signed()
        while token := self._operator(_MULTIPLICATION):
            start, right = self.position, self._signed()
            if token.text != "*" and right == Literal(0):
                raise self.error("division by zero", start if self._is_size else token.position)
            if token.text == "/" and self._is_declared:
                token = token._replace(text="//")
            left = self._operation(token, left, right)
        return left

    def _signed(self) -> Expression:
        if self._is_size and self.sees("-"):
            raise self.error("a size cannot be negative; for any size, write a name")
        if not self._is_size and (token := self._operator(_ADDITION)):
            negative = self._operation(token, Literal(0, token.position), self._signed())
            return negative if token.text == "-" else negative.operands[1]
        start = self.position
        if self.sees("("):
            return self._bracketed("(", ")", self._expression)
        if digits := self.match(_DIGITS if self._is_size else UNSIGNED):
            return Literal(parse_number(digits, self.scalar, start) or 0, start)
        if quoted := self.match(_TEXT):
            return Literal(quoted[1:-1], start)
        return self._named()

    def _named(self) -> Expression:
        start = self.position
        name = self.match(IDENTIFIER)
        if name is None or (name in _RESERVED and not self._is_size):
            self.move_to(start)
            raise self._missing_operand()
        if name in _BOOLEANS and not self._is_size:
            return Literal(_BOOLEANS[name], start)
        if self.sees("("):
            return self._call(name, start)
        what = self._attribute() if self.accept(".") else "item" if self.sees("[") else None
        if not what:
            return Name(name, start)
        index = self._index() if what in ("item", "shape", "stride") else None
        return Read(what, name, index, start, self._text_since(start))

    def _attribute(self) -> str:
        start = self.position
        attribute = self.identifier("an attribute")
        if attribute not in _ATTRIBUTES:
            hint = suggest(attribute, _ATTRIBUTES) or f"; there are `{'`, `'.join(_ATTRIBUTES)}`"
            raise self.error(f"unknown attribute `{attribute}`{hint}", start)
        if self.sees("("):
            raise self.error(f"write `.{attribute}{'[...]' if attribute in ('shape', 'stride') else ''}`, with no call")
        return attribute

    def _index(self) -> Expression:
        is_size, self._is_size = self._is_size, False
        self._count(1, self.position)
        index = self._bracketed("[", "]", self._expression)
        self._is_size = is_size
        return index

    def _call(self, function: str, start: int) -> Expression:
        if function not in _FUNCTIONS:
            kind = "size" if self._is_size else "condition"
            raise self.error(f"a {kind} cannot call `{function}`; there are `{'`, `'.join(_FUNCTIONS)}`", start)
        arguments = self._list(f"the arguments of `{function}`")
        if function == "len":
            if len(arguments) != 1 or not isinstance(arguments[0], Name):
                raise self.error("`len` takes the name of a list", start)
            return Read("len", arguments[0].name, None, start, self._text_since(start))
        if len(arguments) < 2 or (function == "cdiv" and len(arguments) > 2):
            raise self.error(f"`{function}` takes two numbers{'' if function == 'cdiv' else ' or more'}", start)
        if function == "cdiv" and arguments[1] == Literal(0):
            raise self.error("division by zero", arguments[1].position)
        return reduce(lambda a, b: self._operation(_Token(function, start), a, b), arguments)

    def _list(self, what: str) -> list[Expression]:
        def items() -> list[Expression]:
            found = [self._expression()]
            while self._operator(_COMMA) and not self.sees(closing):
                found.append(self._expression())
            return found

        if not (self.sees("(") or self.sees("[")):
            raise self.expected(f"`(` around {what}")
        opening, closing = "()" if self.sees("(") else "[]"
        return self._bracketed(opening, closing, items)

    def _bracketed(self, opening: str, closing: str, contents: Callable[[], _T]) -> _T:
        if self._open_brackets == MAX_NESTING:
            raise self.error(f"the brackets nest deeper than the limit of {MAX_NESTING}")
        self._open_brackets += 1
        self.expect(opening, "for an index")
        inner = contents()
        self.expect(closing, "to close the bracket")
        self._open_brackets -= 1
        return inner

    def _operator(self, pattern: re.Pattern[str]) -> _Token | None:
        start = self.position
        text = self.match(pattern)
        if text is None:
            return None
        self._count(1, start)
        return _Token(text, start)

    def _count(self, operators: int, position: int) -> None:
        self._operators += operators
        if self._operators > MAX_OPERATIONS:
            raise self.error(f"more operators than the limit of {MAX_OPERATIONS}", position)

    def _operation(self, token: _Token, *operands: Expression) -> Operation:
        """Only a declaration may compare conditions. It has types, and so its `a or b` is never one of two numbers."""
        takes_truths = self._is_declared and token.text in ("==", "!=", "in")
        if not takes_truths and any(map(is_truth, operands)):
            raise self.error(f"`{token.text}` needs numbers, not conditions", token.position)
        return Operation(token.text, operands, token.position)

    def _text_since(self, start: int) -> str:
        return " ".join(self.text[start : self.position].split())

    def _missing_operand(self) -> InputError:
        self._refuse_misspelt_operator()
        if self.sees('"') or self.sees("'"):
            return self.error("the text has no closing quote, or has a backslash")
        return self.expected("a number or a name" if self._is_declared else "a number or the name of a scalar")

    def _refuse_misspelt_operator(self) -> None:
        for wrong, right in () if self._is_size else _MISSPELLINGS.items():
            if self.sees(wrong) and not self.sees("!=") and not self.sees("=="):
                raise self.error(f"write `{right}` instead of `{wrong}`")


def _negated_by(token: _Token, test: Expression) -> Expression:
    return Operation("not", (test,), token.position) if "not" in token.text else test
