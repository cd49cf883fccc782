"""The C++ signatures that an operator has: for callers, for the dispatcher, for kernels and for the shape function."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, wraps
from typing import NamedTuple, TypeVar

from ..model.library import Library
from ..model.operator import Field, Operator
from ..model.schema import Argument, Schema
from ..model.types import Type
from . import names
from .cpp_types import Convention, kernel_result_type, parameter_type, result_type
from .literals import default_expression

_T = TypeVar("_T")


def per_signature(function: Callable[[Schema], _T]) -> Callable[[Schema], _T]:
    """Caches a function that ignores the schema's name. The key is text, which hashes far faster than the model."""
    known: dict[str, _T] = {}

    @wraps(function, updated=())
    def cached(schema: Schema) -> _T:
        found = known.get(schema.signature)
        if found is None:
            found = known[schema.signature] = function(schema)
        return found

    return cached


class Expression(NamedTuple):
    text: str
    convention: Convention = Convention.BORROWED


class Parameter(NamedTuple):
    key: str
    """Its name in the schema, by which translate() matches it."""
    variable: str
    type: Type
    convention: Convention
    cpp_type: str
    declaration: str
    expression: Expression


class Signature:
    __slots__ = ("declarations", "parameter_types", "parameters", "result", "scope", "variables")

    def __init__(self, result: str, parameters: Sequence[Parameter]) -> None:
        self.result = result
        self.parameters = parameters
        keys, self.variables, _, _, types, self.declarations, expressions = (
            zip(*parameters, strict=True) if parameters else [()] * len(Parameter._fields)
        )
        self.parameter_types = ", ".join(types)
        self.scope: dict[str, Expression] = dict(zip(keys, expressions, strict=True))
        """What the body of a function with this signature can pass on."""

    @property
    def function_type(self) -> str:
        return f"{self.result}({self.parameter_types})"

    def local(self, name: str) -> str:
        """A name for a variable beside the parameters."""
        return names.variable_name(name, self.variables) if name in self.variables else name


@cache
def _parameter(key: str, variable: str, type_: Type, convention: Convention) -> Parameter:
    cpp_type = parameter_type(type_, convention)
    declaration, expression = f"{cpp_type} {variable}", Expression(variable, convention)
    return Parameter(key, variable, type_, convention, cpp_type, declaration, expression)


@cache
def _is_safe(name: str, convention: Convention) -> bool:
    """Any long name in capitals could be a macro, such as BUFSIZ. A field keeps its name, which authors write."""
    may_be_macro = name.isupper() and len(name) > 2 and convention is not Convention.PRECOMPUTED
    return not (may_be_macro or name in names.CPP_RESERVED)


def parameters_for(items: Sequence[Argument | Field], convention: Convention) -> list[Parameter]:
    parameters = []
    for item in items:
        key = item.name
        variable = key if _is_safe(key, convention) else names.variable_name(key, [each.name for each in items])
        parameters.append(_parameter(key, variable, item.type, convention))
    return parameters


@per_signature
def dispatcher_signature(schema: Schema) -> Signature:
    """Also that of an unstructured kernel."""
    return Signature(kernel_result_type(schema), parameters_for(schema.arguments, Convention.BORROWED))


@per_signature
def caller_signature(schema: Schema) -> Signature:
    """Outputs come first."""
    dispatched = dispatcher_signature(schema)
    if not (schema.outs or schema.returns_only_arguments):
        return dispatched
    outs = [out.name for out in schema.outs]
    return Signature(
        result_type(schema), sorted(dispatched.parameters, key=lambda parameter: parameter.key not in outs)
    )


def caller_declarations(op: Operator) -> tuple[str, ...]:
    """The parameters of a caller's function, with their defaults."""
    if op.cpp_no_default_args:
        return _with_defaults(op.schema, op.cpp_no_default_args)
    return _with_all_defaults(op.schema)


def _with_defaults(schema: Schema, excepted: frozenset[str] = frozenset()) -> tuple[str, ...]:
    """In C++, only the trailing parameters can have defaults."""
    declarations = list(caller_signature(schema).declarations)
    for index, argument in enumerate(reversed(schema.inputs), start=1):
        if not argument.default or argument.name in excepted:
            break
        declarations[-index] += f" = {default_expression(argument.default.value, argument.type)}"
    return tuple(declarations)


_with_all_defaults = per_signature(_with_defaults)


def structured_kernel_signature(out: Operator) -> Signature:
    if not out.precomputed:
        return dispatcher_signature(out.schema)
    replacements = dict(out.precomputed.replacements)
    inputs: Iterable[Argument | Field] = (item for a in out.schema.inputs for item in replacements.get(a.name, (a,)))
    items = [*inputs, *out.precomputed.additions, *out.schema.outs]
    return Signature("void", parameters_for(items, Convention.BORROWED))


def helper_signature(op: Operator) -> Signature:
    """The parameters of `<name>_inputs` and `<name>_results`."""
    return Signature(
        "", parameters_for(op.schema.inputs if op.structured else op.schema.arguments, Convention.BORROWED)
    )


class ShapeFunction(NamedTuple):
    stem: str
    signature: Signature
    """Without the first parameter, the `opmux::Meta&`."""

    @property
    def name(self) -> str:
        return f"{self.stem}_meta"

    @property
    def local_result(self) -> str:
        """As `<library>::kernels` spells it."""
        return self.signature.result.rpartition("::")[2]

    @property
    def declarations(self) -> list[str]:
        return [f"opmux::Meta& {self.signature.local('meta')}", *self.signature.declarations]

    @property
    def function_type(self) -> str:
        types = self.signature.parameter_types
        return f"{self.signature.result}(opmux::Meta&{', ' if types else ''}{types})"


def shape_function(out: Operator, library: Library) -> ShapeFunction:
    stem = names.shape_function_stem(out, library)
    result = f"::{library.owner}::kernels::{stem}_precomputed" if out.precomputed else "void"
    return ShapeFunction(stem, Signature(result, _shape_parameters(out.schema)))


@per_signature
def _shape_parameters(schema: Schema) -> list[Parameter]:
    return parameters_for(schema.inputs, Convention.SHAPE)
