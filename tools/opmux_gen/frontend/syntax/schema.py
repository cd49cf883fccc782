"""Parses schema text, in the grammar of TORCH_LIBRARY strings.

schema   = [namespace "::"] name ["." overload] "(" [item {"," item}] ")" "->" returns
item     = "*" | type name ["=" default]
returns  = type [name] | "(" [type [name] {"," type [name]}] ")"
type     = base {"?" | "[" [size] "]" | "!" | "(" set {"|" set} ["!"] ["->" set {"|" set}] ")"}
"""

from __future__ import annotations

import re

from ...model.diagnostics import InputError, suggest
from ...model.operator import Reference
from ...model.schema import Argument, MarkedType, OperatorName, Return, Schema
from ...model.types import SPELLINGS, TENSOR, BaseType, ListType, OptionalType, Type
from ..limits import MAX_ARGUMENTS, MAX_LIST_SIZE, MAX_TYPE_SUFFIXES
from ..yaml.nodes import Scalar
from .cursor import IDENTIFIER, Cursor
from .defaults import parse_default

_SIZE = re.compile(r"\d{1,9}", re.ASCII)
_ALIAS_SET = re.compile(r"\w+|\*", re.ASCII)
_CPP_SPELLINGS = {"double": "float", "int64_t": "int", "int32_t": "int", "long": "int", "size_t": "int"}
_CPP_SPELLINGS |= {"string": "str", "string_view": "str", "void": "()"}
_USUAL_NAME = re.compile(rf"({IDENTIFIER.pattern})(?:\.(?!default)({IDENTIFIER.pattern}))?(?=\(|\Z)", re.ASCII)
# A guess at where an argument or a result ends, good enough for a cache key.
_ITEM = re.compile(r"[^,()\[\"']*(?:(?:\([^()]*\)|\[[^\[\]]*\])[^,()\[\"']*)*(?=[,)]|$)")

# Parsed texts are cached, since a large file repeats a few thousand distinct ones many times over.
_known_signatures: dict[str, Schema] = {}
_known_arguments: dict[tuple[str, bool], Argument] = {}
_known_returns: dict[str, Return] = {}


def parse_schema(scalar: Scalar, namespace: str) -> Schema:
    """`namespace` is for a name that has none of its own."""
    cursor = Cursor(scalar)
    name = parse_name(cursor, namespace)
    signature = cursor.text[cursor.position :]
    if known := _known_signatures.get(signature):
        return known.named(name)
    schema = _known_signatures[signature] = Schema.of(name, *_signature(cursor))
    return schema


def parse_reference(scalar: Scalar, namespace: str) -> Reference:
    cursor = Cursor(scalar)
    name = parse_name(cursor, namespace)
    if not cursor.at_end:
        raise cursor.error("unexpected text after the operator's name")
    return Reference(name, scalar.location)


def parse_name(cursor: Cursor, namespace: str) -> OperatorName:
    if usual := _USUAL_NAME.match(cursor.text, cursor.position):
        cursor.position = usual.end()
        return OperatorName(namespace, *usual.groups(""))
    base = cursor.identifier("the operator's name")
    if cursor.accept("::"):
        namespace, base = base, cursor.identifier("the operator's name")
    if cursor.sees("::"):
        raise cursor.error("an operator's namespace has one level")
    if not cursor.accept("."):
        return OperatorName(namespace, base)
    start = cursor.position
    overload = cursor.identifier("the overload's name")
    if overload == "default":
        raise cursor.error("`default` stands for the overload that has no name; leave it out", start)
    return OperatorName(namespace, base, overload)


def _signature(cursor: Cursor) -> tuple[list[Argument], list[Return]]:
    mistakes: list[InputError] = []
    try:
        cursor.expect("(", "after the operator's name")
        arguments = _arguments(cursor, mistakes)
        cursor.expect("->", "and the results (write `-> ()` for none)")
        returns = _returns(cursor, None if mistakes else {s for a in arguments for s in a.marked.alias_sets})
        if not cursor.at_end:
            raise cursor.error("unexpected text after the results; several results go in parentheses")
    except InputError as error:
        mistakes.append(error)
    if mistakes:
        mistakes[0].others = mistakes[1:]
        raise mistakes[0]
    return arguments, returns


def _arguments(cursor: Cursor, mistakes: list[InputError]) -> list[Argument]:
    """After a mistake in one argument it goes on with the next, if it can tell where that starts."""
    arguments: list[Argument] = []
    keyword_only = False
    items = 0
    while not cursor.accept(")"):
        if items and not cursor.accept(","):
            raise cursor.expected("`)` or `,`")
        items += 1
        start = cursor.position
        if cursor.accept("*"):
            if keyword_only:
                raise cursor.error("a second `*`; the first already makes the rest keyword-only", start)
            keyword_only = True
            continue
        if items - keyword_only > MAX_ARGUMENTS:
            raise cursor.error(f"more arguments than the limit of {MAX_ARGUMENTS}", start)
        try:
            argument = _cached_argument(cursor, keyword_only)
        except InputError as error:
            if not ((item := _ITEM.match(cursor.text, start)) and start < item.end() < len(cursor.text)):
                raise
            mistakes.append(error)
            cursor.move_to(item.end())
            continue
        if problem := _order_problem(argument, arguments):
            mistakes.append(cursor.error(problem, start))
        arguments.append(argument)
    return arguments


