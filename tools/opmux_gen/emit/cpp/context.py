"""The state that all emitters share: the library, its backends and shards, and text that several files repeat."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...lower import names
from ...lower.literals import string_literal
from ...lower.signatures import (
    Expression,
    caller_declarations,
    caller_signature,
    dispatcher_signature,
    shape_function,
    translate,
)
from ...model.backend import BackendIndex
from ...model.library import Library
from ...model.operator import Operator
from ...model.schema import OperatorName
from .text import call, comment


class BackendGroup(NamedTuple):
    """The backends that share a source file: the composite keys together, and any other backend alone."""

    backends: tuple[BackendIndex, ...]
    stem: str
    table: str
    """The names of the source file and of its kernel table, to which each shard adds its suffix."""
    functions_header: str | None
    """The header of the direct functions, such as demo::cpu::add. The composite keys have none."""
    kernels_header: str | None = None
    """The header that declares a backend file's kernels. All other kernels are in kernels.h."""


class Shard(NamedTuple):
    suffix: str
    """The end of the names of the shard's files and tables. It is empty if there is only one shard."""
    names: list[OperatorName]


class Snippets:
    """The pieces of C++ for one operator that several files repeat, each formatted once."""

    def __init__(self, op: Operator, identifier: str, owner: str) -> None:
        name, signature = str(op.name), op.schema.signature
        self.identifier = identifier
        # Fully qualified, since a library may share its name with a namespace inside it, as in sim::sim::add.
        self.handle = f"::{owner}::detail::ops::{identifier}"
        self.type_alias = f"::{owner}::detail::types::{identifier}"
        self.literals = f"{string_literal(name)}, {string_literal(signature)}"
        self.heading = comment(name + signature)
        has_doc = op.doc or op.declaration
        self.documentation = comment(f"{name}{signature}\n\n{op.docstring}", "///") if has_doc else f"/{self.heading}"
        self.caller_head = f"inline {caller_signature(op.schema).result} {names.function_name(op.schema)}"
        self.caller_opening = f"{self.documentation}\n{call(self.caller_head, caller_declarations(op), ' {')}"


class Context:
    def __init__(self, library: Library, shards: int) -> None:
        self.library = library
        self.built = library.built
        self.defined = [] if library.extends else self.built
        """The operators whose schemas this library registers."""
        self.snippets = {
            name: Snippets(library.operators[name], identifier, library.owner)
            for name, identifier in names.unique_identifiers(library).items()
        }
        self.shape_functions = {
            name: shape_function(op, library) for name, op in library.operators.items() if op.has_shape_function
        }
        """The shape function of each structured operator, by the name of its `out` form."""
        overloads: dict[OperatorName, list[Operator]] = {}
        for op in self.built:
            overloads.setdefault(OperatorName(*op.name[:2]), []).append(op)
        self.module = {name: overloads[name] for name in names.module_operators(library) if name in overloads}
        """The functions of the Python module, each with its overloads."""
        self.backend_groups = _backend_groups(library)
        self.shards = _split(library.operators, shards)
        self.is_sharded = shards > 1

    def dispatcher_call(self, op: Operator, scope: Mapping[str, Expression]) -> tuple[str, list[str]]:
        """The function and the arguments that call `op` with what is in scope."""
        snippets = self.snippets[op.name]
        arguments = translate(scope, dispatcher_signature(op.schema).parameters)
        return f"opmux::detail::typed<{snippets.type_alias}>({snippets.handle})", arguments


def _backend_groups(library: Library) -> list[BackendGroup]:
    groups = []
    for backend in library.backends:
        if backend.file:
            stem = backend.file.stem
            headers = f"{library.name}/{stem}_ops.h", f"{library.name}/{stem}.h"
            table = f"kernels_from_{names.as_identifier(stem)}"
            groups.append(BackendGroup((backend,), f"Register_{stem}", table, *headers))
        elif not backend.is_composite:
            key = backend.key.lower()
            header = f"{library.name}/{key}_ops.h"
            groups.append(BackendGroup((backend,), f"Register{backend.key}", f"{key}_kernels", header))
    if composites := tuple(backend for backend in library.backends if backend.is_composite):
        groups.append(BackendGroup(composites, "RegisterComposite", "composite_kernels", None))
    return groups


def _split(names: Iterable[OperatorName], count: int) -> list[Shard]:
    """Shards by a hash of the root name, so that an operator's forms stay together and a new operator moves none."""
    if count == 1:
        return [Shard("", list(names))]
    shards = [Shard(f"_{index}", []) for index in range(count)]
    for name in names:
        shards[zlib.crc32(name.root.encode()) % count].names.append(name)
    return shards
