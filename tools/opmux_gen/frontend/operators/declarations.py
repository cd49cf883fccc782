"""Reads an entry's `dtypes` and `tensors` into a Declaration, and checks that a call gives each name in it a value."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ...model.backend import CPU, CUDA, KEY_SYNONYMS, META, ROCM, SKIPPED_KEYS
from ...model.declaration import ALL_BACKENDS, Declaration, DeclaredTensor, DTypeParameter, Shape
from ...model.diagnostics import Diagnostics, InputError, Location, suggest
from ...model.dtypes import DTYPES, SPELLINGS
from ...model.expression import Expression, Name, names_in, solvable_names
from ...model.operator import Operator
from ...model.schema import Argument, Schema
from ...model.types import TENSOR, without_optional
from .. import fields
from ..fields import read_dtype
from ..limits import MAX_INSTANCES, MAX_RANK
from ..syntax.expression import parse_size
from ..yaml.nodes import Mapping, Node, Scalar, Sequence, suggest_key

_ELLIPSIS = "..."
_UNNAMED_RESULT = "return"
_HOST_ALIGNMENT = 64
_BINDING_TYPES = ("int", "SymInt", "ScalarType")


class _Use(NamedTuple):
    """A name, or `...`, where a tensor's description has it."""

    name: str
    location: Location
    in_result: bool
    is_dtype: bool = False


def read_declaration(entry: Mapping, op: Operator, keys: Collection[str], diagnostics: Diagnostics) -> Declaration:
    if op.structured_delegate:
        field = entry.keys.get("dtypes") or entry.keys["tensors"]
        delegate = op.structured_delegate.name.unqualified
        raise InputError(field.location, f"`{field.text}` belongs on the delegate `{delegate}`, for all its forms")
    dtypes, tensors = (
        entry.values.get(name, Mapping(entry.location)).as_mapping(f"`{name}`") for name in ("dtypes", "tensors")
    )
    errors_before = diagnostics.error_count
    parameters = _read_dtypes(dtypes, op, keys, diagnostics)
    reader = _TensorsReader(op, [parameter.name for parameter in parameters], diagnostics)
    for name, settings in tensors.pairs():
        with diagnostics:
            reader.read(name, settings.as_mapping(f"the description of `{name.text}`"))
    declaration = Declaration(tuple(parameters), reader.arguments(), reader.results(), tuple(reader.aliases))
    # A description that could not be read may be the one that binds a name.
    if diagnostics.error_count == errors_before:
        _check_bindings(declaration, op.schema, dtypes.keys, reader.uses, diagnostics)
    return declaration


def read_key(word: Scalar, keys: Collection[str], earlier: Collection[str]) -> str:
    key = KEY_SYNONYMS.get(word.text, word.text)
    if key not in keys:
        raise InputError(word.location, f"unknown dispatch key `{key}`{suggest_key(key, keys)}")
    if key in earlier:
        raise InputError(word.location, f"the dispatch key `{key}` is given twice")
    return key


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


# `tensors`


