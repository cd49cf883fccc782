"""What every emitter needs: the library, and the names by which generated files refer to each other's parts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..lower import names
from ..lower.literals import string_literal
from ..lower.signatures import Expression, caller_declarations, caller_signature, dispatcher_signature, shape_function
from ..lower.translate import translate
from ..model.backend import BackendIndex
from ..model.library import Library
from ..model.operator import Operator
from ..model.schema import OperatorName
from .cpp.text import call, comment
from .shards import split


class Unit(NamedTuple):
    """The backends that share one source file. Its names follow from the command line, never from a file's contents."""

    backends: tuple[BackendIndex, ...]
    stem: str
    table: str
    """Each shard adds its suffix to the source file's stem and to the table's name."""
    functions_header: str | None
    """Has the direct functions, such as demo::cpu::add. The composite keys have none."""
    kernels_header: str | None = None
    """For a backend file. Other kernels are declared in kernels.h."""


class Spelling:
    """How generated code writes one operator. Several files repeat each of these."""

    __slots__ = (
        "caller_head",
        "caller_opening",
        "documentation",
        "handle",
        "heading",
        "identifier",
        "literals",
        "type_alias",
    )

    def __init__(self, op: Operator, identifier: str, owner: str) -> None:
        name, signature = str(op.name), op.schema.signature
        self.identifier = identifier
        # From the root, since a library may share its name with a namespace inside it, as in sim::sim::add.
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
        self.spellings = {
            name: Spelling(library.operators[name], identifier, library.owner)
            for name, identifier in names.unique_identifiers(library).items()
        }
        self.shape_functions = {
            name: shape_function(op, library) for name, op in library.operators.items() if op.has_shape_function
        }
        """By the name of the `out` form."""
        overloads: dict[OperatorName, list[Operator]] = {}
        for op in self.built:
            overloads.setdefault(OperatorName(*op.name[:2]), []).append(op)
        self.module = {name: overloads[name] for name in names.module_operators(library) if name in overloads}
        """The functions of the Python module, each with its overloads."""
        self.units = _units(library)
        self.shards = split(library.operators, shards)
        self.is_sharded = shards > 1

    def dispatcher_call(self, op: Operator, scope: Mapping[str, Expression]) -> tuple[str, list[str]]:
        """The function and the arguments that call `op` with what is in scope."""
        spelling = self.spellings[op.name]
        arguments = translate(scope, dispatcher_signature(op.schema).parameters)
        return f"opmux::detail::typed<{spelling.type_alias}>({spelling.handle})", arguments


def _units(library: Library) -> list[Unit]:
    units = []
    for backend in library.backends:
        if backend.file:
            stem = backend.file.stem
            headers = f"{library.name}/{stem}_ops.h", f"{library.name}/{stem}.h"
            units.append(Unit((backend,), f"Register_{stem}", f"kernels_from_{names.as_identifier(stem)}", *headers))
        elif not backend.is_composite:
            key = backend.key.lower()
            units.append(Unit((backend,), f"Register{backend.key}", f"{key}_kernels", f"{library.name}/{key}_ops.h"))
    if composites := tuple(backend for backend in library.backends if backend.is_composite):
        units.append(Unit(composites, "RegisterComposite", "composite_kernels", None))
    return units
