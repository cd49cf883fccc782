"""The files of a backend: a source with its wrappers and the table that registers them, and its direct functions.

A direct function, such as demo::cpu::add, calls the backend's wrapper without the dispatcher.
"""

from __future__ import annotations

from typing import NamedTuple

from ...lower import names
from ...lower.literals import string_literal
from ...lower.signatures import dispatcher_signature
from ...model.backend import CPU, CUDA, META, BackendIndex
from ...model.library import Declared, Derived, Implementation, ShapeKeeping, Structured
from ...model.operator import Operator
from .context import BackendGroup, Context, Shard, Snippets
from .headers import caller_function, emit_backend_header, unselected_function
from .text import function, namespace, namespaces, source_file, statement, table
from .wrappers import device_arguments, wrapper_function

_DECLARED = "the declared tensors"
_NOT_CONSTEXPR = (
    "// The casts rule out constexpr, but the table is plain data all the same, with no code to run at load."
)


class BackendFiles:
    """The text of one group's `sources` and `headers`, by their names."""

    def __init__(self, group: BackendGroup, context: Context) -> None:
        self._group = group
        self._context = context
        self._keys = [RegisterDispatchKey(backend, context) for backend in group.backends]
        self.kernel_tables: list[str] = []
        """The names of the tables that the sources define. A source with no kernels defines none."""
        self.sources = {f"{group.stem}{shard.suffix}.cpp": self._source(shard) for shard in context.shards}
        self.headers: dict[str, str] = {}
        backend = group.backends[0]
        if group.functions_header:
            self.headers[group.functions_header] = self._functions_header()
        if group.kernels_header and backend.file:
            self.headers[group.kernels_header] = emit_backend_header(backend, backend.file, context)

    def declarations(self) -> list[str]:
        """The declarations in detail.h that the direct functions need."""
        key = self._keys[0]
        return [*key.helpers(), "\n".join(key.wrapper_declarations())] if self._group.functions_header else []

    def _functions_header(self) -> str:
        purpose = f"Functions that call the {self._group.backends[0].key} kernels without the dispatcher."
        includes = [f"<{self._context.library.name}/detail.h>", "<opmux/detail/checks.h>"]
        return source_file(purpose, includes, namespaces(self._keys[0].direct_functions()), is_header=True)

    def _source(self, shard: Shard) -> str:
        group, library = self._group, self._context.library
        backend = group.backends[0]
        purpose = f"The {backend.key if group.functions_header else 'composite'} kernels of the library {library.name}."
        built = {key: key.built(shard) for key in self._keys}
        rows = [row for key, entries in built.items() for row in key.registrations(entries)]
        if not rows:
            return source_file(f"{purpose} This file has none.", [], [])
        name = group.table + shard.suffix
        self.kernel_tables.append(name)
        origin = string_literal(backend.file.name if backend.file else ", ".join(library.operator_files))
        blocks = [text for key, entries in built.items() for text in key.wrapper_definitions(entries)]
        blocks.append(f"{_NOT_CONSTEXPR}\n{table(f'opmux::detail::GeneratedKernel {name}_rows', rows, 'const')}")
        blocks.append(f"extern const opmux::detail::KernelTable {name} = {{{origin}, {name}_rows}};")
        includes = [f"<{library.name}/detail.h>", f"<{library.name}/kernels.h>"]
        includes += ["<opmux/detail/checks.h>", "<opmux/detail/outputs.h>"]
        has_cases = any(kernel.archs for kernel in backend.kernels.values())
        includes += ["<opmux/detail/architecture.h>"] if has_cases else []
        includes += ["<opmux/device_interface.h>"] if backend.has_devices else []
        includes += backend.file.extra_headers if backend.file else ()
        return source_file(purpose, includes, [namespace(f"{library.name}::detail", blocks)])


class _Entry(NamedTuple):
    """An operator that a dispatch key implements."""

    op: Operator
    how: Implementation
    snippets: Snippets
    wrapper: str | None
    """The wrapper's name in `<library>::detail`, or None if the selection leaves it out."""


