"""Turns the types of a C++ function, and the values of its defaults, into the text of a schema."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..frontend.limits import MAX_ARGUMENTS, MAX_DECLARATION_LENGTH, MAX_NESTING
from ..model.diagnostics import InputError, Location
from ..model.dtypes import SPELLINGS as DTYPE_SPELLINGS
from ..model.types import SPELLINGS
from .cpp_declarations import Declarations, Function, Scope
from .cpp_tokens import Name, Token, index_of, read_name, spelling, split_brackets, string_of

_KNOWN_NAMESPACES = ("at", "c10", "torch", "std", "py", "pybind11")
_SPECIFIERS = {
    "static",
    "inline",
    "extern",
    "constexpr",
    "volatile",
    "typename",
    "struct",
    "class",
    "enum",
    "__restrict__",
}
_FUNDAMENTAL = {"signed", "unsigned", "short", "long", "int", "char", "double", "float", "bool", "void"}
_INTEGER = re.compile(r"u?int(?:8|16|32|64|ptr)_t|s?size_t|ptrdiff_t|(?:(?:(?:un)?signed|short|long|int) ?)+")
_PLAIN = {name: name for name in SPELLINGS} | {"double": "float", "long double": "float", "Dtype": "ScalarType"}
_PLAIN |= {"string": "str", "string_view": "str", "array": "Tensor", "array_t": "Tensor", "buffer": "Tensor"}
_PLAIN |= {"IntArrayRef": "int[]", "SymIntArrayRef": "SymInt[]", "TensorList": "Tensor[]", "ITensorListRef": "Tensor[]"}
_PLAIN |= {"OptionalIntArrayRef": "int[]?", "OptionalSymIntArrayRef": "SymInt[]?"}
_SUFFIXES = dict.fromkeys(("vector", "array", "list", "List", "ArrayRef", "HeaderOnlyArrayRef", "SmallVector"), "[]")
_SUFFIXES |= {"optional": "?", "OptionalArrayRef": "[]?"}


class Parameter(NamedTuple):
    name: str
    """Empty if the declaration gives none."""
    type: str
    access: str
    """`const`, `value`, or `reference` for one that is not const."""


class Signature(NamedTuple):
    parameters: tuple[Parameter, ...]
    results: tuple[str, ...]
    returns_reference: bool


class _Declarator(NamedTuple):
    """A type as it is written, and the name after it."""

    type: Name
    arguments: list[list[Token]]
    marks: list[str]
    """`const`, `&` and `*`."""
    name: str


def read_signature(function: Function, declarations: Declarations) -> Signature:
    at = function.name.location
    length = sum(len(token.text) for part in (function.result, *function.parameters) for token in part)
    if len(function.parameters) > MAX_ARGUMENTS:
        raise InputError(at, f"its function has more parameters than the limit of {MAX_ARGUMENTS}")
    if length > MAX_DECLARATION_LENGTH:
        raise InputError(at, f"its declaration has more characters than the limit of {MAX_DECLARATION_LENGTH:,}")
    if function.is_conditional:
        raise InputError(at, "a conditional makes its function differ between builds")
    reader = TypeReader(declarations, at, function.template_parameters)
    results, returns_reference = reader.results(function.result, function.scope)
    return Signature(reader.parameters(function.parameters, function.scope), results, returns_reference)


class TypeReader:
    """Reads the types of one declaration. Its errors point at `at`."""

    def __init__(self, declarations: Declarations, at: Location, template_parameters: frozenset[str]) -> None:
        self._declarations = declarations
        self._at = at
        self._template_parameters = template_parameters

    def parameters(self, items: list[list[Token]], scope: Scope) -> tuple[Parameter, ...]:
        if len(items) == 1 and spelling(items[0]) in ("", "void"):
            return ()
        return tuple(self._parameter(item[: index_of(item, "=")], scope) for item in items)

    def results(self, tokens: list[Token], scope: Scope) -> tuple[tuple[str, ...], bool]:
        """The types, and whether the function returns a reference that is not const."""
        found, inner_scope, depth = self._resolve(tokens, scope, 0)
        if found.type == ("void",) and "*" not in found.marks:
            return (), False
        if found.type[-1] in ("tuple", "pair") and "*" not in found.marks:
            return tuple(self._type(item, inner_scope, depth + 1)[0] for item in found.arguments if item), False
        return (self._type(tokens, scope, 0)[0],), found.marks == ["&"]

    def _parameter(self, tokens: list[Token], scope: Scope) -> Parameter:
        text, marks = self._type(tokens, scope, 0, may_be_named=True)
        access = "const" if "const" in marks else "reference" if marks == ["&"] else "value"
        return Parameter(self._declarator(tokens, may_be_named=True).name, text, access)

    def _type(self, tokens: list[Token], scope: Scope, depth: int, may_be_named: bool = False) -> tuple[str, list[str]]:
        """The schema's type, and the marks. A list of const tensors is const."""
        found, scope, depth = self._resolve(tokens, scope, depth, may_be_named)
        *qualifiers, name = filter(None, found.type)
        if name == "char" and found.marks.count("*") == 1:
            return "str", found.marks
        is_known = not qualifiers or qualifiers[0] in _KNOWN_NAMESPACES
        if is_known and "*" not in found.marks and found.type[0] not in self._template_parameters:
            if name in _SUFFIXES and found.arguments:
                element, marks = self._type(found.arguments[0], scope, depth + 1)
                size = spelling(found.arguments[-1]) if name == "array" else ""
                suffix = f"[{size}]" if size.isdecimal() else _SUFFIXES[name]
                return element + suffix, found.marks + [mark for mark in marks if mark == "const"]
            if name in _PLAIN or _INTEGER.fullmatch(name):
                return _PLAIN.get(name, "int"), found.marks
        raise self._unknown("::".join(found.type) + "*" * found.marks.count("*"))

    def _resolve(
        self, tokens: list[Token], scope: Scope, depth: int, may_be_named: bool = False
    ) -> tuple[_Declarator, Scope, int]:
        """Follows aliases to a type that is none. The scope is the one in which that type is written."""
        found = self._declarator(tokens, may_be_named)
        while depth <= MAX_NESTING:
            aliases = (
                {} if found.type[0] in self._template_parameters else self._declarations.aliases(found.type, scope)
            )
            if not aliases:
                return found, scope, depth
            if len(aliases) > 1:
                raise InputError(self._at, f"`{'::'.join(found.type)}` stands for different types in these files")
            [alias] = aliases.values()
            if not 0 < len(alias.target) <= MAX_DECLARATION_LENGTH:
                raise self._unknown("::".join(found.type))
            target = self._declarator(alias.target, may_be_named=False)
            found, scope, depth = target._replace(marks=target.marks + found.marks), alias.scope, depth + 1
        raise InputError(self._at, f"a type's arguments and aliases nest deeper than the limit of {MAX_NESTING}")

    def _declarator(self, tokens: list[Token], may_be_named: bool) -> _Declarator:
        names: list[tuple[Name, list[list[Token]]]] = []
        marks, position = [], 0
        while position < len(tokens):
            token = tokens[position]
            if token.text in ("const", "&", "*") or token.text in _SPECIFIERS or token.kind == "string":  # extern "C"
                marks += [token.text] if token.text in ("const", "&", "*") else []
                position += 1
            elif token.is_("["):  # an attribute is passed over, and an array is a pointer
                items, position = split_brackets(tokens, position)
                marks += [] if index_of(items[0], "[") == 0 else ["*"]
            else:
                name, position = read_name(tokens, position)
                if not name:
                    raise self._unknown(spelling(tokens))
                has_arguments = position < len(tokens) and tokens[position].is_("<")
                arguments, position = split_brackets(tokens, position) if has_arguments else ([], position)
                names.append((name, arguments))
        is_named = may_be_named and len(names) > 1 and len(names[-1][0]) == 1 and names[-1][0][0] not in _FUNDAMENTAL
        own_name = names.pop()[0][0] if is_named else ""
        names = [each for each in names if not _is_macro(each[0][-1])] or names[-1:]
        if names and all(name[0] in _FUNDAMENTAL for name, _ in names):
            return _Declarator((" ".join(name[0] for name, _ in names),), [], marks, own_name)
        if len(names) != 1:
            raise self._unknown(spelling(tokens))
        return _Declarator(*names[0], marks, own_name)

    def _unknown(self, text: str) -> InputError:
        if text == "auto":
            return InputError(self._at, "its function leaves a type to the compiler; write it out in place of `auto`")
        message = f"a schema has no type for `{text[:80]}`; if that is an alias, add the file that defines it"
        return InputError(self._at, message)


