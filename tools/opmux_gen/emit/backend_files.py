"""The files of one backend, or of the composite keys together."""

from __future__ import annotations

from ..lower.literals import string_literal
from .context import Context, Unit
from .cpp.text import namespace, namespaces, source_file, table
from .kernel_headers import emit_backend_header
from .register_dispatch_key import RegisterDispatchKey
from .shards import Shard

_NOT_CONSTEXPR = (
    "// The casts rule out constexpr, but the table is plain data all the same, with no code to run at load."
)


class BackendFiles:
    def __init__(self, unit: Unit, context: Context) -> None:
        self._unit = unit
        self._context = context
        self._keys = [RegisterDispatchKey(backend, context) for backend in unit.backends]
        self.kernel_tables: list[str] = []
        """The names of those that the sources define. A source with no kernels is empty."""
        self.files = {f"{unit.stem}{shard.suffix}.cpp": self._source(shard) for shard in context.shards}
        backend = unit.backends[0]
        if unit.functions_header:
            self.files[unit.functions_header] = self._functions_header()
        if unit.kernels_header and backend.file:
            self.files[unit.kernels_header] = emit_backend_header(backend, backend.file, context)

    def declarations(self) -> list[str]:
        """What the direct functions need in `<library>::detail`."""
        key = self._keys[0]
        return [*key.helpers(), "\n".join(key.wrapper_declarations())] if self._unit.functions_header else []

    def _functions_header(self) -> str:
        purpose = f"Functions that call the {self._unit.backends[0].key} kernels without the dispatcher."
        includes = [f"<{self._context.library.name}/detail.h>", "<opmux/detail/checks.h>"]
        return source_file(purpose, includes, namespaces(self._keys[0].direct_functions()), is_header=True)

    def _source(self, shard: Shard) -> str:
        unit, library = self._unit, self._context.library
        backend = unit.backends[0]
        purpose = f"The {backend.key if unit.functions_header else 'composite'} kernels of the library {library.name}."
        built = {key: key.built(shard) for key in self._keys}
        rows = [row for key, served in built.items() for row in key.registrations(served)]
        if not rows:
            return source_file(f"{purpose} This file has none.", [], [])
        name = unit.table + shard.suffix
        self.kernel_tables.append(name)
        origin = string_literal(backend.file.name if backend.file else ", ".join(library.operator_files))
        blocks = [text for key, served in built.items() for text in key.wrapper_definitions(served)]
        blocks.append(f"{_NOT_CONSTEXPR}\n{table(f'opmux::detail::GeneratedKernel {name}_rows', rows, 'const')}")
        blocks.append(f"extern const opmux::detail::KernelTable {name} = {{{origin}, {name}_rows}};")
        includes = [f"<{library.name}/detail.h>", f"<{library.name}/kernels.h>"]
        includes += ["<opmux/detail/checks.h>", "<opmux/detail/outputs.h>"]
        includes += ["<opmux/device_interface.h>"] if backend.has_devices else []
        includes += backend.file.extra_headers if backend.file else ()
        return source_file(purpose, includes, [namespace(f"{library.name}::detail", blocks)])
