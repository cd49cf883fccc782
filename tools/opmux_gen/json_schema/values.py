"""JSON Schema for the kinds of value that frontend/nodes.py reads."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

Schema: TypeAlias = dict[str, Any]

NAME = "[A-Za-z_][A-Za-z0-9_]*"
NULL: Schema = {"type": "null"}
TEXT: Schema = {"type": ["string", "number", "boolean"]}
"""A scalar is text to the parser, whatever YAML takes it for."""


def either(*choices: Schema) -> Schema:
    return {"anyOf": list(choices)}


def optional(schema: Schema) -> Schema:
    return either(schema, NULL)


def matching(pattern: str) -> Schema:
    return {"type": "string", "pattern": f"^(?:{pattern})$"}


def any_case(words: Iterable[str]) -> str:
    """A pattern. JSON Schema's have no flags."""
    return "|".join("".join(f"[{c.upper()}{c.lower()}]" if c.isalpha() else c for c in word) for word in words)


def choice(words: Sequence[str]) -> Schema:
    """In any case. The `enum` is for completion."""
    return either({"enum": list(words)}, matching(any_case(words)))


def with_commas(pattern: str) -> Schema:
    return matching(rf"[\s,]*(?:{pattern})(?:\s*,[\s,]*(?:{pattern}))*[\s,]*")


def list_of(item: Schema, may_be_empty: bool = True) -> Schema:
    """An empty value counts as an empty list."""
    if may_be_empty:
        return {"type": ["array", "null"], "items": item}
    return {"type": "array", "items": item, "minItems": 1}


def words(item: Schema, may_be_empty: bool = True) -> Schema:
    """A list, or one text with commas."""
    return either(list_of(item, may_be_empty), item)


def mapping_of(value: Schema, keys: Schema | None = None) -> Schema:
    return {"type": ["object", "null"], **({"propertyNames": keys} if keys else {}), "additionalProperties": value}


def record(required: Sequence[str] = (), /, **fields: tuple[str, Schema]) -> Schema:
    """Each field has a description and a schema."""
    properties = {name: {"description": description, **schema} for name, (description, schema) in fields.items()}
    kind: Schema = {"type": "object", "required": list(required)} if required else {"type": ["object", "null"]}
    return {**kind, "properties": properties, "additionalProperties": False}


def defined(name: str) -> Schema:
    """In `allOf`, since draft 7 ignores the siblings of a `$ref`."""
    return {"allOf": [{"$ref": f"#/definitions/{name}"}]}


def identifier(separator: str = "") -> Schema:
    """YAML takes `on` and `no` for booleans, and they are identifiers too."""
    return either(matching(f"{NAME}(?:{separator}{NAME})*" if separator else NAME), {"type": "boolean"})


FLAG = either({"type": "boolean"}, matching(any_case(("true", "false", "yes", "no", "on", "off"))))
