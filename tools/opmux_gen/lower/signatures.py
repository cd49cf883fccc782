"""The C++ signatures of an operator: for callers, for the dispatcher, for kernels and for the shape function.

One schema type has several C++ types, depending on where it stands; a Convention names such a place. translate() turns
the variables of one signature into the arguments for another.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from functools import cache, wraps
from typing import NamedTuple, TypeVar

from ..model.library import Library
from ..model.operator import Field, Operator
from ..model.schema import Argument, Constant, Schema
from ..model.types import KINDS, TENSOR, BaseType, ListType, OptionalType, Type, without_optional
from . import names
from .literals import enumerator, number_literal, string_literal, string_view_literal

_T = TypeVar("_T")


class Convention(Enum):
    BORROWED = "a parameter of a caller's function, a wrapper or a kernel"
    OWNED = "a result"
    SHAPE = "a parameter of a shape function"
    PRECOMPUTED = "a field of a shape function's result"

    __hash__ = object.__hash__  # Enum.__hash__ is slow, and every cache here is keyed on a convention


_SPECIAL = {
    Convention.BORROWED: {"String": "std::string_view"},
    Convention.OWNED: {},
    Convention.SHAPE: {"String": "std::string_view", "Tensor": "opmux::TensorMeta", "SymInt": "opmux::Dim"},
    Convention.PRECOMPUTED: {"Int": "opmux::Dim", "SymInt": "opmux::Dim"},
}


@cache
def value_type(type_: Type, convention: Convention) -> str:
    if isinstance(type_, OptionalType):
        return f"std::optional<{value_type(type_.element, convention)}>"
    if isinstance(type_, ListType):
        element = value_type(type_.element, convention)
        is_view = convention in (Convention.BORROWED, Convention.SHAPE)
        return f"opmux::Span<const {element}>" if is_view else f"std::vector<{element}>"
    return _SPECIAL[convention].get(type_.kind) or KINDS[type_.kind].cpp_type


@cache
def _parameter_type(type_: Type, convention: Convention) -> str:
    by_reference = without_optional(type_) == TENSOR or (isinstance(type_, BaseType) and type_.kind == "Scalar")
    return f"const {value_type(type_, convention)}&" if by_reference else value_type(type_, convention)


def _result_type(schema: Schema) -> str:
    types = [value_type(result.type, Convention.OWNED) for result in schema.returns]
    if len(types) > 1:
        return f"std::tuple<{', '.join(types)}>"
    return types[0] if types else "void"


def per_signature(function: Callable[[Schema], _T]) -> Callable[[Schema], _T]:
    """Caches a function of a schema by the text of its signature, which hashes far faster than the schema does."""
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
    """The argument's name in the schema, by which translate() matches it."""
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
        """The variables that the function's body can use, by their names in the schema."""

    @property
    def function_type(self) -> str:
        return f"{self.result}({self.parameter_types})"

    def local(self, name: str) -> str:
        """A name for a local variable that no parameter has."""
        return names.variable_name(name, self.variables) if name in self.variables else name


@cache
def _parameter(key: str, variable: str, type_: Type, convention: Convention) -> Parameter:
    cpp_type = _parameter_type(type_, convention)
    declaration, expression = f"{cpp_type} {variable}", Expression(variable, convention)
    return Parameter(key, variable, type_, convention, cpp_type, declaration, expression)


@cache
def _is_safe(name: str, convention: Convention) -> bool:
    """Precomputed fields are not renamed for fear of a macro, since authors write them."""
    may_be_macro = names.may_be_macro(name) and convention is not Convention.PRECOMPUTED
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
    """The signature of a wrapper and of an unstructured kernel, with the arguments in schema order."""
    result = "void" if schema.returns_only_arguments else _result_type(schema)
    return Signature(result, parameters_for(schema.arguments, Convention.BORROWED))


@per_signature
def caller_signature(schema: Schema) -> Signature:
    """The signature of a function such as demo::add_out, with the outputs first."""
    dispatched = dispatcher_signature(schema)
    if not (schema.outs or schema.returns_only_arguments):
        return dispatched
    outs = [out.name for out in schema.outs]
    return Signature(
        _result_type(schema), sorted(dispatched.parameters, key=lambda parameter: parameter.key not in outs)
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
        declarations[-index] += f" = {_default_expression(argument.default.value, argument.type)}"
    return tuple(declarations)


_with_all_defaults = per_signature(_with_defaults)


def _default_expression(value: Constant, type_: Type) -> str:
    if value is None:
        return "std::nullopt"
    if isinstance(type_, OptionalType):
        expression = _default_expression(value, type_.element)
        is_braced = isinstance(type_.element, ListType)
        return value_type(type_.element, Convention.BORROWED) + expression if is_braced else expression
    if isinstance(type_, ListType):
        assert isinstance(value, tuple)
        return f"{{{', '.join(_default_expression(item, type_.element) for item in value)}}}"
    if not isinstance(value, str):
        assert not isinstance(value, tuple)
        return number_literal(value)
    if type_.kind == "Device":
        return f"opmux::parse_device({string_literal(value)})"
    return string_view_literal(value) if type_.kind == "String" else enumerator(type_.kind, value)


def structured_kernel_signature(out: Operator) -> Signature:
    if count := out.declaration and len(out.declaration.data_dependent):  # it returns the sizes that it decides
        result = "int64_t" if count == 1 else f"std::array<int64_t, {count}>"
        return Signature(result, dispatcher_signature(out.schema).parameters)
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
    """It leaves out the first parameter, which is always an `opmux::Meta&`."""

    @property
    def name(self) -> str:
        return f"{self.stem}_meta"

    @property
    def local_result(self) -> str:
        """The result type as it is written inside the namespace `<library>::kernels`."""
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


def members(parameters: Iterable[Parameter], struct: str) -> dict[str, Expression]:
    """A scope that holds the fields of the variable `struct`."""
    return {p.key: Expression(f"{struct}.{p.variable}", p.convention) for p in parameters}


def tensor_options_of(tensor: str) -> dict[str, Expression]:
    """The dtype, device and so on that a factory's functional form takes, read from its `out=` form's output."""
    options = {"dtype": f"{tensor}.dtype()", "device": f"{tensor}.device()"}
    options |= {"layout": "opmux::Layout::Strided", "pin_memory": "false"}
    return {key: Expression(text) for key, text in options.items()}


def translate(scope: Mapping[str, Expression], wanted: Iterable[Parameter]) -> list[str]:
    """The arguments for the parameters `wanted`, made from the variables in scope."""
    return [
        found.text if (found := scope[p.key]).convention is p.convention else convert(found, p.type, p.convention)
        for p in wanted
    ]


def convert(expression: Expression, type_: Type, target: Convention) -> str:
    """Writes out a conversion between conventions, unless C++ makes it implicitly."""
    text, source = expression
    if value_type(type_, source) == value_type(type_, target):
        return text
    present = without_optional(type_)
    if source is Convention.PRECOMPUTED:
        if isinstance(present, ListType):
            return f"opmux::detail::to_integers({text})"
        return f"{text}.value()" if type_.leaf.kind in ("Int", "SymInt") else text
    if not isinstance(present, ListType) or source is Convention.OWNED:
        return text
    if target is Convention.SHAPE:
        return f"opmux::detail::convert_list<{value_type(present.element, target)}>({text})"
    if isinstance(type_, OptionalType):
        return f"{text} ? std::optional({text}->to_vector()) : std::nullopt"
    return f"{text}.to_vector()"
