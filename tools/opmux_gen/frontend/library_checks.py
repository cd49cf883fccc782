"""Finds the mistakes that show only once all of a library's files are read."""

from __future__ import annotations

from ..model.diagnostics import Diagnostics
from ..model.library import Library
from ..model.operator import Operator
from ..model.schema import Form


def check_library(library: Library, unbuilt_keys: list[str], diagnostics: Diagnostics) -> None:
    """`unbuilt_keys` are those that only a backend file brings."""
    _check_single_kernels(library, diagnostics)
    _warn_of_unbuilt_keys(library, unbuilt_keys, diagnostics)
    for op in () if library.extends else library.built:
        _warn_if_useless(op, diagnostics)


def _warn_if_useless(op: Operator, diagnostics: Diagnostics) -> None:
    schema = op.schema
    if not schema.returns and op.form is Form.FUNCTIONAL and any(a.is_tensor for a in schema.arguments):
        message = "takes tensors, returns nothing and mutates nothing; mark what it writes as `Tensor!`"
        diagnostics.warning(op.location, f"`{op.name.unqualified}` {message}")


def _warn_of_unbuilt_keys(library: Library, unbuilt: list[str], diagnostics: Diagnostics) -> None:
    """A backend file builds its own kernels, and not those that `dispatch` names for the same backend."""
    for key in unbuilt:
        if kernel := next(filter(None, (op.dispatch.get(key) for op in library.built)), None):
            message = f"kernels for `{key}` in `dispatch` are built only if the backends list it"
            diagnostics.warning(kernel.location, message)


def _check_single_kernels(library: Library, diagnostics: Diagnostics) -> None:
    """A backend file may add to a key that the operator file, or another backend file, also has kernels for."""
    for position, backend in enumerate(library.backends):
        rivals = [other for other in library.backends[:position] if other.key.lower() == backend.key.lower()]
        if not (backend.file and rivals):
            continue
        for op in library.operators.values():
            if library.implementation(op, backend) and any(library.implementation(op, rival) for rival in rivals):
                kernel = backend.kernels.get(op.name)
                at = kernel.location if kernel else backend.file.location
                diagnostics.error(at, f"`{op.name.unqualified}` already has a kernel for `{backend.key}`")
