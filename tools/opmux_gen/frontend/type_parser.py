"""Parses a type of a schema, with its alias marks.

type = base {"?" | "[" [size] "]" | "!" | "(" set {"|" set} ["!"] ["->" set {"|" set}] ")"}
"""

from __future__ import annotations

import re

from ..model.diagnostics import suggest
from ..model.schema import MarkedType
from ..model.types import KINDS, TENSOR, BaseType, ListType, OptionalType, Type
from .cursor import Cursor
from .limits import MAX_LIST_SIZE, MAX_TYPE_SUFFIXES

_SIZE = re.compile(r"\d{1,9}", re.ASCII)
_ALIAS_SET = re.compile(r"\w+|\*", re.ASCII)
_CPP_SPELLINGS = {"double": "float", "int64_t": "int", "int32_t": "int", "long": "int", "size_t": "int"}
_CPP_SPELLINGS |= {"string": "str", "string_view": "str", "void": "()"}


def parse_type(cursor: Cursor) -> MarkedType:
    type_: Type = _base_type(cursor)
    text = str(type_)
    alias_sets: tuple[str, ...] = ()
    for _ in range(MAX_TYPE_SUFFIXES + 1):
        if not isinstance(type_, OptionalType) and cursor.accept("?"):
            type_, text = OptionalType(type_), text + "?"
        elif cursor.accept("["):
            type_ = ListType(type_, _list_size(cursor))
            text += f"[{type_.size or ''}]"
        elif cursor.accept("!"):
            text += "!"
        elif cursor.accept("("):
            names, mark = _alias_mark(cursor)
            alias_sets, text = alias_sets + names, text + mark
        else:
            return MarkedType(type_, text, alias_sets, "!" in text, type_.leaf == TENSOR)
    raise cursor.error(f"the type is nested deeper than the limit of {MAX_TYPE_SUFFIXES}")


def _base_type(cursor: Cursor) -> BaseType:
    start = cursor.position
    if cursor.sees("("):
        raise cursor.error("tuples are supported only as the outermost list of results")
    if cursor.sees("..."):
        raise cursor.error("a variable number of arguments is not supported")
    name = cursor.identifier("a type")
    if name in KINDS:
        return BaseType(name)
    if name == "__torch__":
        raise cursor.error("custom classes are not supported", start)
    if name in _CPP_SPELLINGS:
        raise cursor.error(f"`{name}` is a C++ type; in a schema, write `{_CPP_SPELLINGS[name]}`", start)
    if name == "const" or cursor.sees("::"):
        raise cursor.error("this is C++; a schema has types such as `Tensor`, `int[]` and `float?`", start)
    raise cursor.error(f"unknown type `{name}`{suggest(name, KINDS)}", start)


def _list_size(cursor: Cursor) -> int | None:
    start = cursor.position
    digits = cursor.match(_SIZE)
    if digits and not 0 < int(digits) <= MAX_LIST_SIZE:
        raise cursor.error(f"a list's size must be from 1 to the limit of {MAX_LIST_SIZE:,}", start)
    cursor.expect("]", "in the list type")
    return int(digits) if digits else None


def _alias_mark(cursor: Cursor) -> tuple[tuple[str, ...], str]:
    names = _alias_sets(cursor)
    mark = "|".join(names) + ("!" if cursor.accept("!") else "")
    if cursor.accept("->"):
        mark += " -> " + "|".join(_alias_sets(cursor))
    cursor.expect(")", "after the alias mark")
    return names, f"({mark})"


def _alias_sets(cursor: Cursor) -> tuple[str, ...]:
    names: list[str] = []
    while not names or cursor.accept("|"):
        name = cursor.match(_ALIAS_SET)
        if name is None:
            raise cursor.expected("the name of an alias set")
        names.append(name)
    return tuple(names)
