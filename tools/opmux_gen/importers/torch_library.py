"""Reads operators, and their kernels' names, from TORCH_LIBRARY code. What it cannot read is a warning."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..frontend.limits import MAX_CPP_BYTES, MAX_NESTING
from ..frontend.syntax.schema import parse_reference, parse_schema
from ..frontend.yaml.nodes import Scalar
from ..frontend.yaml.reader import read_source
from ..model.backend import COMPOSITE_KEYS, CUDA, IMPLICIT, KEY_SYNONYMS, KNOWN_KEYS, ROCM, SKIPPED_KEYS
from ..model.diagnostics import Diagnostics, InputError, Location
from ..model.operator import Kernel, Operator
from ..model.schema import OperatorName
from .cpp_tokens import Token, bracket_ends, split_brackets, tokenize

# Projects wrap the macros: TORCH_LIBRARY_EXPAND, STABLE_TORCH_LIBRARY_FRAGMENT.
_BLOCK_MACRO = "TORCH_LIBRARY"
_CALL_IN_MACRO = re.compile(r"\s*#\s*define\b.*?(?:\.|->)\s*(?:def|impl)\s*\(", re.DOTALL)
_WRAPPERS = ("TORCH_SELECTIVE_SCHEMA", "TORCH_SELECTIVE_NAME", "schema", "TORCH_FN", "TORCH_BOX")
_FUNCTION = re.compile(r"&?((?:::)?(?:\w+::)*([A-Za-z_]\w*))", re.ASCII)


def read_torch_libraries(paths: Iterable[str], diagnostics: Diagnostics) -> list[Operator]:
    """An operator whose namespace is not known gets the first operator's, which may be empty."""
    calls: list[Call] = []
    for path in dict.fromkeys(paths):
        with diagnostics:
            calls += _find_calls(path, diagnostics)
    importer = _Importer(diagnostics)
    # A kernel may be registered in an earlier file than its schema.
    for method, read in (("def", importer.define), ("impl", importer.implement)):
        for call in calls:
            if call.method == method and _is_for_torch(call):
                importer.attempt(read, call)
    return list(importer.operators.values())


def _is_for_torch(call: Call) -> bool:
    """Outside of a block, a `def` with no schema is pybind11's."""
    if call.block:
        return True
    text = _literal(call.arguments[0])
    return bool(text and (call.method == "impl" or "(" in text.text))


class _Importer:
    def __init__(self, diagnostics: Diagnostics) -> None:
        self.operators: dict[OperatorName, Operator] = {}
        self._diagnostics = diagnostics
        self._namespaces: dict[str, dict[str, str]] = {}
        """For each unqualified name, the operator's own namespace by that of each block that defines it."""
        self._functions: dict[str, tuple[str, str, str]] = {}
        """Each kernel's name, and the qualified C++ name, the file and the key that it came from."""

    def attempt(self, read: Callable[[Call], None], call: Call) -> None:
        try:
            read(call)
        except InputError as error:
            what = "operator" if call.method == "def" else "kernel"
            for each in (error, *error.others):
                self._diagnostics.warning(each.location, f"the {what} is left out: {each}")

    def define(self, call: Call) -> None:
        _require_one_branch(call)
        text = _literal(call.arguments[0])
        if not text:
            raise InputError(call.location, "its schema is not a string literal")
        if "(" not in text.text:
            raise InputError(text.location, f"`{text.text}` has no schema; PyTorch infers one from the C++ function")
        schema = parse_schema(text, call.block.namespace if call.block else "")
        written = schema.name.namespace
        if not written and self.operators:
            schema = schema.named(schema.name._replace(namespace=next(iter(self.operators)).namespace))
        self._namespaces.setdefault(schema.name.unqualified, {})[written] = schema.name.namespace
        tags = [argument for argument in call.arguments[1:] if _is_tags(argument)]
        op = Operator(schema, text.location, schema.form, tags=frozenset(self._tags(tags[0]) if tags else ()))
        first = self.operators.setdefault(op.name, op)
        if first.schema != schema:
            raise InputError(text.location, f"`{op.name.unqualified}` has another schema at {first.location}")
        if len(call.arguments) > 1 and call.arguments[1] not in tags:
            self.attempt(lambda _: self._add_kernel(first, call, call.arguments[1:2]), call._replace(method="impl"))

    def _tags(self, tokens: list[Token]) -> list[str]:
        """The tags in `{at::Tag::pointwise, ...}`. Any other item is a variable, whose value is not known."""
        opening = next((index for index, token in enumerate(tokens) if token.is_("{")), None)
        tags = []
        for item in filter(None, [tokens] if opening is None else split_brackets(tokens, opening)[0]):
            if len(item) > 2 and item[-3].is_("Tag") and item[-1].kind == "word":
                tags.append(item[-1].text)
            else:
                self._diagnostics.warning(item[0].location, "the tag is left out: it is not spelt `at::Tag::name`")
        return tags

    def implement(self, call: Call) -> None:
        _require_one_branch(call)
        text = _literal(call.arguments[0])
        if not text or len(call.arguments) < 2:
            raise InputError(call.location, "its operator's name is not a string literal")
        name = parse_reference(text, call.block.namespace if call.block else "").name
        # Where either side's namespace is unknown, the rest of the name decides.
        known = self._namespaces.get(name.unqualified, {})
        candidates = (name.namespace, "") if name.namespace else known
        written = next((each for each in candidates if each in known), None)
        if written is None:
            raise InputError(text.location, f"no schema was read for `{name.unqualified}`")
        op = self.operators[name._replace(namespace=known[written])]
        self._add_kernel(op, call, call.arguments[1:])

    def _add_kernel(self, op: Operator, call: Call, arguments: list[list[Token]]) -> None:
        """`arguments` are the function, after its dispatch key if that is not the block's."""
        arguments = _call_of(arguments[0], ("dispatch",)) or arguments
        has_key = len(arguments) > 1 and arguments[0] and not any(token.is_("<") for token in arguments[0])
        written = arguments[0][-1].text.removeprefix("k") if has_key else call.block.key if call.block else ""
        key = IMPLICIT if written in ("", "CatchAll") else KEY_SYNONYMS.get(written, written)
        if key in SKIPPED_KEYS or key not in KNOWN_KEYS:
            raise InputError(call.location, f"opmux does not dispatch on `{key}`")
        if any(token.is_("makeFallthrough") for token in arguments[-1]):
            raise InputError(call.location, "a fallthrough is no kernel")
        if key == CUDA and any(branch.is_for_rocm for token in arguments[-1] for branch in token.branches):
            key = ROCM
        rivals = [other for other in op.dispatch if other == key or {other, key} <= set(COMPOSITE_KEYS)]
        kernel = Kernel(self._kernel_name(op, key, arguments[-1]), call.location)
        if rivals and (first := op.dispatch[rivals[0]]) and first.name != kernel.name:
            raise InputError(call.location, f"`{op.name.unqualified}` has one for `{rivals[0]}` at {first.location}")
        if not rivals:
            self.operators[op.name] = op._replace(dispatch={**op.dispatch, key: kernel})

    def _kernel_name(self, op: Operator, key: str, function: list[Token]) -> str:
        """The function's name without its namespace. A name is made up for a lambda, or if two functions share one."""
        found = _FUNCTION.fullmatch("".join(token.text for token in _unwrap(function)))
        if found:
            path = function[0].location.source.path
            spelling, first_path, first_key = self._functions.setdefault(found[2], (found[1], path, key))
            # Two backends' files may each have a function of their own under one name.
            if spelling == found[1] and (first_path == path or first_key == key):
                return found[2]
        suffix = "kernel" if key in COMPOSITE_KEYS else key.lower()
        return "_".join(filter(None, (op.name.base, op.name.overload, suffix)))


