"""Parses a declared shape, such as `[..., H, 2*D]`."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..model.declaration import Arithmetic, Shape, Size
from ..model.diagnostics import InputError, Location
from .cursor import IDENTIFIER, ExpressionCursor
from .limits import MAX_RANK
from .nodes import Node, Scalar, Sequence
from .numbers import parse_number

ELLIPSIS = "..."

_DIGITS = re.compile(r"\d+", re.ASCII)
_ADDITION = re.compile(r"[-+]")
_MULTIPLICATION = re.compile(r"//?|%|\*(?!\*)")


class Mention(NamedTuple):
    """A name, or `...`, where it was written."""

    name: str
    location: Location
    is_dtype: bool = False


def parse_shape(node: Node, mentions: list[Mention]) -> Shape:
    """Adds the names that it meets to `mentions`."""
    if not isinstance(node, Sequence):
        raise node.mismatch("`shape`", "a list, such as [..., M, 2*N]")
    if len(node.items) > MAX_RANK:
        raise InputError(node.location, f"the shape has more sizes than the limit of {MAX_RANK}")
    entries = [item.as_scalar("a size") for item in node.items]
    sizes: list[Size] = []
    ellipsis = None
    for entry in entries:
        if entry.text != ELLIPSIS:
            sizes.append(_SizeParser(entry, mentions).size())
        elif ellipsis is None:
            ellipsis = len(sizes)
            mentions.append(Mention(ELLIPSIS, entry.location))
        else:
            raise InputError(entry.location, "a shape has `...` at most once")
    return Shape(tuple(sizes), ellipsis, f"[{', '.join(' '.join(entry.text.split()) for entry in entries)}]")


class _SizeParser:
    def __init__(self, scalar: Scalar, mentions: list[Mention]) -> None:
        self._cursor = ExpressionCursor(scalar)
        self._mentions = mentions

    def size(self) -> Size:
        size = self._sum()
        if not self._cursor.at_end:
            raise self._cursor.expected("one of `+ - * / %`")
        return size

    def _sum(self) -> Size:
        left = self._product()
        while sign := self._cursor.sign(_ADDITION):
            left = Arithmetic(sign.text, left, self._product())
        return left

    def _product(self) -> Size:
        left = self._atom()
        while sign := self._cursor.sign(_MULTIPLICATION):
            start = self._cursor.position
            left = Arithmetic(sign.text[0], left, self._atom())
            if sign.text != "*" and left.right == 0:
                raise self._cursor.error("division by zero", start)
        return left

    def _atom(self) -> Size:
        cursor, start = self._cursor, self._cursor.position
        if cursor.sees("("):
            return cursor.bracketed(self._sum)
        if digits := cursor.match(_DIGITS):
            return int(parse_number(digits, cursor.scalar, start) or 0)
        if name := cursor.match(IDENTIFIER):
            self._mentions.append(Mention(name, cursor.scalar.locate(start)))
            return name
        if cursor.sees("-"):
            raise cursor.error("a size cannot be negative; for any size, write a name")
        raise cursor.expected("a number or a name")
