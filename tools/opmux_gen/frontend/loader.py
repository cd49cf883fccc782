"""Reads all of a library's files into one Library."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..model import backend as keys
from ..model.backend import BackendIndex
from ..model.diagnostics import Diagnostics, suggest
from ..model.heuristics import Heuristics
from ..model.library import Library
from ..model.operator import Kernel, Operator
from ..model.schema import OperatorName
from .backend_file import BackendFileReader
from .grouping import group_operators
from .library_checks import check_library
from .operator_file import read_operator_files
from .selective_build import SelectiveBuilder
from .text_file import file_name


class Request(NamedTuple):
    operator_files: Sequence[str]
    namespace: str | None = None
    """None is enough for a check."""
    backends: Sequence[str] | None = None
    gpu: str = "none"
    selection_files: Sequence[str] = ()
    backend_files: Sequence[str] = ()
    allow_unknown_ops: bool = False
    extends: str | None = None
    heuristics_files: Sequence[str] = ()


def load_library(request: Request, diagnostics: Diagnostics) -> Library:
    """After errors, the library holds what could be read."""
    selector = SelectiveBuilder(request.selection_files, diagnostics)
    name = request.namespace or next((name for name, _ in selector.namespaces().most_common(1)), "library")
    namespace = request.extends or name
    readers = []
    for path in request.backend_files:
        with diagnostics:
            readers.append(BackendFileReader(path, diagnostics))
    added_keys = [reader.key for reader in readers]

    catalogue = read_operator_files(request.operator_files, namespace, keys.KNOWN_KEYS.union(added_keys), diagnostics)
    groups = group_operators(catalogue, diagnostics)

    built_keys = _built_keys(request, added_keys, diagnostics)
    backends = _index_kernels(catalogue.operators.values(), built_keys, request.gpu)
    for reader in readers:
        with diagnostics:
            backends.append(reader.read(catalogue, namespace, request.allow_unknown_ops))
    library = Library(
        name,
        catalogue.operators,
        groups,
        tuple(backends),
        frozenset(selector.select(catalogue, namespace, request.allow_unknown_ops)),
        tuple(map(file_name, request.operator_files)),
        tuple(map(file_name, request.selection_files)),
        request.extends,
        _heuristics(request, added_keys, diagnostics),
        request.gpu,
    )
    check_library(library, [key for key in added_keys if key not in built_keys], diagnostics)
    selected = library.selected_with_dependencies()
    return library._replace(selected=selected, selected_dtypes=selector.select_dtypes(library))


def _heuristics(request: Request, added_keys: list[str], diagnostics: Diagnostics) -> Heuristics | None:
    if not request.heuristics_files:
        return None
    from .heuristics_file import read_heuristics  # late, so that other libraries do not pay for the import

    return read_heuristics(request.heuristics_files, request.gpu, added_keys, diagnostics)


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
                by_key[key][op.name] = kernel
    return [BackendIndex(key, kernels) for key, kernels in by_key.items()]
