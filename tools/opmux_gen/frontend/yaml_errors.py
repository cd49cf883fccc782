"""Names the cause of a YAML syntax error, which is often a character that looks like another."""

from __future__ import annotations

import re

import yaml

from ..model.diagnostics import InputError, Location, Source
from .limits import MAX_NESTING

CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e"
CURLY_QUOTE_MESSAGE = "this is a curly quote; use a straight one"
NESTING_MESSAGE = f"the nesting is deeper than the limit of {MAX_NESTING}"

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


def refuse_control_characters(source: Source) -> None:
    """The parser would too, but without a line."""
    if found := _UNPRINTABLE.search(source.text):
        message = f"the control character U+{ord(found[0]):04X} is not allowed in YAML"
        raise InputError(source.locate(found.start()), message)


def explain(error: yaml.MarkedYAMLError, source: Source) -> InputError:
    mark = error.problem_mark or error.context_mark
    at = Location(source, mark.line, mark.column) if mark else Location(source)
    if _TAB_INDENT.match(source.line(at.line)):
        return InputError(at, "the line is indented with a tab; YAML needs spaces")
    problem = error.problem or "invalid YAML"
    if "nesting depth" in problem:  # libyaml reads ahead, and may meet its own limit first
        return InputError(at, NESTING_MESSAGE)
    start = error.context_mark.line if error.context_mark else at.line
    if error.context:
        problem += f", {error.context} that starts on line {start + 1}"
    # The parser may notice only on the next line, or at the end of a quotation that nothing closes.
    for line in (start,) if "quoted" in problem else (at.line, max(at.line - 1, 0)):
        for pattern, message in _LOOKALIKES.items():
            if found := pattern.search(source.line(line)):
                return InputError(Location(source, line, found.start()), f"{message} (line {at.line + 1}: {problem})")
    return InputError(at, problem + next((hint for words, hint in _HINTS.items() if words in problem), ""))