def _require_one_branch(call: Call) -> None:
    if len({token.branches for argument in call.arguments for token in argument}) > 1:
        raise InputError(call.location, "a conditional makes it differ between builds")


def _is_tags(argument: list[Token]) -> bool:
    """A function may stand in the same place, so a variable counts only if its name says what it is."""
    is_named = len(argument) == 1 and argument[0].text.lower().rpartition("_")[2] in ("tag", "tags")
    return is_named or any(token.is_("Tag") for token in argument) or bool(argument and argument[0].is_("{"))


# Finding the calls of `def` and `impl`


class Block(NamedTuple):
    """The body of a TORCH_LIBRARY macro, or of a function that is handed the library."""

    namespace: str
    """Empty if it is not known, or if a macro stands for it."""
    key: str
    """The dispatch key of a TORCH_LIBRARY_IMPL."""


class Call(NamedTuple):
    method: str
    arguments: list[list[Token]]
    location: Location
    block: Block | None


def _find_calls(path: str, diagnostics: Diagnostics) -> Iterator[Call]:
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
    """The end of the body that follows a `torch::Library&` parameter. A declaration has no body."""
    while position < len(tokens) and not (tokens[position].is_("{") or tokens[position].is_(";")):
        position += 1
    return split_brackets(tokens, position)[1]


def _end_of_statement(tokens: list[Token], position: int) -> int:
    while position < len(tokens) and not tokens[position].is_(";"):
        position = split_brackets(tokens, position)[1]
    return position


def _call_of(tokens: list[Token], functions: tuple[str, ...]) -> list[list[Token]] | None:
    """The arguments, if the tokens are one call of one of the functions, in whatever namespace."""
    opening = next((index for index, token in enumerate(tokens) if token.is_("(")), 0)
    if opening and tokens[opening - 1].text in functions:
        arguments, end = split_brackets(tokens, opening)
        return arguments if end == len(tokens) else None
    return None


def _unwrap(tokens: list[Token]) -> list[Token]:
    """Strips TORCH_SELECTIVE_SCHEMA(...) and similar wrappers."""
    for _ in range(MAX_NESTING):
        if not (arguments := _call_of(tokens, _WRAPPERS)):
            break
        tokens = arguments[0]
    return tokens


def _literal(tokens: list[Token]) -> Scalar | None:
    """Adjacent string literals as one. None for any other expression."""
    tokens = _unwrap(tokens)
    if not tokens or any(token.kind != "string" for token in tokens):
        return None
    return Scalar(tokens[0].location, "".join(token.text for token in tokens), is_plain=False)
