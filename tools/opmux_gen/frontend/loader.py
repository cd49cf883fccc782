"""Reads all of a library's files into one Library, and finds the mistakes that show only across files."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..model import backend as keys
from ..model.architecture import vendor_of
from ..model.backend import BackendIndex
from ..model.diagnostics import Diagnostics, suggest
from ..model.library import Library
from ..model.operator import Kernel, Operator, first_of
from ..model.schema import Form, OperatorName
from .backends import BackendFileReader
from .heuristics.templates import read_heuristics
from .operators.backward import add_formulas
from .operators.catalogue import group_operators
from .operators.entries import read_operator_files
from .selection import SelectiveBuilder
from .yaml.reader import file_name


class Request(NamedTuple):
    operator_files: Sequence[str]
    namespace: str | None = None
    """`opmux check` needs none."""
    backends: Sequence[str] | None = None
    gpu: str = "none"
    selection_files: Sequence[str] = ()
    backend_files: Sequence[str] = ()
    allow_unknown_ops: bool = False
    extends: str | None = None
    heuristics_files: Sequence[str] = ()
    keys: Sequence[str] = ()
    """Backends to accept, beside the known ones and those of the backend files."""


def load_library(request: Request, diagnostics: Diagnostics) -> Library:
    """After errors, the library holds what could be read."""
    selector = SelectiveBuilder(request.selection_files, diagnostics)
    name = request.namespace or next((name for name, _ in selector.namespaces().most_common(1)), "library")
    namespace = request.extends or name
    readers = []
    for path in request.backend_files:
        with diagnostics:
            readers.append(BackendFileReader(path, diagnostics))
    added_keys = [*(reader.key for reader in readers if reader.key), *request.keys]

    catalogue = read_operator_files(request.operator_files, namespace, keys.KNOWN_KEYS.union(added_keys), diagnostics)
    groups = group_operators(catalogue, diagnostics)
    add_formulas(catalogue, diagnostics)

    built_keys = _built_keys(request, added_keys, diagnostics)
    backends = _index_kernels(catalogue.operators.values(), built_keys, request.gpu)
    backends += filter(None, (reader.read(catalogue, namespace, request.allow_unknown_ops) for reader in readers))
    heuristics = read_heuristics(request.heuristics_files, request.gpu, added_keys, diagnostics)
    library = Library(
        name,
        catalogue.operators,
        groups,
        tuple(backends),
        frozenset(selector.select(catalogue, namespace, request.allow_unknown_ops)),
        tuple(map(file_name, request.operator_files)),
        tuple(map(file_name, request.selection_files)),
        request.extends,
        heuristics if request.heuristics_files else None,
        request.gpu,
    )
    _check_single_kernels(library, diagnostics)
    _warn_of_unbuilt_keys(library, [key for key in added_keys if key not in built_keys], diagnostics)
    _warn_of_unserved_keys(library, diagnostics)
    for op in () if library.extends else library.built:
        _warn_if_useless(op, diagnostics)
    selected = library.selected_with_dependencies()
    return library._replace(selected=selected, selected_instances=selector.select_instances(library))


def _built_keys(request: Request, added_keys: list[str], diagnostics: Diagnostics) -> list[str]:
    """A library that extends another adds only the backends that it names."""
    default = [keys.CPU, keys.META] if request.gpu == "none" else [keys.CPU, keys.CUDA, keys.META]
    named = request.backends if request.backends is not None else [] if request.extends else default
    devices = [*keys.DEVICE_KEYS, *added_keys]
    for key in named:
        if key not in devices and key not in keys.COMPOSITE_KEYS:
            is_rocm = keys.KEY_SYNONYMS.get(key, key) == keys.ROCM
            hint = "; `CUDA` serves both GPU vendors" if is_rocm else suggest(key, devices)
            diagnostics.error(None, f"unknown backend `{key}`{hint}")
    return [*dict.fromkeys(key for key in named if key in devices), *(() if request.extends else keys.COMPOSITE_KEYS)]


def _index_kernels(operators: Iterable[Operator], built_keys: Iterable[str], gpu: str) -> list[BackendIndex]:
    by_key: dict[str, dict[OperatorName, Kernel]] = {key: {} for key in built_keys}
    for op in operators:
        for written, kernel in op.dispatch.items():
            key = keys.CUDA if written == keys.ROCM else written
            if kernel and key in by_key and keys.key_for_vendor(key, gpu, op.dispatch) == written:
                own = _for_vendor(kernel, gpu) if key == keys.CUDA and gpu != "none" else kernel
                by_key[key].update({op.name: own} if own else {})
    return [BackendIndex(key, kernels) for key, kernels in by_key.items()]


def _for_vendor(kernel: Kernel, gpu: str) -> Kernel | None:
    """Leaves out the kernels for the other vendor's architectures, which this build need not compile."""
    if not kernel.archs:
        return kernel
    return first_of([case for case in kernel.cases if not case.archs or gpu in map(vendor_of, case.archs)])


def _warn_of_unserved_keys(library: Library, diagnostics: Diagnostics) -> None:
    """Once for each key. Those for kinds of tensor that opmux refuses, such as SparseCPU, surprise nobody."""
    first: dict[str, Kernel] = {}
    for op in library.built:
        for key, kernel in op.dispatch.items():
            if kernel and key in keys.UNSERVED_KEYS:
                first.setdefault(key, kernel)
    for key, kernel in first.items():
        diagnostics.warning(kernel.location, f"opmux does not dispatch on `{key}`, so its kernels are never called")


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
