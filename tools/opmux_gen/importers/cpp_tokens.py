"""Scans enough of C++ to find calls and their string arguments. Macros are not expanded."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..frontend.limits import MAX_NESTING
from ..frontend.syntax.defaults import ESCAPES
from ..model.diagnostics import InputError, Location, Source

# What is not closed runs to the end of its line or of the file, so that nothing is scanned twice.
_TOKEN = re.compile(
    r"""
      (?P<comment>   //(?:[^\\\n]+|\\\n?)* | /\*.*?(?:\*/|\Z) )
    | (?P<directive> ^[ \t]*\#(?:[^\\/"\n]+ | \\\n | /\*.*?(?:\*/|\Z) | "(?:\\.|[^"\\\n]+)*"? | //[^\n]* | [^\n])* )
    | (?:u8)?R"(?P<delimiter>[^\s()\\]{0,16})\((?P<raw>.*?)(?:\)(?P=delimiter)"|\Z)
    | (?:u8)?"(?P<string>(?:\\.|[^"\\\n]+)*)"?
    | (?P<word>      [A-Za-z_]\w* )
    | (?P<other>     \d[\w.']* | '(?:\\.|[^'\\\n]){1,12}' | :: | -> | [^\s\\] )
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE | re.ASCII,
)
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(.))", re.DOTALL)
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")
_CONDITIONAL = re.compile(r"\s*#\s*(if|el|endif)")
_NEVER = re.compile(r"\s*#\s*if\s*0\s*(?:$|/)")
_ON_ROCM = re.compile(r"\s*#\s*if(ndef|\s*!)?(?:def|\s*defined)?[\s(]*(?:USE_ROCM|__HIP_PLATFORM_AMD__)[\s)]*(?:$|/)")


class Branch(NamedTuple):
    """One branch of a preprocessor conditional."""

    opening: str
    """The start of the `#if` line."""
    line: int
    is_else: bool = False

    @property
    def is_disabled(self) -> bool:
        return not self.is_else and bool(_NEVER.match(self.opening))

    @property
    def is_for_rocm(self) -> bool:
        test = _ON_ROCM.match(self.opening)
        return bool(test and bool(test[1]) == self.is_else)


class Token(NamedTuple):
    kind: str
    """`word`, `string`, `directive` or `other`."""
    text: str
    """For a string, its value."""
    location: Location
    branches: tuple[Branch, ...] = ()

    def is_(self, text: str) -> bool:
        return self.text == text and self.kind != "string"


def tokenize(source: Source) -> list[Token]:
    """Leaves out comments and what `#if 0` disables. All other branches are read."""
    tokens = []
    branches: tuple[Branch, ...] = ()
    for token in _all_tokens(source):
        conditional = _CONDITIONAL.match(token.text) if token.kind == "directive" else None
        if not conditional:
            tokens += [] if any(branch.is_disabled for branch in branches) else [token._replace(branches=branches)]
        elif conditional[1] == "if":
            if len(branches) == MAX_NESTING:
                raise InputError(token.location, f"the conditionals nest deeper than the limit of {MAX_NESTING}")
            branches += (Branch(" ".join(token.text.split())[:200], token.location.line),)
        elif conditional[1] == "el" and branches:
            branches = (*branches[:-1], branches[-1]._replace(line=token.location.line, is_else=True))
        else:
            branches = branches[:-1]
    return tokens


def _all_tokens(source: Source) -> Iterator[Token]:
    for found in _TOKEN.finditer(source.text):
        kind = found.lastgroup or ""
        at = source.locate(found.start(kind))
        if kind == "string":
            yield Token(kind, _ESCAPE.sub(_unescape, found[kind].encode()).decode(errors="replace"), at)
        elif kind != "comment":
            yield Token("string" if kind == "raw" else kind, found[kind], at)


def _unescape(escape: re.Match[bytes]) -> bytes:
    """Octal and hexadecimal escapes stand for bytes, and several may make one character."""
    octal, hexadecimal, universal, other = escape.groups()
    if universal:
        return escape[0].decode("unicode_escape", "replace").encode(errors="replace")
    if other:
        letter = other.decode("latin-1")
        return b"" if letter == "\n" else ESCAPES.get(letter, letter).encode("latin-1")
    return bytes([int(octal, 8) % 256 if octal else int(hexadecimal, 16)])


def bracket_ends(tokens: list[Token]) -> dict[int, int]:
    """For the position of each opening bracket, the position after its partner."""
    ends: dict[int, int] = {}
    unclosed: list[int] = []
    for position, token in enumerate(tokens):
        if token.kind == "other" and token.text in _OPENING:
            unclosed.append(position)
        elif token.kind == "other" and token.text in _CLOSING and unclosed:
            ends[unclosed.pop()] = position + 1
    return ends | dict.fromkeys(unclosed, len(tokens))


def split_brackets(tokens: list[Token], opening: int) -> tuple[list[list[Token]], int]:
    """The items between the bracket at `opening` and its partner, and the position after the partner."""
    items: list[list[Token]] = [[]]
    depth = 0
    for position in range(opening, len(tokens)):
        token = tokens[position]
        if token.kind == "other":
            depth += (token.text in _OPENING) - (token.text in _CLOSING)
        if depth <= 0:
            return items, position + 1
        if depth == 1 and token.is_(","):
            items.append([])
        elif position > opening:
            items[-1].append(token)
    return items, len(tokens)
