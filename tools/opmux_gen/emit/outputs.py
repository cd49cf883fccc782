"""All the files of a library, by their paths under the output folder.

The names follow from the command line alone, never from the contents of an input, so a build can ask for them before
its inputs exist.
"""

from __future__ import annotations

import os

from ..model.library import Library
from .cpp.backends import BackendFiles
from .cpp.context import Context
from .cpp.headers import emit_detail_header, emit_kernels_header, emit_ops_header
from .cpp.heuristics import emit_heuristics_header, emit_heuristics_source
from .cpp.tables import emit_adapters_source, emit_anchor, emit_library_source
from .cpp.text import source_file
from .python_stub import emit_python_stub

# The build rules know this name. The hyphen keeps it apart from the headers' folder, which is named by an identifier.
_UNITS = "translation-units"


def emit_library(library: Library, shards: int, with_units: bool, source_folder: str) -> dict[str, str]:
    """The registration code goes in `source_folder`. `with_units` adds the translation units that builds compile."""
    name, context = library.name, Context(library, shards)
    backends = [BackendFiles(group, context) for group in context.backend_groups]
    files = {
        f"{name}/detail.h": emit_detail_header(context, [d for each in backends for d in each.declarations()]),
        f"{name}/ops.h": emit_ops_header(context),
        f"{name}/kernels.h": emit_kernels_header(context),
        f"{name}.pyi": emit_python_stub(context),
        "Anchor.cpp": emit_anchor(name),
    }
    sources: dict[str, str] = {}
    for backend in backends:
        files |= backend.headers
        sources |= backend.sources
    if context.is_sharded:
        sources |= {f"RegisterSchema{each.suffix}.cpp": emit_adapters_source(each, context) for each in context.shards}
    if library.heuristics:
        files[f"{name}/heuristics.h"] = emit_heuristics_header(name, library.heuristics)
        sources["RegisterHeuristics.cpp"] = emit_heuristics_source(name, library.heuristics)
    kernel_tables = [table for backend in backends for table in backend.kernel_tables]
    sources["RegisterSchema.cpp"] = emit_library_source(context, kernel_tables, [*sources.values()])

    files |= {os.path.join(source_folder, source): text for source, text in sources.items()}
    if with_units:
        files |= _translation_units([*sources], context, source_folder)
    return files


def _translation_units(sources: list[str], context: Context, source_folder: str) -> dict[str, str]:
    """Files that include the sources, each source once.

    In a small library, each source would spend more time on its headers than on its own code, so one unit includes them
    all. Shards stay apart to compile in parallel, and a backend file's source since it may include foreign headers.
    """
    of_backend_files = {f"{group.stem}.cpp" for group in context.backend_groups if group.backends[0].file}
    includes: dict[str, list[str]] = {}
    for source in sources:
        unit = source if context.is_sharded or source in of_backend_files else "Register.cpp"
        includes.setdefault(unit, []).append(f'"{os.path.join(os.pardir, source_folder, source)}"')
    purpose = f"A translation unit of the library {context.library.name}."
    return {f"{_UNITS}/{unit}": source_file(purpose, names, []) for unit, names in includes.items()}
