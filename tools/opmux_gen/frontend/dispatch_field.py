"""Reads which kernels an entry names, and those that it implies."""

from __future__ import annotations

from collections.abc import Collection

from ..model.backend import COMPOSITE_KEYS, CPU, CUDA, IMPLICIT, KEY_SYNONYMS, META, ROCM, SKIPPED_KEYS
from ..model.diagnostics import Diagnostics, InputError
from ..model.operator import Kernel, Operator
from .nodes import Mapping, Node, Scalar, suggest_key

_NEVER_STRUCTURED = SKIPPED_KEYS.union(COMPOSITE_KEYS)


def read_dispatch(
    entry: Mapping, structured: bool, keys: Collection[str], diagnostics: Diagnostics
) -> dict[str, Kernel | None]:
    kernels: dict[str, Kernel | None] = {}
    if "dispatch" not in entry.values:
        return kernels
    with diagnostics:
        for spelling, value in entry.values["dispatch"].as_mapping("`dispatch`").pairs():
            for word in spelling.as_words("a dispatch key"):
                with diagnostics:
                    key = _key(word, keys, kernels, structured)
                    kernels[key] = _kernel(value, key, structured and key not in _NEVER_STRUCTURED)
    return kernels


def read_key(word: Scalar, keys: Collection[str], earlier: Collection[str]) -> str:
    key = KEY_SYNONYMS.get(word.text, word.text)
    if key not in keys:
        raise InputError(word.location, f"unknown dispatch key `{key}`{suggest_key(key, keys)}")
    if key in earlier:
        raise InputError(word.location, f"the dispatch key `{key}` is given twice")
    return key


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
    name = value.as_scalar("a kernel's name").as_identifier("a kernel's name", "::")
    return Kernel(name, value.location, structured)


def with_implied_kernels(op: Operator, entry: Mapping, diagnostics: Diagnostics) -> Operator:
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
