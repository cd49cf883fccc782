"""Reads the fields of a declaration that hold for the whole call, and checks the declaration as a whole."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from itertools import islice

from ...model.backend import CUDA, META, ROCM, SKIPPED_KEYS
from ...model.declaration import (
    ALL_BACKENDS,
    Constant,
    DataDependentSize,
    Declaration,
    DTypeParameter,
    Formula,
    Requirement,
    spell_choice,
)
from ...model.diagnostics import Diagnostics, InputError, suggest
from ...model.dtypes import DTYPES, SPELLINGS
from ...model.expression import Name, Read, Value, names_in, nodes_in
from ...model.operator import Operator
from ...model.types import without_optional
from ..fields import REQUIREMENT, read_dtype, read_key
from ..limits import MAX_CLAUSES, MAX_COMBINATIONS, MAX_EVALUATED_TERMS, MAX_INSTANCES
from ..syntax.cursor import parse_number
from ..yaml.nodes import Mapping, Node, Scalar, Sequence
from .bindings import Bindings
from .names import INTEGER, TEXT, TRUTH, Names, Place, type_of
from .tensors import TensorsReader

FIELDS = ("dtypes", "tensors", "constants", "require", "data_dependent")
_CONSTANT_TYPES = {INTEGER: "int", TRUTH: "bool", TEXT: "str"}
_CONSTANT_TEXT = re.compile(r"[\w.+-]*", re.ASCII)
_INT_MAX = (1 << 31) - 1


def read_declaration(entry: Mapping, op: Operator, keys: Collection[str], diagnostics: Diagnostics) -> Declaration:
    if op.structured_delegate:
        field = next(entry.keys[name] for name in FIELDS if name in entry.keys)
        delegate = op.structured_delegate.name.unqualified
        raise InputError(field.location, f"`{field.text}` belongs on the delegate `{delegate}`, for all its forms")
    dtypes, descriptions, constants, decided = (
        entry.values.get(name, Mapping(entry.location)).as_mapping(f"`{name}`")
        for name in ("dtypes", "tensors", "constants", "data_dependent")
    )
    errors_before = diagnostics.error_count
    parameters = _read_dtypes(dtypes, op, keys, diagnostics)
    names = Names(op, dtypes.keys)
    tensors = TensorsReader(op, names, diagnostics)
    for name, settings in descriptions.pairs():
        with diagnostics:
            tensors.read(name, settings.as_mapping(f"the description of `{name.text}`"))
    declaration = Declaration(
        tuple(parameters),
        tensors.arguments(),
        tensors.results(),
        tuple(tensors.aliases),
        fallbacks=tuple(tensors.fallbacks.items()),
    )
    # Each step needs the names of the one before, and a field that could not be read may be the one that has a name.
    if diagnostics.error_count > errors_before:
        return declaration
    bounds = [pair for each in (decided, *tensors.data_dependent) for pair in each.pairs()]
    declaration = declaration._replace(
        constants=_read_constants(constants, names, diagnostics),
        requirements=_read_requirements(entry.values.get("require"), names, diagnostics),
        data_dependent=_read_data_dependent(bounds, names, diagnostics),
    )
    if diagnostics.error_count == errors_before:
        bindings = Bindings(declaration, names)
        bindings.check(dtypes.keys.values(), [name for name, _ in bounds], diagnostics)
        _check_constants(declaration, constants, bindings, diagnostics)
        _check_texts(declaration, names, diagnostics)
        _check_copies(declaration, op, descriptions, diagnostics)
        if bounds and op.structured:
            _check_structured_bounds(declaration, op, bounds[0][0])
    if diagnostics.error_count == errors_before and (declaration.constants or declaration.requirements):
        _check_instances(declaration, entry)
    return declaration


# `dtypes`


def _read_dtypes(field: Mapping, op: Operator, keys: Collection[str], diagnostics: Diagnostics) -> list[DTypeParameter]:
    """A name whose choices are wrong is kept, with none, so that its uses are no further mistakes."""
    parameters = []
    for name, value in field.pairs():
        by_key: dict[str, tuple[str, ...]] = {}
        with diagnostics:
            _check_name(name, op)
            by_key = _by_key(value, op, keys) if isinstance(value, Mapping) else {ALL_BACKENDS: _choices(value)}
        parameters.append(DTypeParameter(name.text, by_key))
    if math.prod(len(parameter.choices) for parameter in parameters) > MAX_INSTANCES:
        diagnostics.error(field.location, f"these dtypes make more instances than the limit of {MAX_INSTANCES:,}")
    return parameters


def _check_name(name: Scalar, op: Operator) -> None:
    if name.as_identifier("a name in `dtypes`") in SPELLINGS:
        raise InputError(name.location, f"`{name.text}` is a dtype; choose a name such as `T`")
    for argument in op.schema.arguments:
        if argument.name == name.text and str(without_optional(argument.type)) != "ScalarType":
            raise InputError(name.location, f"`{name.text}` is also an argument, and not a `ScalarType`")


def _choices(node: Node) -> tuple[str, ...]:
    choices: list[str] = []
    for word in node.as_words("a list of dtypes"):
        dtype = read_dtype(word)
        if dtype in choices:
            raise InputError(word.location, f"`{dtype}` is listed twice")
        if not DTYPES[dtype].cpp_type:
            raise InputError(word.location, f"`{dtype}` has no C++ type for a kernel to be instantiated with")
        choices.append(dtype)
    if not choices:
        raise InputError(node.location, "the list of dtypes is empty")
    return tuple(choices)


def _by_key(table: Mapping, op: Operator, keys: Collection[str]) -> dict[str, tuple[str, ...]]:
    by_key: dict[str, tuple[str, ...]] = {}
    for spelling, value in table.pairs():
        for word in spelling.as_words("a dispatch key"):
            key = read_key(word, keys, by_key)
            by_key[key] = _choices(value)
    for key, kernel in op.dispatch.items():
        is_covered = key in by_key or (key == ROCM and CUDA in by_key)
        if kernel and not is_covered and key != META and key not in SKIPPED_KEYS:
            raise InputError(table.location, f"`{key}` has a kernel, but no dtypes here")
    if not by_key:
        raise InputError(table.location, "the list of dtypes is empty")
    return by_key


# `constants`


def _read_constants(field: Mapping, names: Names, diagnostics: Diagnostics) -> tuple[Constant, ...]:
    if len(field.keys) > MAX_CLAUSES:
        raise InputError(field.location, f"there are more constants than the limit of {MAX_CLAUSES}")
    constants = []
    for key, value in field.pairs():
        with diagnostics:
            name = key.as_identifier("a name in `constants`")
            if name in names.parameters:
                raise InputError(key.location, f"`{name}` is also in `dtypes`")
            if name in names.arguments or name in names.dimensions:
                constants.append(_listed_constant(key, value, names))
            elif isinstance(value, Sequence):
                hint = suggest(name, (*names.arguments, *names.dimensions)) or "; a new name needs a condition"
                raise InputError(key.location, f"`{name}` is neither an argument nor a dimension{hint}")
            else:
                with diagnostics:
                    condition = names.condition(value.as_scalar(f"the condition of `{name}`"))
                    constants.append(Constant(name, "bool", condition, (False, True)))
                names.conditions.append(name)
    return tuple(constants)


def _listed_constant(key: Scalar, values: Node, names: Names) -> Constant:
    name, type_ = key.text, "int"
    if argument := names.arguments.get(name):
        type_ = _CONSTANT_TYPES.get(type_of(argument) or "", "")
        if not type_ or argument.type != without_optional(argument.type):
            message = f"`{name}` is `{argument.type}`, but a constant must be `int`, `bool` or `str`"
            raise InputError(key.location, f"{message}; a new name can stand for a condition on it")
    choices: dict[Value | None, None] = {}
    for word in values.as_words(f"the values of `{name}`"):
        choice = _constant_value(word, name, type_)
        if choice in choices:
            raise InputError(word.location, f"`{spell_choice(choice)}` is listed twice")
        choices[choice] = None
    if not choices:
        raise InputError(values.location, f"the list of values for `{name}` is empty")
    source = Name(name) if type_ == "int" else Read("argument", name, text=name)
    return Constant(name, type_, Formula(source, name), tuple(sorted(choices, key=lambda choice: choice is None)))


def _constant_value(word: Scalar, name: str, type_: str) -> Value | None:
    what = f"a value of `{name}`"
    if type_ == "bool":
        return word.as_bool(what)
    if word.text == "other":
        return None
    if type_ == "str":
        if not _CONSTANT_TEXT.fullmatch(word.text):
            raise word.mismatch(what, "made of letters, digits and `_.+-`, since it names an enumerator")
        return word.text
    number = parse_number(word.text, word)
    if not isinstance(number, int) or abs(number) > _INT_MAX:
        raise word.mismatch(what, "`other`, or an integer that fits 32 bits")
    return number


def _check_constants(declaration: Declaration, field: Mapping, bindings: Bindings, diagnostics: Diagnostics) -> None:
    for constant in declaration.constants:
        if constant.type == "int" and constant.name not in bindings.always:
            message = f"some calls give `{constant.name}` no value; a new name can stand for a condition on it"
            diagnostics.error(field.keys[constant.name].location, message)


def _check_instances(declaration: Declaration, entry: Mapping) -> None:
    at = (entry.keys.get("constants") or entry.keys["require"]).location
    dtypes = [parameter.choices for parameter in declaration.parameters]
    combinations = math.prod(map(len, dtypes)) * math.prod(len(each.choices) for each in declaration.constants)
    if combinations > MAX_COMBINATIONS:
        message = f"the dtypes and constants have {combinations:,} combinations, and the limit is {MAX_COMBINATIONS:,}"
        raise InputError(at, message)
    terms = sum(1 for each in declaration.requirements for _ in nodes_in(each.condition.expression))
    if combinations * terms > MAX_EVALUATED_TERMS:
        message = f"{combinations:,} combinations times {terms:,} terms in `require` exceed the limit of"
        raise InputError(entry.keys["require"].location, f"{message} {MAX_EVALUATED_TERMS:,}")
    count = len(list(islice(declaration.instances(dtypes), MAX_INSTANCES + 1)))
    if count > MAX_INSTANCES:
        message = f"the dtypes and constants make more instances than the limit of {MAX_INSTANCES:,}"
        raise InputError(at, f"{message}; list fewer values, or rule some combinations out with `require`")
    if count == 0:
        raise InputError(entry.keys["require"].location, "no call can meet these conditions")


# `require`


def _read_requirements(field: Node | None, names: Names, diagnostics: Diagnostics) -> tuple[Requirement, ...]:
    if isinstance(field, Sequence) and len(field.items) > MAX_CLAUSES:
        raise InputError(field.location, f"there are more requirements than the limit of {MAX_CLAUSES}")
    requirements = []
    for item in [] if not field or field.is_null else field.items if isinstance(field, Sequence) else [field]:
        with diagnostics:
            if isinstance(item, Mapping):
                values = REQUIREMENT.read(item, diagnostics)
            else:
                values = {"that": item.as_scalar("a condition")}
            if "that" in values:
                message = " ".join(values["else"].text.split()) if "else" in values else ""
                requirements.append(Requirement(names.condition(values["that"]), message))
    return tuple(requirements)


def _check_texts(declaration: Declaration, names: Names, diagnostics: Diagnostics) -> None:
    """A misspelt text would turn its condition off without a sign."""
    listed = {each.name: each.choices for each in declaration.constants if None not in each.choices}
    for name, text, location in names.compared_texts:
        if name in listed and text not in listed[name]:
            hint = suggest(text, list(map(str, listed[name])))
            diagnostics.error(location, f"`{name}` is never `{text}`, which `constants` does not list{hint}")


def _check_copies(declaration: Declaration, op: Operator, descriptions: Mapping, diagnostics: Diagnostics) -> None:
    """The kernel sees the copy's strides, so a condition on the caller's would mislead it."""
    strided = {read.name for read in declaration.reads if read.what == "stride"}
    for tensor in declaration.arguments:
        if tensor.is_copied and (tensor.name in strided or op.precomputed):
            why = "nothing can be `precomputed` from it" if op.precomputed else "no expression can use its strides"
            message = f"`{tensor.name}` is copied to make it contiguous, so {why}"
            diagnostics.error(descriptions.keys[tensor.name].location, message)


# `data_dependent`


def _read_data_dependent(
    pairs: list[tuple[Scalar, Node]], names: Names, diagnostics: Diagnostics
) -> tuple[DataDependentSize, ...]:
    """Several results may repeat a size, with the same bound."""
    sizes: dict[str, DataDependentSize] = {}
    for key, value in pairs:
        with diagnostics:
            name = key.as_identifier("a name in `data_dependent`")
            bound = None if value.is_null else names.size(value.as_scalar(f"the bound of `{name}`"), Place.BOUND)
            if sizes.setdefault(name, DataDependentSize(name, bound)).bound != bound:
                raise InputError(value.location, f"`{name}` has another bound above")
    return tuple(sizes.values())


def _check_structured_bounds(declaration: Declaration, op: Operator, first: Scalar) -> None:
    """A structured kernel is given outputs of the greatest size, and fills their beginnings."""
    decided = {size.name for size in declaration.data_dependent}
    sizes = [size for result in declaration.results if result for shape in result.shapes for size in shape.expressions]
    if not all(size.bound for size in declaration.data_dependent):
        problem = "each needs a bound"
    elif op.precomputed or not declaration.determines_all_results:
        problem = "each output needs one dtype and one shape, and nothing can be `precomputed`"
    elif any(each.name in decided for size in sizes if not isinstance(size, Name) for each in names_in(size)):
        problem = "each must be a whole size, outside any arithmetic"
    else:
        return
    raise InputError(first.location, f"for a structured operator's data-dependent sizes, {problem}")