class RegisterDispatchKey:
    """The code of one dispatch key. Each target of torchgen's class of this name is a method here."""

    def __init__(self, backend: BackendIndex, context: Context) -> None:
        self._backend = backend
        self._context = context
        library = self._library = context.library
        # No identifier starts with a digit, so `CPU_fast` with `add` cannot be taken for `CPU` with `fast_add`.
        self._wrapper_prefix = f"wrapper_{backend.key.replace('_', '_0')}_"
        self._entries = {
            name: self._entry(op, how)
            for name, op in library.operators.items()
            if (how := library.implementation(op, backend))
        }
        self._is_plug_in = backend.key not in (CPU, CUDA, META) and not backend.is_composite

    def _entry(self, op: Operator, how: Implementation) -> _Entry:
        selected, snippets = self._library.selected, self._context.snippets[op.name]
        is_built = op.name in selected and (not isinstance(how, Derived) or how.source.name in selected)
        return _Entry(op, how, snippets, self._wrapper_prefix + snippets.identifier if is_built else None)

    def built(self, shard: Shard) -> list[_Entry]:
        return [entry for entry in map(self._entries.get, shard.names) if entry and entry.wrapper]

    def wrapper_declarations(self) -> list[str]:
        return [
            f"OPMUX_API opmux::detail::Wrapper<{entry.snippets.type_alias}> {entry.wrapper};"
            for entry in self._entries.values()
            if entry.wrapper
        ]

    def wrapper_definitions(self, built: list[_Entry]) -> list[str]:
        return [
            f"{snippets.heading}\n{wrapper_function(wrapper, op, how, self._backend, self._context)}"
            for op, how, snippets, wrapper in built
            if wrapper
        ]

    def registrations(self, built: list[_Entry]) -> list[str]:
        """Rows of opmux::detail::GeneratedKernel."""
        return [
            f'{{{snippets.literals}, "{self._backend.key}", {string_literal(self._describe(how))},\n'
            f"     reinterpret_cast<opmux::detail::ErasedFunction>({wrapper})}}"
            for _, how, snippets, wrapper in built
        ]

    def direct_functions(self) -> list[tuple[str, str]]:
        """Pairs of a namespace and a function. The functions are inline, so that only those in use are compiled."""
        namespace = names.backend_namespace(self._backend)
        return [(f"{name.namespace}::{namespace}", self._direct_function(each)) for name, each in self._entries.items()]

    def helpers(self) -> list[str]:
        """A function that looks up a plug-in backend's device type, which is known only at run time."""
        key = self._backend.key
        body = [f'static const opmux::DeviceType type = opmux::device_type("{key}");', "return type;"]
        return [function(f"inline opmux::DeviceType device_type_{key}", [], body)] if self._is_plug_in else []

    def _describe(self, how: Implementation) -> str:
        """The kernel's name, as `opmux inspect` shows it."""
        if isinstance(how, Derived):
            return f"derived from {how.source.name.unqualified}"
        if isinstance(how, ShapeKeeping):
            return "keeps the shape"
        if isinstance(how, Declared):
            return _DECLARED
        if how.kernel:
            cases = ((names.kernel_name(case), ", ".join(case.archs)) for case in how.kernel.cases)
            return ", else ".join(f"{name} on {archs}" if archs else name for name, archs in cases)
        assert isinstance(how, Structured)
        shape_function = self._context.shape_functions.get(how.out.name)
        name = shape_function.name if shape_function else _DECLARED
        return f"{name}, then {how.out.name.unqualified}" if self._backend.is_composite else name

    def _direct_function(self, entry: _Entry) -> str:
        op, _, snippets, wrapper = entry
        if not wrapper:
            return unselected_function(op, self._context)
        detail, key = f"::{self._library.name}::detail", self._backend.key
        device_type = f"{detail}::device_type_{key}()" if self._is_plug_in else f"opmux::DeviceType::{key}"
        signature = dispatcher_signature(op.schema)
        entered = signature.local("op")
        enter = statement(
            f"const opmux::Operator& {entered} = opmux::detail::enter_backend",
            [snippets.handle, device_type, *device_arguments(op.schema)],
        )
        return caller_function(op, snippets, f"{detail}::{wrapper}", [entered, *signature.variables], enter)