def _is_macro(word: str) -> bool:
    """Such as TORCH_API or __host__."""
    return word.isupper() or word.startswith("__")


# Values

_WORDS = {"true": "True", "false": "False", "nullopt": "None", "nullptr": "None", "NULL": "None", "INFINITY": "inf"}
_WORDS |= {"Contiguous": "contiguous_format", "Preserve": "preserve_format", "ChannelsLast": "channels_last"}
_WORDS |= {"kStrided": "strided", "kCPU": '"cpu"', "kCUDA": '"cuda"'}
_DTYPES = {name: name for name in DTYPE_SPELLINGS} | {"byte": "uint8", "char": "int8"}
_NUMBER = re.compile(
    r"(0[xX][\da-fA-F]+|0[bB][01]+|\d+)[uUlL]*|((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)[fFlL]?", re.ASCII
)
_INFINITY = re.compile(r"(?:std::)?numeric_limits<(?:float|double)>::infinity\(\)")
_LONGEST_NUMBER = 80


def read_value(tokens: list[Token], depth: int = 0) -> str | None:
    """A constant as a schema spells it. None for an expression whose value only a compiler knows."""
    text = spelling(tokens)
    if not tokens or depth > MAX_NESTING:
        return None
    if (string := string_of(tokens)) is not None:
        return '"' + re.sub(r'["\\\0-\x1f]', _escape, string) + '"'
    if tokens[0].is_("-"):
        value = read_value(tokens[1:], depth + 1)
        return value and f"-{value}"
    if len(text) <= _LONGEST_NUMBER and (number := _NUMBER.fullmatch(text.replace("'", ""))):
        return number[2] or _integer(number[1])
    if _INFINITY.fullmatch(text):
        return "inf"
    name, position = read_name(tokens)
    if name and position == len(tokens):
        is_dtype = len(name) > 1 and next(filter(None, name)) in _KNOWN_NAMESPACES
        return _WORDS.get(name[-1]) or (_DTYPES.get(name[-1].removeprefix("k").lower()) if is_dtype else None)
    if name and tokens[position].is_("<"):
        position = split_brackets(tokens, position)[1]
    if position == len(tokens) or not (tokens[position].is_("(") or tokens[position].is_("{")):
        return None
    items, end = split_brackets(tokens, position)
    values = [read_value(item, depth + 1) for item in items if item]
    if end < len(tokens) or None in values:
        return None
    return _constructed(name[-1] if name else "", tokens[position].is_("{"), list(filter(None, values)))


def _constructed(type_name: str, has_braces: bool, values: list[str]) -> str | None:
    """The value of `type_name(values...)`, or of the same with braces."""
    if _SUFFIXES.get(type_name) == "[]" or type_name == "IntArrayRef":
        return f"[{', '.join(values)}]" if has_braces or not values else None  # in parentheses, a number is a length
    if not values:
        return {"none": "None", "optional": "None", "string": '""'}.get(type_name)
    if len(values) > 1:
        return None
    # A conversion to an integer would round any other number.
    is_exact = _INTEGER.fullmatch(type_name) and values[0].lstrip("-").isdecimal()
    return values[0] if is_exact or type_name in ("optional", "string", "float", "double", "Scalar") else None


def _integer(digits: str) -> str | None:
    is_octal = digits.isdecimal() and digits.startswith("0")
    return None if is_octal and set(digits) & set("89") else str(int(digits, 8 if is_octal else 0))


def _escape(found: re.Match[str]) -> str:
    return f"\\{found[0]}" if found[0] in '"\\' else f"\\{ord(found[0]):03o}"
