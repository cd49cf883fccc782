"""Scans enough of C++ to find calls, names and string literals. Macros are not expanded."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from ..frontend.limits import MAX_CPP_BRACKETS, MAX_NESTING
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

Name: TypeAlias = tuple[str, ...]
"""The parts of a qualified name. The first is empty if the name starts with `::`."""


class Branch(NamedTuple):
    """One branch of a preprocessor conditional."""

    opening: str
    """The start of the `#if` line."""
    line: int
    depth: int
    """How many brackets were open at the `#if`."""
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

    @property
    def is_for_rocm(self) -> bool:
        return any(branch.is_for_rocm for branch in self.branches)

    def excludes(self, other: Token) -> bool:
        """Whether the two stand on opposite sides of one condition, so that no build has both."""
        sides = {(branch.opening, not branch.is_else) for branch in self.branches}
        return any((branch.opening, branch.is_else) in sides for branch in other.branches)


class Code(NamedTuple):
    path: str
    tokens: list[Token]
    ends: dict[int, int]
    """For the position of each opening bracket, the position after its partner."""


def tokenize(source: Source) -> Code:
    """Leaves out comments and what `#if 0` disables. All other branches are read."""
    tokens: list[Token] = []
    brackets = _Brackets()
    branches: tuple[Branch, ...] = ()
    is_disabled = False
    for token in _all_tokens(source):
        if token.kind == "directive" and (conditional := _CONDITIONAL.match(token.text)):
            if conditional[1] == "if":
                if len(branches) == MAX_NESTING:
                    raise InputError(token.location, f"the conditionals nest deeper than the limit of {MAX_NESTING}")
                branches += (Branch(" ".join(token.text.split())[:200], token.location.line, brackets.depth),)
            elif conditional[1] == "el" and branches:
                branches = (*branches[:-1], branches[-1]._replace(line=token.location.line, is_else=True))
                brackets.depth = branches[-1].depth
            else:
                branches = branches[:-1]
            is_disabled = any(branch.is_disabled for branch in branches)
        elif not is_disabled:
            if token.kind == "other":
                brackets.note(token, len(tokens))
            tokens.append(token._replace(branches=branches) if branches else token)
    return Code(source.path, tokens, brackets.ends(len(tokens)))


class _Brackets:
    """Pairs brackets by their depth, since each branch of a conditional may open one that a single partner closes."""

    def __init__(self) -> None:
        self.depth = 0
        self._unclosed: dict[int, list[int]] = {}
        self._ends: dict[int, int] = {}

    def note(self, token: Token, position: int) -> None:
        if token.text in _OPENING:
            if self.depth == MAX_CPP_BRACKETS:
                raise InputError(token.location, f"the brackets nest deeper than the limit of {MAX_CPP_BRACKETS}")
            self.depth += 1
            self._unclosed.setdefault(self.depth, []).append(position)
        elif token.text in _CLOSING and self.depth:
            self._ends |= dict.fromkeys(self._unclosed.pop(self.depth, ()), position + 1)
            self.depth -= 1

    def ends(self, end_of_file: int) -> dict[int, int]:
        return self._ends | {position: end_of_file for level in self._unclosed.values() for position in level}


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


def split_brackets(tokens: list[Token], opening: int) -> tuple[list[list[Token]], int]:
    """The items between the bracket at `opening` and its partner, and the position after the partner.

    The bracket may be the `<` of template arguments. Commas between such brackets separate no outer items.
    """
    is_template = opening < len(tokens) and tokens[opening].is_("<")
    depth, end, after = int(is_template), len(tokens), len(tokens)
    commas: list[int] = []
    angles: list[int] = []  # for each open `<`, the number of commas before it; one that stays open is a comparison
    for position in range(opening + is_template, len(tokens)):
        token = tokens[position]
        if token.kind == "other":
            depth += (token.text in _OPENING) - (token.text in _CLOSING)
        if depth <= 0 or (depth == 1 and token.is_(">") and is_template and not angles):
            end, after = position, position + 1
            break
        if depth > 1:
            continue
        if token.is_(","):
            commas.append(position)
        elif token.is_(">") and angles:
            del commas[angles.pop() :]
        elif _opens_template(tokens, position):
            angles.append(len(commas))
    return [tokens[start + 1 : stop] for start, stop in pairwise([opening, *commas, end])], after


def _opens_template(tokens: list[Token], position: int) -> bool:
    """A guess: a `<` after a name, unless it starts `<<` or `<=`."""
    is_after_name = tokens[position].is_("<") and tokens[position - 1].kind == "word"
    return is_after_name and not any(each.is_("<") or each.is_("=") for each in tokens[position + 1 : position + 2])


def index_of(tokens: list[Token], text: str) -> int | None:
    return next((index for index, token in enumerate(tokens) if token.is_(text)), None)


def spelling(tokens: list[Token]) -> str:
    """The tokens as text, with a space only between two words."""
    parts = []
    for index, token in enumerate(tokens):
        parts.append(" " if index and token.kind == tokens[index - 1].kind == "word" else "")
        parts.append(f'"{token.text}"' if token.kind == "string" else token.text)
    return "".join(parts)


def read_name(tokens: list[Token], start: int = 0) -> tuple[Name, int]:
    """The qualified name that starts there, which is empty if none does, and the position after it."""
    parts, position = [], start
    if start < len(tokens) and tokens[start].is_("::"):
        parts, position = [""], start + 1
    while position < len(tokens) and tokens[position].kind == "word":
        parts.append(tokens[position].text)
        if position + 1 == len(tokens) or not tokens[position + 1].is_("::"):
            return tuple(parts), position + 1
        position += 2
    return (), start


def call_of(tokens: list[Token], functions: Container[str]) -> list[list[Token]] | None:
    """The arguments, if the tokens are one call of one of the functions, in whatever namespace."""
    name, position = read_name(tokens)
    if name and name[-1] in functions and position < len(tokens) and tokens[position].is_("("):
        arguments, end = split_brackets(tokens, position)
        return arguments if end == len(tokens) else None
    return None


def string_of(tokens: list[Token]) -> str | None:
    """Adjacent string literals as one. None for any other expression."""
    is_literal = tokens and all(token.kind == "string" for token in tokens)
    return "".join(token.text for token in tokens) if is_literal else None
