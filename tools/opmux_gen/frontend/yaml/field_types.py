"""The types that a field can have. Each pairs a reader with the JSON Schema of what that reader accepts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from ...model.diagnostics import Diagnostics, InputError, suggest
from .nodes import Mapping, Node, suggest_key

JsonSchema: TypeAlias = dict[str, Any]


class FieldType(NamedTuple):
    schema: JsonSchema
    read: Callable[[Node, str], Any] = lambda node, what: node
    """Its second argument names the value in errors. By default the node is left to a reader that has more context."""


class Field(NamedTuple):
    type: FieldType
    description: str
    is_required: bool = False


class Record:
    """A mapping with a fixed set of fields."""

    def __init__(self, name: str, fields: dict[str, Field]) -> None:
        self.name = name
        self.fields = fields
        self._required = [name for name, field in fields.items() if field.is_required]

    def read(self, mapping: Mapping, diagnostics: Diagnostics) -> dict[str, Any]:
        """The value of each field that is given and valid. One field's mistake hides no other's."""
        values = {}
        for name, node in mapping.values.items():
            if field := self.fields.get(name):
                with diagnostics:
                    if (value := field.type.read(node, f"`{name}`")) is not None:
                        values[name] = value
            else:
                hint = suggest_key(name, self.fields)
                diagnostics.error(mapping.keys[name].location, f"unknown field `{name}`{hint}")
        if missing := [name for name in self._required if name not in mapping.values]:
            diagnostics.error(mapping.location, f"{self.name} has no `{missing[0]}`")
        return values

    @property
    def schema(self) -> JsonSchema:
        own = {name: {"description": field.description, **field.type.schema} for name, field in self.fields.items()}
        kind = {"type": "object", "required": self._required} if self._required else {"type": ["object", "null"]}
        return {**kind, "properties": own, "additionalProperties": False}


# Schemas. A scalar is text to the readers, whatever YAML takes it for, so a schema for text also admits other types.

IDENTIFIER = "[A-Za-z_][A-Za-z0-9_]*"
ANY_TEXT: JsonSchema = {"type": ["string", "number", "boolean"]}
BOOLEAN: JsonSchema = {"type": "boolean"}
NULL: JsonSchema = {"type": "null"}


def either(*choices: JsonSchema) -> JsonSchema:
    return {"anyOf": list(choices)}


def matching(pattern: str) -> JsonSchema:
    return {"type": "string", "pattern": f"^(?:{pattern})$"}


def with_commas(pattern: str) -> JsonSchema:
    return matching(rf"[\s,]*(?:{pattern})(?:\s*,[\s,]*(?:{pattern}))*[\s,]*")


def in_any_case(words: Iterable[str]) -> JsonSchema:
    """JSON Schema's patterns have no flags."""
    spelt = ("".join(f"[{c.upper()}{c.lower()}]" if c.isalpha() else c for c in word) for word in words)
    return matching("|".join(spelt))


def array(item: JsonSchema, may_be_empty: bool = True) -> JsonSchema:
    if may_be_empty:
        return {"type": ["array", "null"], "items": item}
    return {"type": "array", "items": item, "minItems": 1}


def defined(name: str) -> JsonSchema:
    """A reference to one of the document's definitions. Draft 7 would ignore the siblings of a bare `$ref`."""
    return {"allOf": [{"$ref": f"#/definitions/{name}"}]}


# Types

FLAG = FieldType(defined("flag"), lambda node, what: node.as_bool(what))
TEXT = FieldType(ANY_TEXT, lambda node, what: node.as_scalar(what))
ANYTHING = FieldType({})


def text(schema: JsonSchema) -> FieldType:
    return FieldType(schema, TEXT.read)


def identifier(separator: str = "") -> FieldType:
    """With a separator such as `::`, several identifiers joined by it."""
    pattern = f"{IDENTIFIER}(?:{separator}{IDENTIFIER})*" if separator else IDENTIFIER
    schema = either(matching(pattern), BOOLEAN)
    return FieldType(schema, lambda node, what: node.as_scalar(what).as_identifier(what, separator))


def one_of(meanings: dict[str, object]) -> FieldType:
    def read(node: Node, what: str) -> object:
        word = node.as_scalar(what).text
        if word not in meanings:
            hint = suggest(word, meanings) or f"; use `{'` or `'.join(meanings)}`"
            raise InputError(node.location, f"unknown {what} value `{word}`{hint}")
        return meanings[word]

    return FieldType({"enum": list(meanings)}, read)


def words(item: JsonSchema = ANY_TEXT, may_be_empty: bool = True) -> FieldType:
    """A list, or one text with commas."""
    return FieldType(either(array(item, may_be_empty), item), lambda node, what: node.as_words(what))


def list_of(item: JsonSchema) -> FieldType:
    return FieldType(array(item), lambda node, what: node.as_list(what))


def mapping_of(
    value: JsonSchema, keys: JsonSchema | None = None, suggested: Sequence[tuple[str, JsonSchema]] = ()
) -> FieldType:
    """`suggested` are the keys that an editor completes, each with the schema of its value."""
    schema = {
        "type": ["object", "null"],
        "propertyNames": keys,
        "additionalProperties": value,
        "properties": dict(suggested),
    }
    return FieldType({name: part for name, part in schema.items() if part}, lambda node, what: node.as_mapping(what))


def optional(present: FieldType) -> FieldType:
    """An empty value is the same as leaving the field out."""
    return FieldType(
        either(present.schema, NULL), lambda node, what: None if node.is_null else present.read(node, what)
    )


def converted(source: FieldType, convert: Callable[[Any], object]) -> FieldType:
    return FieldType(source.schema, lambda node, what: convert(source.read(node, what)))
