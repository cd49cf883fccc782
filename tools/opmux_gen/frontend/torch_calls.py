"""Finds the calls of `def` and `impl` in C++ code that registers operators with PyTorch."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..model.diagnostics import Diagnostics, Location
from .cpp_tokens import Token, bracket_ends, split_brackets, tokenize
from .limits import MAX_CPP_BYTES, MAX_NESTING
from .nodes import Scalar
from .text_file import read_source

# Projects wrap the macros: TORCH_LIBRARY_EXPAND, STABLE_TORCH_LIBRARY_FRAGMENT.
_BLOCK_MACRO = "TORCH_LIBRARY"
_CALL_IN_MACRO = re.compile(r"\s*#\s*define\b.*?(?:\.|->)\s*(?:def|impl)\s*\(", re.DOTALL)
_WRAPPERS = ("TORCH_SELECTIVE_SCHEMA", "TORCH_SELECTIVE_NAME", "schema", "TORCH_FN", "TORCH_BOX")


class Block(NamedTuple):
    """The body of a TORCH_LIBRARY macro, or of a function that is handed the library."""

    namespace: str
    """Empty if it is not known, or if a macro stands for it."""
    key: str
    """That of a TORCH_LIBRARY_IMPL."""


class Call(NamedTuple):
    method: str
    arguments: list[list[Token]]
    location: Location
    block: Block | None


def find_calls(path: str, diagnostics: Diagnostics) -> Iterator[Call]:
    tokens = tokenize(read_source(path, MAX_CPP_BYTES, errors="replace"))  # a compiler ignores what comments hold
    ends = bracket_ends(tokens)
    block, block_end, position = None, 0, 0
    while position < len(tokens) - 1:
        token, previous = tokens[position], tokens[position - 1]
        position += 1
        block = block if position < block_end else None
        if token.kind == "directive" and _CALL_IN_MACRO.match(token.text):
            diagnostics.warning(token.location, "macros are not expanded, so what this one registers is left out")
        if token.is_("Library") and not block:
            block, block_end = Block("", ""), _end_of_function(tokens, position)
        if token.kind != "word" or not (tokens[position].is_("(") or token.text == "class_"):
            continue
        if _BLOCK_MACRO in token.text:
            arguments, position = split_brackets(tokens, position)
            block, block_end = _block(token, arguments), ends.get(position, position)
        elif token.text == "class_" and block:
            diagnostics.warning(token.location, "custom classes are not supported, so this one is left out")
            position = _end_of_statement(tokens, position)
        elif token.text in ("def", "impl") and previous.text in (".", "->"):
            arguments, position = split_brackets(tokens, position)
            yield Call(token.text, arguments, token.location, block)


def _block(macro: Token, arguments: list[list[Token]]) -> Block:
    name = "".join(token.text for token in arguments[0])
    is_macro = not (name.isascii() and name.isidentifier()) or (name.isupper() and len(name) > 3)
    key = arguments[1][-1].text if "IMPL" in macro.text and len(arguments) > 2 and arguments[1] else ""
    return Block("" if is_macro else name, key)


def _end_of_function(tokens: list[Token], position: int) -> int:
    """Of the body that follows a `torch::Library&` parameter. A declaration has none."""
    while position < len(tokens) and not (tokens[position].is_("{") or tokens[position].is_(";")):
        position += 1
    return split_brackets(tokens, position)[1]


def _end_of_statement(tokens: list[Token], position: int) -> int:
    while position < len(tokens) and not tokens[position].is_(";"):
        position = split_brackets(tokens, position)[1]
    return position


def call_of(tokens: list[Token], functions: tuple[str, ...]) -> list[list[Token]] | None:
    """The arguments, if the tokens are one call of one of the functions, in whatever namespace."""
    opening = next((index for index, token in enumerate(tokens) if token.is_("(")), 0)
    if opening and tokens[opening - 1].text in functions:
        arguments, end = split_brackets(tokens, opening)
        return arguments if end == len(tokens) else None
    return None


def unwrap(tokens: list[Token]) -> list[Token]:
    """Without TORCH_SELECTIVE_SCHEMA(...) and its like."""
    for _ in range(MAX_NESTING):
        if not (arguments := call_of(tokens, _WRAPPERS)):
            break
        tokens = arguments[0]
    return tokens


def literal(tokens: list[Token]) -> Scalar | None:
    """Adjacent string literals as one. None for any other expression."""
    tokens = unwrap(tokens)
    if not tokens or any(token.kind != "string" for token in tokens):
        return None
    return Scalar(tokens[0].location, "".join(token.text for token in tokens), is_plain=False)