def _order_problem(argument: Argument, earlier: list[Argument]) -> str | None:
    for other in earlier:
        if other.name == argument.name:
            return f"the argument `{argument.name}` is given twice"
    if earlier and earlier[-1].default and not argument.default and not argument.keyword_only:
        return f"`{argument.name}` follows an argument with a default; give it one, or put `*` first"
    return None


def _cached_argument(cursor: Cursor, keyword_only: bool) -> Argument:
    item = _ITEM.match(cursor.text, cursor.position)
    if item and (known := _known_arguments.get((item.group(), keyword_only))):
        cursor.position = item.end()
        return known
    marked = parse_type(cursor)
    name = cursor.identifier(f"argument name after `{marked.text}`")
    argument = Argument(name, marked, parse_default(cursor, marked.type) if cursor.accept("=") else None, keyword_only)
    if item and item.end() == cursor.position:
        _known_arguments[item.group(), keyword_only] = argument
    return argument


def _returns(cursor: Cursor, alias_sets: set[str] | None) -> list[Return]:
    """`alias_sets` are those of the arguments, or None if they are not all known."""
    if not cursor.accept("("):
        return [_checked_return(cursor, alias_sets)]
    returns: list[Return] = []
    while not cursor.accept(")"):
        if returns and not cursor.accept(","):
            raise cursor.expected("`)` or `,`")
        if len(returns) == MAX_ARGUMENTS:
            raise cursor.error(f"more results than the limit of {MAX_ARGUMENTS}")
        start = cursor.position
        result = _checked_return(cursor, alias_sets)
        if result.name and any(result.name == earlier.name for earlier in returns):
            raise cursor.error(f"the result `{result.name}` is given twice", start)
        returns.append(result)
    return returns


def _checked_return(cursor: Cursor, alias_sets: set[str] | None) -> Return:
    start = cursor.position
    item = _ITEM.match(cursor.text, start)
    if item and (result := _known_returns.get(item.group())):
        cursor.position = item.end()
    else:
        result = Return(parse_type(cursor), cursor.match(IDENTIFIER) or "")
        if item and item.end() == cursor.position:
            _known_returns[item.group()] = result
    # A result may be a view of memory that no argument holds, such as a buffer behind a handle. One that is written
    # must be an argument.
    for name in result.marked.alias_sets if result.marked.is_write else ():
        if alias_sets is not None and name not in alias_sets and name != "*":
            raise cursor.error(f"the alias `{name}` belongs to no argument", start)
    return result


def parse_type(cursor: Cursor) -> MarkedType:
    type_: Type = _base_type(cursor)
    text = str(type_)
    alias_sets: tuple[str, ...] = ()
    for _ in range(MAX_TYPE_SUFFIXES + 1):
        if not isinstance(type_, OptionalType) and cursor.accept("?"):
            type_, text = OptionalType(type_), text + "?"
        elif cursor.accept("["):
            type_ = ListType(type_, _list_size(cursor))
            text += f"[{type_.size or ''}]"
        elif cursor.accept("!"):
            text += "!"
        elif cursor.accept("("):
            names, mark = _alias_mark(cursor)
            alias_sets, text = alias_sets + names, text + mark
        else:
            return MarkedType(type_, text, alias_sets, "!" in text, type_.leaf == TENSOR)
    raise cursor.error(f"the type is nested deeper than the limit of {MAX_TYPE_SUFFIXES}")


def _base_type(cursor: Cursor) -> BaseType:
    start = cursor.position
    if cursor.sees("("):
        raise cursor.error("tuples are supported only as the outermost list of results")
    if cursor.sees("..."):
        raise cursor.error("a variable number of arguments is not supported")
    name = cursor.identifier("a type")
    if name in SPELLINGS:
        return BaseType(name)
    if name == "__torch__":
        raise cursor.error("custom classes are not supported", start)
    if name in _CPP_SPELLINGS:
        raise cursor.error(f"`{name}` is a C++ type; in a schema, write `{_CPP_SPELLINGS[name]}`", start)
    if name == "const" or cursor.sees("::"):
        raise cursor.error("this is C++; a schema has types such as `Tensor`, `int[]` and `float?`", start)
    raise cursor.error(f"unknown type `{name}`{suggest(name, SPELLINGS)}", start)


def _list_size(cursor: Cursor) -> int | None:
    start = cursor.position
    digits = cursor.match(_SIZE)
    if digits and not 0 < int(digits) <= MAX_LIST_SIZE:
        raise cursor.error(f"a list's size must be from 1 to the limit of {MAX_LIST_SIZE:,}", start)
    cursor.expect("]", "in the list type")
    return int(digits) if digits else None


def _alias_mark(cursor: Cursor) -> tuple[tuple[str, ...], str]:
    names = _alias_sets(cursor)
    mark = "|".join(names) + ("!" if cursor.accept("!") else "")
    if cursor.accept("->"):
        mark += " -> " + "|".join(_alias_sets(cursor))
    cursor.expect(")", "after the alias mark")
    return names, f"({mark})"


def _alias_sets(cursor: Cursor) -> tuple[str, ...]:
    names: list[str] = []
    while not names or cursor.accept("|"):
        name = cursor.match(_ALIAS_SET)
        if name is None:
            raise cursor.expected("the name of an alias set")
        names.append(name)
    return tuple(names)
