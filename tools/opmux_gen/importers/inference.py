"""Infers a schema from the C++ function that a `def` binds, and from pybind11's annotations after it.

C++ does not say which tensors a function writes, since even a const tensor's memory can be written. So that is a guess,
and the operator file says so.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ..frontend.limits import MAX_DECLARATION_LENGTH, MAX_DECLARATIONS
from ..frontend.syntax.schema import parse_schema
from ..frontend.yaml.nodes import Scalar
from ..model.diagnostics import Diagnostics, InputError, Location
from ..model.schema import OperatorName, Schema
from .cpp_declarations import Declarations, Function, Scope
from .cpp_tokens import Name, Token, index_of, read_name, spelling, split_brackets, string_of
from .cpp_types import Parameter, Signature, TypeReader, read_signature, read_value

_OUTPUT = re.compile(r"(?!grad)(?:\w*_)?(?:o|out|outs|outputs?|results?|dst)\d*(?:_\w*)?", re.ASCII)
_BACKWARD = re.compile("backward|bwd|grad")


class UndeclaredError(InputError):
    """None of the files declares the function."""


class Inferred(NamedTuple):
    schema: Schema
    guess: str
    doc: str
    releases_gil: bool


class _Annotation(NamedTuple):
    """A `py::arg`."""

    name: str
    default: list[Token]
    keyword_only: bool


class Inference:
    def __init__(self, declarations: Declarations, diagnostics: Diagnostics) -> None:
        self._declarations = declarations
        self._diagnostics = diagnostics
        self._signatures: dict[Location, Signature | InputError] = {}

    def infer(
        self, name: OperatorName, at: Location, function: list[Token], scope: Scope, extras: list[list[Token]]
    ) -> Inferred:
        signature = self._signature(function, scope, at)
        annotations = _annotations(extras) or [_Annotation("", [], False)] * len(signature.parameters)
        if len(annotations) != len(signature.parameters):
            counts = f"{len(annotations)} `py::arg`s for {len(signature.parameters)} parameters"
            raise InputError(at, f"`{name.base}` has {counts}")
        pairs = enumerate(zip(signature.parameters, annotations, strict=True))
        parameters = [each._replace(name=given.name or each.name or f"arg{index}") for index, (each, given) in pairs]
        written, guess = _guess_writes(name, parameters, signature.results)
        # A function that returns a reference to a tensor hands back the one that it wrote.
        is_returned = signature.returns_reference and [each.type for each in written] == ["Tensor"] == [
            *signature.results
        ]
        marked = "Tensor(a!)" if is_returned else "Tensor!"
        items = [f"{p.type.replace('Tensor', marked) if p in written else p.type} {p.name}" for p in parameters]
        items = [item + default for item, default in zip(items, self._defaults(items, annotations, at), strict=True)]
        if (positional := [each.keyword_only for each in annotations].count(False)) < len(items):
            items.insert(positional, "*")
        schema = _parse(items, [marked] if is_returned else signature.results, at).named(name)
        doc = next(filter(None, map(string_of, extras)), "").strip()
        releases_gil = any(index_of(extra, "gil_scoped_release") is not None for extra in extras)
        return Inferred(schema, guess, doc, releases_gil)

    def _defaults(self, items: list[str], annotations: list[_Annotation], at: Location) -> list[str]:
        """`=value` or nothing, for each argument."""
        defaults = []
        is_before_required = False
        for item, given in reversed(list(zip(items, annotations, strict=True))):
            default = "" if is_before_required else _default(item, given.default, at)
            if given.default and not default:
                text = spelling(given.default)[:80]
                cause = "a later argument has none" if is_before_required else f"`{text}` is no literal of its type"
                self._diagnostics.warning(given.default[0].location, f"the default is left out: {cause}")
            is_before_required |= not default and not given.keyword_only
            defaults.append(default)
        return defaults[::-1]

    def _signature(self, expression: list[Token], scope: Scope, at: Location) -> Signature:
        start = int(index_of(expression, "+") == 0)
        if index_of(expression, "[") == start:
            return read_signature(self._lambda(expression[start:], scope, at), self._declarations)
        address, cast = _without_cast(expression)
        name, end = _read_callee(address, int(index_of(address, "&") == 0))
        if not name or end < len(address):
            raise InputError(at, f"`{spelling(expression)[:80]}` is neither a function's name nor a lambda")
        functions = self._functions(name, scope, address[0], at)
        reader = TypeReader(self._declarations, at, frozenset())
        return self._choose(name, functions, at, None if cast is None else reader.parameters(cast, scope))

    def _choose(
        self, name: Name, functions: list[Function], at: Location, cast: tuple[Parameter, ...] | None
    ) -> Signature:
        """The signature that the function's declarations agree on. `cast` chooses among overloads."""
        found = [self._read(function) for function in functions]
        signatures = [each for each in found if isinstance(each, Signature)]
        errors = [each for each in found if isinstance(each, InputError)]
        if cast is not None:
            signatures = [each for each in signatures if _types(each.parameters) == _types(cast)]
        if errors and (cast is None or not signatures):
            raise InputError(at, f"{errors[0]} (see {errors[0].location})")
        if len({(_types(each.parameters), each.results) for each in signatures}) != 1:
            problem = "its declarations differ" if signatures else "none of its declarations fits the cast"
            raise InputError(at, f"`{'::'.join(name)}` does not name one function: {problem}")
        # A prototype may leave out names, and the const of a value.
        columns = zip(*(each.parameters for each in signatures), strict=True)
        return signatures[0]._replace(parameters=tuple(map(_merge, columns)))

    def _functions(self, name: Name, scope: Scope, use: Token, at: Location) -> list[Function]:
        """The declarations that are compiled with `use`. A build is taken to be for ROCm only if `use` says so."""
        functions = self._declarations.functions(name, scope)
        if not functions:
            raise UndeclaredError(at, f"none of the files declares `{'::'.join(name)}`; add the one that does")
        if len(functions) > MAX_DECLARATIONS:
            raise InputError(at, f"`{name[-1]}` has more declarations than the limit of {MAX_DECLARATIONS}")
        functions = [each for each in functions if not use.excludes(each.name)] or functions
        return [each for each in functions if use.is_for_rocm or not each.name.is_for_rocm] or functions

    def _read(self, function: Function) -> Signature | InputError:
        place = function.name.location
        if place not in self._signatures:
            try:
                self._signatures[place] = read_signature(function, self._declarations)
            except InputError as error:
                self._signatures[place] = error
        return self._signatures[place]

    def _lambda(self, tokens: list[Token], scope: Scope, at: Location) -> Function:
        position = split_brackets(tokens, 0)[1]
        has_parameters = index_of(tokens[position:], "(") == 0
        parameters, position = split_brackets(tokens, position) if has_parameters else ([], position)
        rest = tokens[position:]
        opening = index_of(rest, "{") or 0
        if (arrow := index_of(rest[:opening], "->")) is not None:
            return Function(tokens[0], rest[arrow + 1 : opening], parameters, scope)
        values = [index for index in range(1, len(rest)) if rest[index - 1].is_("return") and not rest[index].is_(";")]
        if not values:
            return Function(tokens[0], [tokens[0]._replace(kind="word", text="void")], parameters, scope)
        # Most lambdas only adapt the arguments of a function, and return what it does.
        name, end = _read_callee(rest, values[0])
        if name and index_of(rest[end:], "(") == 0 and spelling(rest[split_brackets(rest, end)[1] :]) == ";}":
            callees = self._declarations.functions(name, scope)[: MAX_DECLARATIONS + 1]
            if len({spelling(callee.result) for callee in callees}) == 1 and not callees[0].template_parameters:
                return Function(tokens[0], [t for t in callees[0].result if not t.is_("&")], parameters, scope)
        raise InputError(at, "the lambda does not say what it returns; write `-> type` after its parameters")


