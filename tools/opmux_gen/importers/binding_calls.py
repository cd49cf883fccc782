"""Finds the calls of `def` and `impl` in a file, and the library or module that each belongs to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..frontend.limits import MAX_NESTING
from ..frontend.yaml.nodes import Scalar
from ..model.diagnostics import Diagnostics, Location
from .cpp_declarations import Scope
from .cpp_tokens import Code, Token, call_of, spelling, split_brackets, string_of

# Projects wrap the macros: TORCH_LIBRARY_EXPAND, STABLE_TORCH_LIBRARY_FRAGMENT.
_LIBRARY_MACRO, _MODULE_MACRO = "TORCH_LIBRARY", "PYBIND11_MODULE"
_CALL_IN_MACRO = re.compile(r"\s*#\s*define\b.*?(?:\.|->)\s*(?:def|impl)\s*\(", re.DOTALL)
_WRAPPERS = {"TORCH_SELECTIVE_SCHEMA", "TORCH_SELECTIVE_NAME", "schema", "TORCH_FN", "TORCH_BOX"}
_WRAPPERS |= {"wrap_pybind_function", "wrap_pybind_function_no_gil"}


class Block(NamedTuple):
    """The body of one of the macros, or of a function that is handed the library or the module."""

    end: int
    is_module: bool
    namespace: str = ""
    """Empty if it is not known, or if a macro stands for it."""
    key: str = ""
    """The dispatch key of a TORCH_LIBRARY_IMPL."""


class Call(NamedTuple):
    method: str
    """torch's `def` or `impl`, or `bind` for pybind11's `def`."""
    arguments: list[list[Token]]
    location: Location
    block: Block | None
    scope: Scope

    @property
    def needs_inference(self) -> bool:
        text = literal(self.arguments[0])
        return self.method != "impl" and bool(text and "(" not in text.text)


def find_calls(code: Code, scopes: list[Scope], diagnostics: Diagnostics) -> Iterator[Call]:
    """`scopes` has the scope of each token."""
    tokens = code.tokens
    block: Block | None = None
    classes: set[str] = set()  # the variables that hold a class_, whose `def` binds a method
    position = 0
    while position < len(tokens) - 1:
        token, previous, scope = tokens[position], tokens[position - 1], scopes[position]
        position += 1
        if block and position >= block.end:
            block, classes = None, set()
        is_called = token.kind == "word" and tokens[position].is_("(")
        is_module = (token.is_("module") or token.is_("module_")) and (previous.is_("::") or tokens[position].is_("&"))
        if token.kind == "directive" and _CALL_IN_MACRO.match(token.text):
            diagnostics.warning(token.location, "macros are not expanded, so what this one registers is left out")
        elif not block and (is_module or token.is_("Library")):
            block = Block(_end_of_function(code, position), is_module)
        elif is_called and (_LIBRARY_MACRO in token.text or _MODULE_MACRO in token.text):
            arguments, position = split_brackets(tokens, position)
            block = _block(token.text, arguments, code.ends.get(position, position))
        elif token.is_("class_") and block:
            remedy = "; keep it in a file of BINDINGS" if block.is_module else ""
            diagnostics.warning(token.location, f"custom classes are not supported, so this one is left out{remedy}")
            classes.update(_class_variable(tokens, position - 1))
            position = _end_of_statement(code, position)
        elif token.text in classes and tokens[position].is_("."):
            position = _end_of_statement(code, position)
        elif is_called and token.text in ("def", "impl") and previous.text in (".", "->"):
            arguments, position = split_brackets(tokens, position)
            if call := _for_its_binder(Call(token.text, arguments, token.location, block, scope)):
                yield call


def _for_its_binder(call: Call) -> Call | None:
    """Outside a library's block, a call is torch's only if it looks so. In a module, any other `def` is pybind11's."""
    if call.block and not call.block.is_module:
        return call
    text = literal(call.arguments[0])
    if text and (call.method == "impl" or "(" in text.text):
        return call._replace(block=None)
    return call._replace(method="bind") if call.block and call.method == "def" else None


def _block(macro: str, arguments: list[list[Token]], end: int) -> Block:
    name = spelling(arguments[0])
    is_macro = not (name.isascii() and name.isidentifier()) or (name.isupper() and len(name) > 3)
    key = arguments[1][-1].text if "IMPL" in macro and len(arguments) > 2 and arguments[1] else ""
    return Block(end, _MODULE_MACRO in macro, "" if is_macro else name, key)


def _class_variable(tokens: list[Token], keyword: int) -> list[str]:
    """`cls`, in `auto cls = py::class_<T>(...)` or in `py::class_<T> cls(...)`."""
    if keyword >= 4 and tokens[keyword - 3].is_("="):
        return [tokens[keyword - 4].text]
    # The slice bounds the search for a `>` that a damaged file may lack.
    nearby = tokens[keyword + 1 : keyword + 256]
    after = split_brackets(nearby, 0)[1]
    return [token.text for token in nearby[after : after + 1] if token.kind == "word"]


def _end_of_function(code: Code, position: int) -> int:
    """The end of the body that follows a parameter. A declaration has no body."""
    while position < len(code.tokens) and not (code.tokens[position].is_("{") or code.tokens[position].is_(";")):
        position += 1
    return code.ends.get(position, position + 1)


def _end_of_statement(code: Code, position: int) -> int:
    while position < len(code.tokens) and not code.tokens[position].is_(";"):
        position = code.ends.get(position, position + 1)
    return position


def unwrap(tokens: list[Token]) -> list[Token]:
    """Strips TORCH_SELECTIVE_SCHEMA(...), TORCH_FN(...) and similar wrappers."""
    for _ in range(MAX_NESTING):
        if not (arguments := call_of(tokens, _WRAPPERS)):
            break
        tokens = arguments[0]
    return tokens


def literal(tokens: list[Token]) -> Scalar | None:
    tokens = unwrap(tokens)
    text = string_of(tokens)
    return None if text is None else Scalar(tokens[0].location, text, is_plain=False)
