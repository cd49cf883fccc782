"""Reads a YAML file into nodes, and explains its syntax errors.

The reader works on the parser's events. Loading to Python objects would turn `no` into False, drop repeated keys and
lose the positions, and composing to PyYAML's nodes recurses without limit.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, ScalarEvent, SequenceEndEvent, SequenceStartEvent

from ...model.diagnostics import Diagnostics, InputError, Location, Source
from ..limits import (
    CHARACTERS_PER_VALUE,
    MAX_NESTING,
    MAX_SEPARATORS,
    MAX_TEXT_LENGTH,
    MAX_VALUES,
    MAX_YAML_BYTES,
    YAML_SEPARATORS,
)
from .nodes import Mapping, Node, Scalar, Sequence

CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e"
CURLY_QUOTE_MESSAGE = "this is a curly quote; use a straight one"
_NESTING_MESSAGE = f"the nesting is deeper than the limit of {MAX_NESTING}"

_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_TAB_INDENT = re.compile(r"[- ]*\t")
_LOOKALIKES = {
    re.compile("\u00a0"): "this is a non-breaking space; YAML needs a plain one",
    re.compile(rf"(?<!\w)[{CURLY_QUOTES}]|[{CURLY_QUOTES}](?!\w)"): CURLY_QUOTE_MESSAGE,
}
_HINTS = {
    "mapping values": "; a value that contains `: ` must be quoted",
    "cannot start any token": "; a value that starts with this character must be quoted",
    "a block collection": "; check the indentation",
    "a block mapping": "; check the indentation",
}

_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STANDARD_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")}
SURROGATE = re.compile("[\ud800-\udfff]")
BAD_ESCAPE = "an escape stands for no Unicode character"
_TAG_MESSAGE = "YAML reads `!` as a tag; quote the text, or in a condition write `not` instead of `!`"
_PROSE_FIELD = "doc"


def read_source(path: str, max_bytes: int, errors: str = "strict") -> Source:
    """Takes UTF-8, UTF-16 and UTF-32, and any line ends. `errors` is as for `bytes.decode`."""
    start = Location(Source(path, ""))
    try:
        with open(path, "rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(start, f"cannot read the file: {error.strerror}") from None
    if len(data) > max_bytes:
        raise InputError(start, f"the file is larger than the limit of {max_bytes >> 20} MiB")
    encoding = json.detect_encoding(data)  # YAML 1.2 has JSON's rule
    try:
        return Source(path, _with_newlines(data.decode(encoding, errors)))
    except UnicodeDecodeError as error:
        source = Source(path, _with_newlines(data.decode(encoding, "replace")))
        at = source.locate(source.text.index("\ufffd"))
        raise InputError(at, f"the file is not valid {error.encoding.upper()}; save it as UTF-8") from None


def file_name(path: str) -> str:
    """The name by which generated code refers to a file. It depends neither on the folder nor on the locale."""
    return os.fsencode(os.path.basename(path)).decode(errors="replace")


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_yaml(path: str, diagnostics: Diagnostics) -> Node:
    """An empty file gives a null scalar. Raises InputError if the file is not YAML."""
    return parse_yaml(read_source(path, MAX_YAML_BYTES), diagnostics)


def check_separators(source: Source, separators: str = YAML_SEPARATORS, what: str = "lines, commas and colons") -> None:
    if sum(map(source.text.count, separators)) > MAX_SEPARATORS:
        message = f"the file has more {what} than the limit of {MAX_SEPARATORS:,}"
        raise InputError(Location(Source(source.path, "")), message)


def parse_yaml(source: Source, diagnostics: Diagnostics) -> Node:
    check_separators(source)
    if found := _UNPRINTABLE.search(source.text):  # the parser would refuse it too, but without a line
        message = f"the control character U+{ord(found[0]):04X} is not allowed in YAML"
        raise InputError(source.locate(found.start()), message)
    loader = _Loader(source.text)
    try:
        return _Composer(loader.get_event, source, diagnostics).document()
    except yaml.MarkedYAMLError as error:
        raise _explain(error, source) from None
    except (ValueError, OverflowError):  # from chr(), in PyYAML without libyaml
        raise InputError(Location(source, loader.line, loader.column), BAD_ESCAPE) from None


class _Composer:
    def __init__(self, next_event: Callable[[], Any], source: Source, diagnostics: Diagnostics) -> None:
        self._source = source
        self._diagnostics = diagnostics
        self._next_event = next_event
        self._values = 0
        self._anchors: dict[str, tuple[Node, int]] = {}
        """Each anchor's node, and the number of values in it."""

    def document(self) -> Node:
        root: Node = Scalar(Location(self._source), "", is_plain=True)
        while not isinstance(event := self._next_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and not (node := self._node(event, 0)).is_null:
                if not root.is_null:
                    raise InputError(node.location, "a second YAML document starts here; a file holds one")
                root = node
        return root

    def _node(self, event: Any, depth: int, is_prose: bool = False) -> Node:
        mark, kind, values_before = event.start_mark, type(event), self._values
        at = tuple.__new__(Location, (self._source, mark.line, mark.column))  # twice as fast as Location(...)
        if kind is AliasEvent:
            return self._alias(event.anchor, at)
        if event.tag and event.tag not in _STANDARD_TAGS:
            raise InputError(at, _TAG_MESSAGE)
        node: Node
        if kind is ScalarEvent:
            node = self._scalar(event, at, is_prose)
        elif depth >= MAX_NESTING:
            raise InputError(at, _NESTING_MESSAGE)
        else:
            node = self._sequence(at, depth + 1) if kind is SequenceStartEvent else self._mapping(at, depth + 1)
        self._values += 1
        if self._values > MAX_VALUES:
            raise _too_many_values(at)
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - values_before
        return node

    def _alias(self, name: str, at: Location) -> Node:
        if name not in self._anchors:
            raise InputError(at, f"the alias `*{name}` follows no complete anchor of that name")
        node, values = self._anchors[name]
        self._values += values
        if self._values > MAX_VALUES:
            raise _too_many_values(at)
        return node

    def _scalar(self, event: Any, at: Location, is_prose: bool) -> Scalar:
        text: str = event.value
        if len(text) >= CHARACTERS_PER_VALUE:
            if len(text) > MAX_TEXT_LENGTH:
                raise InputError(at, f"the text is longer than the limit of {MAX_TEXT_LENGTH:,} characters")
            self._values += len(text) // CHARACTERS_PER_VALUE
        if not (text.isascii() or is_prose or event.style) and text[0] in CURLY_QUOTES:
            self._diagnostics.error(at, CURLY_QUOTE_MESSAGE)
            text = text.strip(CURLY_QUOTES)
        elif event.style == '"' and SURROGATE.search(text):  # only libyaml refuses these itself
            raise InputError(at, BAD_ESCAPE)
        elif event.style in ("|", ">"):
            text = text.rstrip("\n")  # the line end that closes a block is no part of the name that it holds
        return Scalar(at, text, not (event.tag.endswith("str") if event.tag else event.style))

    def _sequence(self, at: Location, depth: int) -> Sequence:
        items = []
        while type(event := self._next_event()) is not SequenceEndEvent:
            items.append(self._node(event, depth))
        return Sequence(at, items)

    def _mapping(self, at: Location, depth: int) -> Mapping:
        mapping = Mapping(at)
        keys, values = mapping.keys, mapping.values
        merged: list[Node] = []
        while type(event := self._next_event()) is not MappingEndEvent:
            key = self._node(event, depth)
            if not isinstance(key, Scalar):
                raise key.mismatch("a key", "text")
            name = key.text
            value = self._node(self._next_event(), depth, name == _PROSE_FIELD)
            if name == "<<" and key.is_plain:
                merged += value.items if isinstance(value, Sequence) else [value]
            elif name in keys:
                message = f"the key `{name}` is repeated; it first stands on line {keys[name].location.line + 1}"
                self._diagnostics.error(key.location, message)
            else:
                keys[name], values[name] = key, value
        return _merge(merged, mapping) if merged else mapping


def _merge(merged: list[Node], own: Mapping) -> Mapping:
    """Merged keys stand first. A mapping's own values win, and then those that are merged earlier."""
    result = Mapping(own.location)
    others = [node.as_mapping("the value of `<<`") for node in merged]
    for mapping in (*others, *reversed(others), own):
        result.keys |= mapping.keys
        result.values |= mapping.values
    return result


def _too_many_values(at: Location) -> InputError:
    return InputError(at, f"with aliases expanded, the file has more values than the limit of {MAX_VALUES:,}")


def _explain(error: yaml.MarkedYAMLError, source: Source) -> InputError:
    """Names the cause of a syntax error, which is often a character that looks like another."""
    mark = error.problem_mark or error.context_mark
    at = Location(source, mark.line, mark.column) if mark else Location(source)
    if _TAB_INDENT.match(source.line(at.line)):
        return InputError(at, "the line is indented with a tab; YAML needs spaces")
    problem = error.problem or "invalid YAML"
    if "nesting depth" in problem:  # libyaml reads ahead, and may meet its own limit first
        return InputError(at, _NESTING_MESSAGE)
    start = error.context_mark.line if error.context_mark else at.line
    if error.context:
        problem += f", {error.context} that starts on line {start + 1}"
    # The parser may notice only on the next line, or at the end of a quotation that nothing closes.
    for line in (start,) if "quoted" in problem else (at.line, max(at.line - 1, 0)):
        for pattern, message in _LOOKALIKES.items():
            if found := pattern.search(source.line(line)):
                return InputError(Location(source, line, found.start()), f"{message} (line {at.line + 1}: {problem})")
    return InputError(at, problem + next((hint for words, hint in _HINTS.items() if words in problem), ""))