def _read_callee(tokens: list[Token], start: int) -> tuple[Name, int]:
    """A function's name, and the position after it and any template arguments."""
    name, end = read_name(tokens, start)
    return name, split_brackets(tokens, end)[1] if index_of(tokens[end : end + 1], "<") == 0 else end


def _without_cast(tokens: list[Token]) -> tuple[list[Token], list[list[Token]] | None]:
    """The function's address, and the parameters of the overload that a cast around it chooses."""
    name, position = read_name(tokens)
    if name and name[-1] in ("overload_cast", "static_cast") and position < len(tokens):
        types, position = split_brackets(tokens, position)
        address = split_brackets(tokens, position)[0][0]
        return address, types if name[-1] == "overload_cast" else _pointer_parameters(types[0])
    if index_of(tokens, "(") == 0:
        types, position = split_brackets(tokens, 0)
        return (tokens[position:], _pointer_parameters(types[0])) if position < len(tokens) else (types[0], None)
    return tokens, None


def _pointer_parameters(type_: list[Token]) -> list[list[Token]] | None:
    """The parameters in `Result (*)(parameters)`."""
    star = index_of(type_, "(")
    return None if star is None else split_brackets(type_, split_brackets(type_, star)[1])[0]


def _types(parameters: tuple[Parameter, ...]) -> tuple[tuple[str, bool], ...]:
    return tuple((each.type, each.access == "reference") for each in parameters)