class _TensorsReader:
    """The outputs of a structured operator count as its results. Other mutable tensors are arguments."""

    def __init__(self, op: Operator, parameters: list[str], diagnostics: Diagnostics) -> None:
        self._op = op
        self._diagnostics = diagnostics
        self._outputs = op.schema.outs if op.structured else ()
        scalar_types = (a.name for a in op.schema.arguments if str(a.type) in ("ScalarType", "ScalarType?"))
        self._dtype_names = [*parameters, *scalar_types]
        self._declared: dict[Argument | int, DeclaredTensor] = {}
        self.aliases: dict[tuple[str, str], None] = {}
        self.uses: list[_Use] = []

    def arguments(self) -> tuple[DeclaredTensor, ...]:
        in_order = sorted(self._op.schema.arguments, key=lambda argument: argument.is_written_tensor)
        return tuple(self._declared[argument] for argument in in_order if argument in self._declared)

    def results(self) -> tuple[DeclaredTensor | None, ...]:
        return tuple(map(self._declared.get, range(len(self._outputs or self._op.schema.returns))))

    def read(self, name: Scalar, description: Mapping) -> None:
        values = fields.TENSOR.read(description, self._diagnostics)
        argument, place = self._find(name)
        if place in self._declared:
            raise InputError(name.location, f"`{name.text}` is `{self._declared[place].name}`, described above")
        is_result = isinstance(place, int)
        tensor = DeclaredTensor(
            argument.name if argument else "the result" if name.text == _UNNAMED_RESULT else name.text,
            self._dtype(description.values["dtype"], values["dtype"], is_result) if "dtype" in values else (),
            self._shape(values["shape"], is_result) if "shape" in values else None,
            values.get("contiguous", False),
            values.get("align", 1),
            values.get("device", False),
        )
        if isinstance(place, int):
            tensor = self._as_result(tensor, place, description, values.get("contiguous", True))
        if "may_alias" in values:
            self._add_aliases(argument, values["may_alias"])
        self._declared[place] = tensor

    def _find(self, name: Scalar) -> tuple[Argument | None, Argument | int]:
        """The argument that is meant, if one is, and its place: the argument again, or the index of a result."""
        schema = self._op.schema
        argument = next((argument for argument in schema.arguments if argument.name == name.text), None)
        index = -1 if argument else self._result_index(name)
        argument = argument or schema.returned[index]
        marked = argument.marked if argument else schema.returns[index].marked
        if not marked.is_tensor:
            raise InputError(name.location, f"`{name.text}` is no tensor, but `{marked.type}`")
        if str(marked.type).count("[") > 1:
            raise InputError(name.location, f"`{name.text}` is a nested list, which cannot be described")
        return argument, self._outputs.index(argument) if argument in self._outputs else argument or index

    def _result_index(self, name: Scalar) -> int:
        schema = self._op.schema
        results = [result.name or _UNNAMED_RESULT for result in schema.returns]
        if results.count(name.text) > 1:
            raise InputError(name.location, "several results are unnamed; name them in the schema, to describe them")
        if name.text not in results:
            known = [*(argument.name for argument in schema.arguments if argument.is_tensor), *results]
            hint = suggest(name.text, known) or (f"; there are `{'`, `'.join(dict.fromkeys(known))}`" if known else "")
            raise InputError(name.location, f"there is no argument or result `{name.text}`{hint}")
        return results.index(name.text)

    def _as_result(self, tensor: DeclaredTensor, index: int, description: Mapping, contiguous: bool) -> DeclaredTensor:
        """A determined result is contiguous unless it says otherwise, in which case only opmux knows its strides."""
        if tensor.alignment > _HOST_ALIGNMENT and CPU in self._op.dispatch:
            message = f"on the CPU, a new result is aligned to only {_HOST_ALIGNMENT} bytes"
            raise InputError(description.values["align"].location, message)
        if tensor.is_host:
            message = "a result is on the device of the call; `device` is for arguments"
            raise InputError(description.values["device"].location, message)
        has_layout = bool(self._outputs) or (contiguous and self._op.schema.returns[index].type == TENSOR)
        if not (has_layout and tensor.shape and (isinstance(tensor.dtype, str) or len(tensor.dtype) == 1)):
            return tensor
        return tensor._replace(contiguous=contiguous, is_determined=True)

    def _dtype(self, node: Node, words: list[Scalar], is_result: bool) -> str | tuple[str, ...]:
        if not words:
            raise node.mismatch("`dtype`", "a dtype, a list of them, or a name in `dtypes`")
        for word in words:
            if word.text in self._dtype_names and len(words) > 1:
                raise InputError(word.location, f"`{word.text}` cannot be one of several choices")
            if word.text in self._dtype_names:
                self.uses.append(_Use(word.text, word.location, is_result, is_dtype=True))
                return word.text
        return tuple(dict.fromkeys(read_dtype(word, self._dtype_names) for word in words))

    def _shape(self, node: Node, is_result: bool) -> Shape:
        if not isinstance(node, Sequence):
            raise node.mismatch("`shape`", "a list, such as [..., M, 2*N]")
        if len(node.items) > MAX_RANK:
            raise InputError(node.location, f"the shape has more sizes than the limit of {MAX_RANK}")
        entries = [item.as_scalar("a size") for item in node.items]
        sizes = []
        ellipsis = None
        for entry in entries:
            if entry.text != _ELLIPSIS:
                sizes.append(parse_size(entry))
                self.uses += (_Use(each.name, entry.locate(each.position), is_result) for each in names_in(sizes[-1]))
            elif ellipsis is None:
                ellipsis = len(sizes)
                self.uses.append(_Use(_ELLIPSIS, entry.location, is_result))
            else:
                raise InputError(entry.location, "a shape has `...` at most once")
        return Shape(tuple(sizes), ellipsis, f"[{', '.join(' '.join(entry.text.split()) for entry in entries)}]")

    def _add_aliases(self, argument: Argument | None, node: Node) -> None:
        if not argument:
            raise InputError(node.location, "`may_alias` is for arguments; mark a view in the schema, as `Tensor(a)`")
        others = [other.name for other in self._op.schema.arguments if other.is_tensor and other is not argument]
        if isinstance(node, Scalar) and node.is_bool and node.text not in others:
            chosen = others if node.as_bool("`may_alias`") else []
        else:
            words = node.as_words("`may_alias`")
            for word in words:
                if word.text not in others:
                    hint = suggest(word.text, others)
                    raise InputError(word.location, f"there is no other tensor argument `{word.text}`{hint}")
            chosen = [word.text for word in words]
        self.aliases |= dict.fromkeys((min(argument.name, other), max(argument.name, other)) for other in chosen)


