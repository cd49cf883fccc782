"""Reads the entries of operator files."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import Any

from ...model.backend import COMPOSITE_KEYS, CPU, CUDA, IMPLICIT, META, ROCM, SKIPPED_KEYS
from ...model.diagnostics import Diagnostics, InputError, suggest
from ...model.operator import Field, Kernel, Operator, Precomputed, Reference, first_of
from ...model.schema import Form, Schema
from ...model.types import BaseType, ListType, Type
from ..declarations.entry import FIELDS, read_declaration
from ..dialects import refuse_executorch
from ..fields import ENTRY, read_archs, read_key
from ..limits import MAX_ARCHITECTURES, MAX_ARGUMENTS
from ..syntax.cursor import Cursor
from ..syntax.schema import parse_reference, parse_schema, parse_type
from ..yaml.nodes import Mapping, Node, Scalar
from ..yaml.reader import read_yaml
from .catalogue import Catalogue

_ATTRIBUTES = frozenset(Operator._fields)
_STRUCTURED_FIELDS = frozenset(("precomputed", "structured_inherits", "ufunc_inner_loop"))
_NEVER_STRUCTURED = SKIPPED_KEYS.union(COMPOSITE_KEYS)
_DIM_VECTOR = re.compile(r"DimVector\b")


def read_operator_files(
    paths: Iterable[str], namespace: str, keys: Collection[str], diagnostics: Diagnostics
) -> Catalogue:
    catalogue = Catalogue(diagnostics)
    for path in paths:
        entries = None
        with diagnostics:
            nodes = read_yaml(path, diagnostics).as_list("an operator file")
            refuse_executorch(nodes)
            entries = nodes
        catalogue.lacks_a_file |= entries is None
        for node in entries or ():
            with diagnostics:
                _read_entry(node.as_mapping("an entry"), namespace, keys, catalogue, diagnostics)
    return catalogue


def _read_entry(
    entry: Mapping, namespace: str, keys: Collection[str], catalogue: Catalogue, diagnostics: Diagnostics
) -> None:
    """The fields that need no schema are checked even if the schema is wrong."""
    values = ENTRY.read(entry, diagnostics)
    schema = None
    if "func" in values:
        with diagnostics:
            schema = parse_schema(values["func"], namespace)
            namespace = schema.name.namespace
        if not schema:
            catalogue.add_unreadable(values["func"].text)
    structured = values.get("structured", False)
    for name in () if structured else _STRUCTURED_FIELDS.intersection(entry.keys):
        diagnostics.error(entry.keys[name].location, f"`{name}` needs `structured: True`")
    if "dispatch" in values:
        values["dispatch"] = _dispatch(values["dispatch"], structured, keys, diagnostics)
    if "autogen" in values:
        values["autogen"] = tuple(
            filter(None, (_reference(word, namespace, diagnostics) for word in values["autogen"]))
        )
    if "structured_delegate" in values:
        values["structured_delegate"] = _reference(values["structured_delegate"], namespace, diagnostics)
    formulas = values.pop("backward", None)
    if schema:
        if formulas and schema.name not in catalogue.operators:
            catalogue.unread_formulas[schema.name] = formulas
        op = _with_implied_kernels(_operator(schema, values, diagnostics), entry, diagnostics)
        if not values.keys().isdisjoint(FIELDS):
            with diagnostics:
                op = op._replace(declaration=read_declaration(entry, op, keys, diagnostics))
        catalogue.add(op)


def _operator(schema: Schema, values: dict[str, Any], diagnostics: Diagnostics) -> Operator:
    if node := values.pop("precomputed", None):
        with diagnostics:
            values["precomputed"] = _precomputed(node, schema)
    if "cpp_no_default_args" in values:
        values["cpp_no_default_args"] = _argument_names(values["cpp_no_default_args"], schema, diagnostics)
    # Delegating to an `out` form marks an operator as in-place, as a trailing underscore does.
    form = Form.IN_PLACE if values.get("structured_delegate") and schema.form is Form.MUTABLE else schema.form
    attributes = {name: value for name, value in values.items() if name in _ATTRIBUTES}
    return Operator(schema, values["func"].location, form, is_elementwise="structured_inherits" in values, **attributes)


def _reference(name: Scalar, namespace: str, diagnostics: Diagnostics) -> Reference | None:
    with diagnostics:
        return parse_reference(name, namespace)
    return None


def _argument_names(words: list[Scalar], schema: Schema, diagnostics: Diagnostics) -> frozenset[str]:
    names = [argument.name for argument in schema.arguments]
    for word in words:
        if word.text not in names:
            diagnostics.error(word.location, f"there is no argument `{word.text}`{suggest(word.text, names)}")
    return frozenset(word.text for word in words)


# `dispatch`


def _dispatch(
    table: Mapping, structured: bool, keys: Collection[str], diagnostics: Diagnostics
) -> dict[str, Kernel | None]:
    kernels: dict[str, Kernel | None] = {}
    for spelling, value in table.pairs():
        for word in spelling.as_words("a dispatch key"):
            with diagnostics:
                key = _key(word, keys, kernels, structured)
                kernels[key] = _kernel(value, key, structured and key not in _NEVER_STRUCTURED)
    return kernels


def _key(word: Scalar, keys: Collection[str], earlier: Collection[str], structured: bool) -> str:
    key = read_key(word, keys, earlier)
    if key in COMPOSITE_KEYS and (other := next((other for other in COMPOSITE_KEYS if other in earlier), None)):
        raise InputError(word.location, f"an operator has one composite key, and this one has `{other}` already")
    if key == META and structured:
        raise InputError(word.location, "a structured operator's Meta kernel is its shape function; remove the key")
    return key


def _kernel(value: Node, key: str, structured: bool) -> Kernel | None:
    if value.is_null:
        if key == ROCM:
            return None
        raise InputError(value.location, f"`{key}` has no kernel; in braces, several keys need quotes: {{'A, B': f}}")
    return _by_architecture(value, key, structured) if isinstance(value, Mapping) else _named_kernel(value, structured)


def _named_kernel(value: Node, structured: bool) -> Kernel:
    return Kernel(value.as_scalar("a kernel's name").as_identifier("a kernel's name", "::"), value.location, structured)


def _by_architecture(table: Mapping, key: str, structured: bool) -> Kernel | None:
    if key == META or key in COMPOSITE_KEYS:
        raise InputError(table.location, f"`{key}` is for no device, so it cannot have a kernel for each architecture")
    if not 0 < len(table.keys) <= MAX_ARCHITECTURES:
        raise InputError(table.location, f"`{key}` needs from 1 to {MAX_ARCHITECTURES} architectures")
    device, gpu = ("cuda", "rocm") if key == ROCM else (key.lower(), "")
    cases: list[Kernel] = []
    for patterns, value in table.pairs():
        if cases and not cases[-1].archs:
            raise InputError(patterns.location, "the first match is taken, so nothing can come after `default`")
        words = patterns.as_words("an architecture") or [patterns]
        archs = () if patterns.text == "default" else read_archs(words, device, gpu)
        cases.append(_named_kernel(value, structured)._replace(archs=archs))
    return first_of(cases)


def _with_implied_kernels(op: Operator, entry: Mapping, diagnostics: Diagnostics) -> Operator:
    if loop := entry.keys.get("ufunc_inner_loop"):
        ufuncs = {key: Kernel(f"ufunc_{op.name.base}_{key}", loop.location, op.structured) for key in (CPU, CUDA)}
        op = op._replace(dispatch={**ufuncs, **op.dispatch})
    if op.manual_kernel_registration and op.dispatch:
        message = "`manual_kernel_registration` means that no kernel is generated, so `dispatch` would do nothing"
        diagnostics.error(entry.keys["manual_kernel_registration"].location, message)
    says_how = op.dispatch or op.structured or op.manual_kernel_registration
    if says_how or "dispatch" in entry.values or "structured_delegate" in entry.values:
        return op
    return op._replace(dispatch={IMPLICIT: default_kernel(op)})


def default_kernel(op: Operator) -> Kernel:
    """The composite kernel of an entry that names none."""
    return Kernel(op.schema.function_name, op.location, is_implied=True)


# `precomputed`: lines of `argument -> type name, ...`, or of fields that replace no argument


def _precomputed(node: Node, schema: Schema) -> Precomputed | None:
    replacements: dict[str, tuple[Field, ...]] = {}
    additions: list[Field] = []
    for line in [node] if isinstance(node, Scalar) and not node.is_null else node.as_list("`precomputed`"):
        cursor = Cursor(line.as_scalar("a line of `precomputed`"))
        if "->" in cursor.text:
            replaced = _replaced_argument(cursor, [a.name for a in schema.inputs if a.name not in replacements])
            replacements[replaced] = _fields(cursor)
        else:
            additions += _fields(cursor)
    precomputed = Precomputed(tuple(replacements.items()), tuple(additions))
    if len(precomputed.fields) > MAX_ARGUMENTS:
        raise InputError(node.location, f"more precomputed fields than the limit of {MAX_ARGUMENTS}")
    names = [a.name for a in schema.arguments if a.name not in replacements] + [f.name for f in precomputed.fields]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise InputError(node.location, f"the kernel would receive `{repeated}` twice")
    return precomputed if precomputed.fields else None


def _replaced_argument(cursor: Cursor, available: list[str]) -> str:
    start = cursor.position
    name = cursor.identifier("the name of an argument")
    if name not in available:
        raise cursor.error(f"`{name}` is not an input that can be replaced{suggest(name, available)}", start)
    cursor.expect("->", "after the argument")
    return name


def _fields(cursor: Cursor) -> tuple[Field, ...]:
    fields: list[Field] = []
    while not fields or not cursor.at_end:
        if fields:
            cursor.expect(",", "between fields")
        fields.append(Field(type=_field_type(cursor), name=cursor.identifier("the field's name")))
    return tuple(fields)


def _field_type(cursor: Cursor) -> Type:
    if cursor.match(_DIM_VECTOR):
        return ListType(BaseType("int"))
    start = cursor.position
    marked = parse_type(cursor)
    type_ = marked.type
    is_integer_list = isinstance(type_, ListType) and type_.element in (BaseType("int"), BaseType("SymInt"))
    if marked.is_tensor or not (isinstance(type_, BaseType) or is_integer_list):
        raise cursor.error(f"`{type_}` cannot be precomputed; use a plain type or `DimVector`", start)
    return type_
