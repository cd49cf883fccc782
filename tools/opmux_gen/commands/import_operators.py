"""`opmux import`."""

from __future__ import annotations

from collections.abc import Sequence

from ..emit.operator_yaml import emit_operator_yaml
from ..frontend.operators.entries import default_kernel
from ..importers.torch_library import read_bindings
from ..lower.clashes import check_names
from ..model.backend import CUDA, IMPLICIT, ROCM, BackendIndex
from ..model.diagnostics import Diagnostics, InputError
from ..model.library import Library
from ..model.operator import Kernel, Operator
from ..model.schema import OperatorName


def import_operators(paths: Sequence[str], diagnostics: Diagnostics) -> str | None:
    """The text of the operator file, or None after any error."""
    operators, guesses = read_bindings(paths, diagnostics)
    if diagnostics.has_errors:
        return None
    namespace = operators[0].name.namespace if operators else ""
    operators = _without_clashes(operators, namespace, diagnostics)
    if not operators:
        where = paths[0] if len(paths) == 1 else "these files"
        examples = 'm.def("f(Tensor x) -> Tensor") or m.def("f", &f)'
        raise InputError(None, f"there is no schema to import, such as that of {examples}, in {where}")
    return emit_operator_yaml(operators, namespace, guesses, diagnostics.in_file_order())


def _without_clashes(operators: list[Operator], namespace: str, diagnostics: Diagnostics) -> list[Operator]:
    """PyTorch makes no C++ function of a schema, so it allows names and overloads that `opmux check` would refuse."""
    while True:
        clashes = Diagnostics()
        check_names(_library(operators, namespace), clashes)
        problems = {found.location: found.message for found in clashes.in_file_order() if found.severity == "error"}
        kept = []
        for op in operators:
            places = (op.location, *(kernel.location for kernel in op.dispatch.values() if kernel))
            if place := next((place for place in places if place in problems), None):
                diagnostics.warning(place, f"the operator is left out: {problems[place]}")
            else:
                kept.append(op)
        if len(kept) == len(operators):
            return kept
        operators = kept


def _library(operators: list[Operator], namespace: str) -> Library:
    """A library with the kernels of every backend and both GPU vendors. It is unnamed, since the user will name it."""
    by_key: dict[str, dict[OperatorName, Kernel]] = {}
    for op in operators:
        for key, kernel in (op.dispatch or {IMPLICIT: default_kernel(op)}).items():
            if kernel:
                by_key.setdefault(key, {})[op.name] = kernel
    backends = tuple(BackendIndex(CUDA if key == ROCM else key, kernels) for key, kernels in by_key.items())
    return Library("", {op.name: op for op in operators}, {}, backends, frozenset(), (), (), extends=namespace)
