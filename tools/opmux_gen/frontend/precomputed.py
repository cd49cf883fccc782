"""Parses `precomputed`: lines of `argument -> type name, ...`, or of fields that replace no argument."""

from __future__ import annotations

import re

from ..model.diagnostics import InputError, suggest
from ..model.operator import Field, Precomputed
from ..model.schema import Schema
from ..model.types import BaseType, ListType, Type
from .cursor import Cursor
from .limits import MAX_ARGUMENTS
from .nodes import Node, Scalar
from .type_parser import parse_type

_DIM_VECTOR = re.compile(r"DimVector\b")


def parse_precomputed(node: Node, schema: Schema) -> Precomputed | None:
    replacements: dict[str, tuple[Field, ...]] = {}
    additions: list[Field] = []
    for line in [node] if isinstance(node, Scalar) and not node.is_null else node.as_list("`precomputed`"):
        cursor = Cursor(line.as_scalar("a line of `precomputed`"))
        if "->" in cursor.text:
            replaced = _replaced_argument(cursor, [a.name for a in schema.inputs if a.name not in replacements])
            replacements[replaced] = _fields(cursor)
        else:
            additions += _fields(cursor)
    precomputed = Precomputed(tuple(replacements.items()), tuple(additions))
    if len(precomputed.fields) > MAX_ARGUMENTS:
        raise InputError(node.location, f"more precomputed fields than the limit of {MAX_ARGUMENTS}")
    names = [a.name for a in schema.arguments if a.name not in replacements] + [f.name for f in precomputed.fields]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise InputError(node.location, f"the kernel would receive `{repeated}` twice")
    return precomputed if precomputed.fields else None


def _replaced_argument(cursor: Cursor, available: list[str]) -> str:
    start = cursor.position
    name = cursor.identifier("the name of an argument")
    if name not in available:
        raise cursor.error(f"`{name}` is not an input that can be replaced{suggest(name, available)}", start)
    cursor.expect("->", "after the argument")
    return name


def _fields(cursor: Cursor) -> tuple[Field, ...]:
    fields: list[Field] = []
    while not fields or not cursor.at_end:
        if fields:
            cursor.expect(",", "between fields")
        fields.append(Field(type=_field_type(cursor), name=cursor.identifier("the field's name")))
    return tuple(fields)


def _field_type(cursor: Cursor) -> Type:
    if cursor.match(_DIM_VECTOR):
        return ListType(BaseType("int"))
    start = cursor.position
    marked = parse_type(cursor)
    type_ = marked.type
    is_integer_list = isinstance(type_, ListType) and type_.element in (BaseType("int"), BaseType("SymInt"))
    if marked.is_tensor or not (isinstance(type_, BaseType) or is_integer_list):
        raise cursor.error(f"`{type_}` cannot be precomputed; use a plain type or `DimVector`", start)
    return type_
