"""Parses an argument's default, and checks it against the argument's type."""

from __future__ import annotations

import math
import re

from ...model import dtypes
from ...model.schema import Constant, Default
from ...model.types import KINDS, BaseType, ListType, OptionalType, Type
from ..limits import MAX_DEFAULT_VALUES
from ..yaml.reader import CURLY_QUOTES
from .cursor import Cursor, parse_number

_WORD = re.compile(r"[-+]?[\w.]+(?:(?<=[\d.][eE])[-+]\d+)?", re.ASCII)
_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", re.DOTALL)
_STRING_OR_SPACE = re.compile(rf"({_STRING.pattern})|\s+", re.DOTALL)
_NUL = re.compile(r"\\?\x00|\\.", re.DOTALL)
_ESCAPE = re.compile(r"\\([0-7]{3}|.)", re.DOTALL)
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}
_DEVICE = re.compile(r"cpu|meta|cuda(:[0-9]{1,4})?")

_BOOLEANS: dict[str, Constant] = {"True": True, "False": False, "true": True, "false": False}
_INFINITIES: dict[str, Constant] = {"inf": math.inf, "+inf": math.inf, "-inf": -math.inf}
_NAMED: dict[str, dict[str, Constant]] = {name: {value: value for value in kind.values} for name, kind in KINDS.items()}
_NAMED["DType"] |= dtypes.SPELLINGS
_NAMED |= {"Bool": _BOOLEANS | {"0": False, "1": True}, "Int": {"Mean": 1, "Sum": 2}}
_NAMED |= {"Float": _INFINITIES, "Scalar": _BOOLEANS | _INFINITIES}


def parse_default(cursor: Cursor, type_: Type, noun: str = "default") -> Default:
    """Also reads a literal in a formula, which an error calls by another `noun`."""
    start = cursor.position
    value = _value(cursor, type_, noun)
    # A list may run over several lines, and means the same as on one.
    text = _STRING_OR_SPACE.sub(lambda found: found[1] or " ", cursor.text[start : cursor.position].rstrip())
    return Default(value, _NUL.sub(_spell_nul, text) if "\0" in text else text)


def _spell_nul(found: re.Match[str]) -> str:
    """A NUL is written as an escape, since the schema is a C string at run time."""
    return "\\000" if found[0].endswith("\0") else found[0]


def _value(cursor: Cursor, type_: Type, noun: str) -> Constant:
    start = cursor.position
    if isinstance(type_, OptionalType):
        return None if cursor.accept("None") else _value(cursor, type_.element, noun)
    if isinstance(type_, ListType) and cursor.sees("["):
        return _list(cursor, type_, noun)
    if isinstance(type_, ListType) and type_.size:
        item = _value(cursor, type_.element, noun)
        _check_count(_count(item) * type_.size, cursor, start)
        return (item,) * type_.size
    value = _plain_value(cursor, type_) if isinstance(type_, BaseType) else None
    if value is None:
        cursor.move_to(start)
        text = cursor.match(_WORD) or cursor.match(_STRING) or ("[...]" if cursor.sees("[") else None)
        if text is None:
            raise cursor.expected("a default after `=`" if noun == "default" else f"a {noun}")
        hint = f"; write `{type_}?`" if text == "None" else ""
        raise cursor.error(f"the {noun} `{text[:60]}` does not fit `{type_}`{hint}", start)
    return value


def _list(cursor: Cursor, type_: ListType, noun: str) -> Constant:
    start = cursor.position
    cursor.accept("[")
    items: list[Constant] = []
    count = 0
    while not cursor.accept("]"):
        if items:
            cursor.expect(",", "or `]` in the list")
        items.append(_value(cursor, type_.element, noun))
        count += _count(items[-1])
        _check_count(count, cursor, start)
    # PyTorch writes `int[1]` for a list of any length that may also be given as one number.
    if items and type_.size not in (None, 1, len(items)):
        raise cursor.error(f"the {noun} has {len(items)} values for `{type_}`", start)
    return tuple(items)


def _count(value: Constant) -> int:
    return sum(map(_count, value)) if value and isinstance(value, tuple) else 1


def _check_count(count: int, cursor: Cursor, start: int) -> None:
    if count > MAX_DEFAULT_VALUES:
        raise cursor.error(f"the default has more values than the limit of {MAX_DEFAULT_VALUES:,}", start)


def _plain_value(cursor: Cursor, type_: BaseType) -> Constant:
    """None if what follows is no value of the type."""
    kind = type_.kind
    if cursor.sees('"') or cursor.sees("'"):
        text = _string(cursor)
        return text if kind == "String" or (kind == "Device" and _DEVICE.fullmatch(text)) else None
    start = cursor.position
    word = cursor.match(_WORD) or ""
    # PyTorch is given the schema's text too, and knows no `1_000`.
    if kind in ("Int", "SymInt", "Scalar", "Float") and "_" not in word:
        number = parse_number(word, cursor.scalar, start)
        if number is not None and kind == "Float":
            return float(number)
        if number is not None and (kind == "Scalar" or isinstance(number, int)):
            return number
    return _NAMED.get(kind, {}).get(word)


def _string(cursor: Cursor) -> str:
    quoted = cursor.match(_STRING)
    if quoted is None:
        is_curly = any(quote in cursor.text[cursor.position :] for quote in CURLY_QUOTES)
        hint = "; a curly quote does not close it" if is_curly else cursor.comment_hint()
        raise cursor.error(f"unterminated string{hint}")
    return _ESCAPE.sub(lambda m: chr(int(m[1], 8)) if len(m[1]) == 3 else ESCAPES.get(m[1], m[1]), quoted[1:-1])