def _merge(declared: tuple[Parameter, ...]) -> Parameter:
    name = next((each.name for each in declared if each.name), "")
    return next((each for each in declared if each.access == "const"), declared[0])._replace(name=name)


def _annotations(extras: list[list[Token]]) -> list[_Annotation]:
    """Reads `py::arg("x") = 1`, `"x"_a = 1`, `py::arg_v("x", 1)` and `py::kw_only()`."""
    annotations = []
    keyword_only = False
    for extra in extras:
        function, position = read_name(extra)
        equals = index_of(extra, "=")
        default = [] if equals is None else extra[equals + 1 :]
        if len(extra) > 1 and extra[0].kind == "string" and extra[1].is_("_a"):
            name = extra[0].text
        elif function and function[-1] in ("arg", "arg_v"):
            first, *others = split_brackets(extra, position)[0]
            name, default = string_of(first) or "", others[0] if others else default
        else:
            keyword_only |= function[-1:] == ("kw_only",)
            continue
        if name and not (name.isascii() and name.isidentifier()):
            raise InputError(extra[0].location, f"the argument's name `{name[:80]}` is no identifier")
        annotations.append(_Annotation(name, default, keyword_only))
    return annotations


def _guess_writes(
    name: OperatorName, parameters: list[Parameter], results: tuple[str, ...]
) -> tuple[list[Parameter], str]:
    """The tensors to mark as written, and a sentence that says why."""
    tensors = [each for each in parameters if each.type.startswith("Tensor")]
    mutable = [each for each in tensors if each.access != "const"] or tensors
    if not results:
        may_be_outputs = mutable
    elif _BACKWARD.search(name.base):  # it reads the outputs of the forward pass
        may_be_outputs = []
    else:
        may_be_outputs = [each for each in tensors if each.access != "const" or each.type.endswith("?")]
    rules = {
        "the reference is not const": [each for each in tensors if each.access == "reference"],
        "the operator's name ends in `_`": tensors[:1] if name.looks_in_place else [],
        "the name suggests an output": [each for each in may_be_outputs if _OUTPUT.fullmatch(each.name)],
    }
    if not (results or any(rules.values())):
        rules = {"the function returns nothing": mutable}
    reasons: dict[Parameter, str] = {}
    for reason, found in rules.items():
        reasons |= {each: reason for each in found if each not in reasons}
    written = [each for each in tensors if each in reasons]
    names = ", ".join(f"`{each.name}`" for each in written)
    why = ", or ".join(dict.fromkeys(reasons.values()))
    return written, f"it writes {names} and no other tensor, since {why}" if written else ""


def _default(item: str, tokens: list[Token], at: Location) -> str:
    """`=value`, or nothing if the tokens are no literal that fits the argument."""
    value = read_value(tokens) if len(tokens) <= MAX_DECLARATION_LENGTH else None
    try:
        return f"={value}" if value and _parse([f"{item}={value}"], (), at) else ""
    except InputError:
        return ""


def _parse(items: list[str], results: tuple[str, ...] | list[str], at: Location) -> Schema:
    """The schema's parser owns the rules of a valid one. Its errors would point into text that is in no file."""
    try:
        return parse_schema(Scalar(at, f"f({', '.join(items)}) -> ({', '.join(results)})", is_plain=False), "")
    except InputError as error:
        raise InputError(at, str(error)) from None
