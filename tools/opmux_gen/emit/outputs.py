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


def emit_library(library: Library, shards: int, source_folder: str, units: int | None) -> dict[str, str]:
    """The registration code goes in `source_folder`.

    With `units`, there are also that many translation units for a build to compile, or for 0 as many as are useful.
    """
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
        sources["RegisterHeuristics.cpp"] = emit_heuristics_source(name, library.gpu, library.heuristics)
    kernel_tables = [table for backend in backends for table in backend.kernel_tables]
    sources["RegisterSchema.cpp"] = emit_library_source(context, kernel_tables, [*sources.values()])

    files |= {os.path.join(source_folder, source): text for source, text in sources.items()}
    if units is not None:
        files |= _translation_units(context, source_folder, units)
    return files


def _translation_units(context: Context, source_folder: str, count: int) -> dict[str, str]:
    """Files named 0.cpp, 1.cpp and so on, which together include each source of the registration code once.

    In a small library, each source would spend more time on its headers than on its own code, so the sources of a shard
    are compiled together. Those of a backend file stay apart, since they may include foreign headers.
    """
    joined = [group.stem for group in context.backend_groups if not group.backends[0].file]
    apart = [[group.stem] for group in context.backend_groups if group.backends[0].file]
    joined.append("RegisterSchema")
    batches = [[stem + shard.suffix for stem in stems] for stems in (joined, *apart) for shard in context.shards]
    if context.is_sharded:
        batches.append(["RegisterSchema"])
    if context.library.heuristics:
        batches[-1 if context.is_sharded else 0].append("RegisterHeuristics")

    count = count or len(batches)
    purpose = f"A translation unit of the library {context.library.name}."
    files = {}
    for index in range(count):
        paths = [os.path.join(os.pardir, source_folder, stem) for batch in batches[index::count] for stem in batch]
        files[f"{_UNITS}/{index}.cpp"] = source_file(purpose, [f'"{path}.cpp"' for path in paths], [])
    return files
