"""RegisterSchema.cpp, which holds the library's record."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

from ..lower import names
from ..lower.literals import string_literal
from .adapters_source import adapter_declarations
from .context import Context
from .cpp.text import function, namespace, source_file, table
from .schema_tables import SchemaTables

_NAMES_PER_ROW = 4


def emit_library_source(context: Context, kernel_tables: list[str], other_sources: list[str]) -> str:
    library, name = context.library, context.library.name
    schemas = SchemaTables(context)
    arrays = {
        "opmux::detail::Definition kDefinitions": [schemas.definition(op) for op in context.defined],
        "const opmux::detail::KernelTable* kKernelTables": [f"&{name}::detail::{each}" for each in kernel_tables],
        "opmux::detail::PythonName kPythonNames": _python_names(context),
        "const char* kUnselected": _unselected(context),
    }
    private = [*schemas.constants.definitions, *(table(key, rows) for key, rows in arrays.items() if rows)]
    definitions, kernels, python_names, unselected = (key.split()[-1] if rows else "{}" for key, rows in arrays.items())
    selection = string_literal(", ".join(library.selection_files))
    fingerprint = _fingerprint([name, selection, "".join(private), *other_sources])
    fields = ["OPMUX_ABI", f'"{name}"', f'"{fingerprint}"', definitions, kernels, python_names, selection, unselected]
    private.append(f"constexpr opmux::detail::Library kLibrary = {{\n    {', '.join(fields)}}};")

    tables = (f"extern const opmux::detail::KernelTable {each};" for each in kernel_tables)
    blocks = [
        _handles(context),
        namespace(f"{name}::detail", ["\n".join(tables)]),
        adapter_declarations(context),
        namespace("", private),
        function(f"const opmux::detail::Library& {name}::detail::library", [], ["return kLibrary;"]),
        _register_function(context),
    ]
    includes = [f"<{name}/detail.h>", f"<{name}/kernels.h>", "<opmux/detail/trace.h>"]
    return source_file(f"The schemas of the library {name}.", includes, blocks)


def _fingerprint(texts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(text.encode())
    return digest.hexdigest()[:16]


def _handles(context: Context) -> str:
    name = context.library.name
    identifiers = [context.spellings[op.name].identifier for op in context.defined]
    handles = [f"opmux::detail::OperatorHandle {each}(&::{name}::register_library);" for each in identifiers]
    return namespace(f"{name}::detail::ops", ["\n".join(handles)])


def _register_function(context: Context) -> str:
    library = context.library
    body = [f"::{library.extends}::register_library();"] if library.extends else []
    body.append("opmux::detail::register_library(::kLibrary);")
    if library.heuristics:
        body.append(f"opmux::detail::register_heuristics(::kLibrary, ::{library.name}::detail::heuristics);")
    return function(f"void {library.name}::register_library", [], body)


def _python_names(context: Context) -> list[str]:
    return [f'{{"{attribute}", "{name}"}}' for name in context.module for attribute in names.python_attributes(name)]


def _unselected(context: Context) -> list[str]:
    library = context.library
    left_out = [] if library.extends else [str(name) for name in library.operators if name not in library.selected]
    rows = (left_out[start : start + _NAMES_PER_ROW] for start in range(0, len(left_out), _NAMES_PER_ROW))
    return [f'" {" ".join(row)} "' for row in rows]
