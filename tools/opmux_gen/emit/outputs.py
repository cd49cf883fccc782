"""All the files of a library, by their paths under the output folder."""

from __future__ import annotations

from ..model.heuristics import Heuristics
from ..model.library import Library
from .adapters_source import emit_adapters_source
from .anchor import emit_anchor
from .backend_files import BackendFiles
from .context import Context
from .detail_header import emit_detail_header
from .kernel_headers import emit_kernels_header
from .library_source import emit_library_source
from .ops_header import emit_ops_header
from .python_stub import emit_python_stub


def emit_library(library: Library, shards: int = 1) -> dict[str, str]:
    context = Context(library, shards)
    backends = [BackendFiles(unit, context) for unit in context.units]
    files = {
        f"{library.name}/detail.h": emit_detail_header(context, [d for each in backends for d in each.declarations()]),
        f"{library.name}/ops.h": emit_ops_header(context),
        f"{library.name}/kernels.h": emit_kernels_header(context),
        f"{library.name}.pyi": emit_python_stub(context),
        "Anchor.cpp": emit_anchor(library.name),
    }
    for backend in backends:
        files |= backend.files
    if context.is_sharded:
        files |= {f"RegisterSchema{shard.suffix}.cpp": emit_adapters_source(shard, context) for shard in context.shards}
    if library.heuristics:
        files |= _heuristics_files(library.name, library.heuristics)
    kernel_tables = [name for backend in backends for name in backend.kernel_tables]
    sources = [text for path, text in files.items() if path.endswith(".cpp")]
    return files | {"RegisterSchema.cpp": emit_library_source(context, kernel_tables, sources)}


def _heuristics_files(name: str, heuristics: Heuristics) -> dict[str, str]:
    # Late, so that other libraries do not pay for the imports.
    from .cpp.heuristics import emit_heuristics_header, emit_heuristics_source

    return {
        f"{name}/heuristics.h": emit_heuristics_header(name, heuristics),
        "RegisterHeuristics.cpp": emit_heuristics_source(name, heuristics),
    }
