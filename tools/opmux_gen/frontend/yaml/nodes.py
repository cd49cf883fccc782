"""YAML nodes that know where they are. Scalars stay text until a field says what type it wants."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ...model.diagnostics import InputError, Location, suggest

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_WORD = re.compile(r"[^,\s](?:[^,]*[^,\s])?")


class Node:
    """`what`, in each accessor, names the value in the error that a node of another kind raises."""

    __slots__ = ("location",)

    def __init__(self, location: Location) -> None:
        self.location = location

    @property
    def is_null(self) -> bool:
        return False

    def describe(self) -> str:
        raise NotImplementedError

    def mismatch(self, what: str, expected: str) -> InputError:
        return InputError(self.location, f"{what} must be {expected}, not {self.describe()}")

    def as_scalar(self, what: str) -> Scalar:
        raise self.mismatch(what, "text")

    def as_bool(self, what: str) -> bool:
        raise self.mismatch(what, "true or false")

    def as_list(self, what: str) -> list[Node]:
        """An empty value counts as an empty list."""
        if self.is_null:
            return []
        raise self.mismatch(what, "a list")

    def as_mapping(self, what: str) -> Mapping:
        """An empty value counts as an empty mapping."""
        if self.is_null:
            return Mapping(self.location)
        raise self.mismatch(what, "a mapping")

    def as_words(self, what: str) -> list[Scalar]:
        """A list of texts, or one text with commas."""
        return [word for item in self.as_list(what) for word in item.as_scalar(f"an item of {what}").as_words(what)]


class Scalar(Node):
    __slots__ = ("is_plain", "text")

    def __init__(self, location: Location, text: str, is_plain: bool) -> None:
        self.location = location
        self.text = text
        self.is_plain = is_plain

    @property
    def is_null(self) -> bool:
        return self.is_plain and self.text in _NULLS

    @property
    def is_bool(self) -> bool:
        return self.text.lower() in _BOOLEANS

    def describe(self) -> str:
        return "empty" if self.is_null else f"`{self.text[:60]}`"

    def as_scalar(self, what: str) -> Scalar:
        if self.is_null:
            raise self.mismatch(what, "text")
        return self

    def as_bool(self, what: str) -> bool:
        value = _BOOLEANS.get(self.text.lower())
        return super().as_bool(what) if value is None else value

    def as_words(self, what: str) -> list[Scalar]:
        if self.is_null:
            return []
        return self.split(_WORD) if "," in self.text else [self]

    def split(self, pattern: re.Pattern[str]) -> list[Scalar]:
        """The parts of the text that match the pattern, each with its own location."""
        words = list(pattern.finditer(self.text))
        places = self._locate_each(word.start() for word in words)
        return [Scalar(place, word[0], is_plain=False) for word, place in zip(words, places, strict=True)]

    def as_identifier(self, what: str, separator: str | None = None) -> str:
        """With a separator such as `::`, several identifiers joined by it."""
        parts = self.text.split(separator) if separator else [self.text]
        if not (self.text.isascii() and all(map(str.isidentifier, parts))):
            raise self.mismatch(what, "an identifier")
        return self.text

    def locate(self, offset: int) -> Location:
        """Where a character of the text is in the file, through any quoting, folding and indentation."""
        return next(self._locate_each([offset]))

    def _locate_each(self, ascending_offsets: Iterable[int]) -> Iterator[Location]:
        source, line, column = self.location
        if source.line(line).startswith(self.text, column):
            yield from (Location(source, line, column + offset) for offset in ascending_offsets)
            return
        found: Location | None = Location(source, line, column - 1)
        passed, end = 0, len(self.text.rstrip())
        for offset in ascending_offsets:
            found = found and _follow(found, self.text[passed : offset + 1])
            passed = offset + 1
            yield found._replace(column=found.column + (offset >= end)) if found else self.location


def suggest_key(key: str, known: Iterable[str]) -> str:
    """YAML reads `{a:b}` as one key with no value."""
    return "; YAML needs a space after `:`" if ":" in key else suggest(key, known)


def _follow(start: Location, text: str) -> Location | None:
    """Finds `text` after `start`, and gives the place of its last character. None if the file has an escape in it."""
    source, line, column = start
    for character in "".join(text.split()):
        last_line = line + 2
        column = source.line(line).find(character, column + 1)
        while column < 0 and line < last_line:
            line += 1
            column = source.line(line).find(character)
        if column < 0:
            return None
    return Location(source, line, column)


class Sequence(Node):
    __slots__ = ("items",)

    def __init__(self, location: Location, items: list[Node]) -> None:
        self.location = location
        self.items = items

    def describe(self) -> str:
        return "a list"

    def as_list(self, what: str) -> list[Node]:
        return self.items


class Mapping(Node):
    __slots__ = ("keys", "values")

    def __init__(self, location: Location) -> None:
        self.location = location
        self.keys: dict[str, Scalar] = {}
        self.values: dict[str, Node] = {}

    def describe(self) -> str:
        return "a mapping"

    def as_mapping(self, what: str) -> Mapping:
        return self

    def pairs(self) -> list[tuple[Scalar, Node]]:
        return list(zip(self.keys.values(), self.values.values(), strict=True))
