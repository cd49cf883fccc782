"""Reads an entry's `dtypes`: the names on which its kernels are templates, and the choices for each."""

from __future__ import annotations

import math
from collections.abc import Collection

from ..model.backend import CUDA, META, ROCM, SKIPPED_KEYS
from ..model.declaration import ALL_BACKENDS, DTypeParameter
from ..model.diagnostics import Diagnostics, InputError
from ..model.operator import Operator
from ..model.types import without_optional
from .dispatch_field import read_key
from .dtype_names import is_dtype, read_dtype
from .limits import MAX_INSTANCES
from .nodes import Mapping, Node, Scalar


def read_dtypes(field: Mapping, op: Operator, keys: Collection[str], diagnostics: Diagnostics) -> list[DTypeParameter]:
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
    if is_dtype(name.as_identifier("a name in `dtypes`")):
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
        if dtype == "complex32":
            raise InputError(word.location, "`complex32` has no C++ type for a kernel to be instantiated with")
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