# Binding names to values


def _check_bindings(
    declaration: Declaration, schema: Schema, parameters: dict[str, Scalar], uses: list[_Use], diagnostics: Diagnostics
) -> None:
    by_name = {argument.name: argument for argument in schema.arguments}
    required = [argument for argument in schema.arguments if "?" not in str(argument.type)]
    given = [tensor for tensor in declaration.arguments if by_name[tensor.name] in required]
    bindable, always_bound = _bound(declaration.arguments, schema.arguments), _bound(given, required)
    needed = {name for tensor in given if tensor.shape for name in tensor.shape.names}

    for name, key in parameters.items():
        if name not in bindable:
            diagnostics.error(key.location, f"no argument has the dtype `{name}`; say which does under `tensors`")
    for name, location, in_result, is_dtype in uses:
        if not is_dtype and (problem := _why_no_size(name, by_name.get(name), parameters)):
            diagnostics.error(location, problem)
        elif name not in bindable and not is_dtype:
            diagnostics.error(location, _why_unbound(name, bindable, uses))
        elif (in_result or name in needed) and name in bindable and name not in always_bound:
            consequence = "no result can depend on it" if in_result else "a call without it could not be checked"
            diagnostics.error(location, f"`{name}` has a value only if an optional argument is given, so {consequence}")


def _why_no_size(name: str, argument: Argument | None, parameters: Iterable[str]) -> str | None:
    if name in parameters:
        return f"`{name}` is a dtype, not a size"
    if argument and str(without_optional(argument.type)) not in ("int", "SymInt"):
        return f"`{name}` is `{argument.type}`; only an `int` or `SymInt` argument can be a size"
    return None


def _why_unbound(name: str, bound: set[str], uses: list[_Use]) -> str:
    if any(use.name == name and not use.in_result for use in uses):
        return f"the dimension `{name}` is unbound: it must be the one unknown, under `+ - *` alone, in some size"
    what = "`...`" if name == _ELLIPSIS else f"the dimension `{name}`"
    return f"{what} is unbound: no argument's shape has it, so this result is not determined{suggest(name, bound)}"


def _bound(tensors: Iterable[DeclaredTensor], arguments: Iterable[Argument]) -> set[str]:
    """The names that have a value in a call that gives these tensors and arguments."""
    bound = {argument.name for argument in arguments if str(without_optional(argument.type)) in _BINDING_TYPES}
    sizes: list[Expression] = []
    for tensor in tensors:
        if isinstance(tensor.dtype, str):
            bound.add(tensor.dtype)
        if tensor.shape:
            sizes += tensor.shape.sizes if tensor.shape.ellipsis is None else (*tensor.shape.sizes, Name(_ELLIPSIS))
    equations = [({each.name for each in names_in(size)}, solvable_names(size)) for size in sizes]
    while found := {name for names, solvable in equations for name in solvable if names - bound == {name}}:
        bound |= found
    return bound
