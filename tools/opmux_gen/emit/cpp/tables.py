"""The library's record and its schemas as constant tables, and the anchor that registers them at load.

All tables are in RegisterSchema.cpp, so that operators are defined in one order for any number of shards. The boxing
adapters take most of that file's compile time, so with shards they move to RegisterSchema_<i>.cpp.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable

from ...lower import names
from ...lower.literals import enumerator, number_literal, string_literal, string_view_literal
from ...model.library import Library
from ...model.operator import Operator
from ...model.schema import Argument, Constant, Form, MarkedType, Schema
from ...model.types import KINDS, BaseType, ListType, OptionalType, Type, without_optional
from ..transforms import emit_transforms
from .context import Context, Shard
from .declarations import DeclarationTables
from .text import Constants, function, namespace, source_file, table

_NAMES_PER_ROW = 4
_ALIAS_BITS = 64


def emit_library_source(context: Context, kernel_tables: list[str], other_sources: list[str]) -> str:
    library, name = context.library, context.library.name
    schemas = _SchemaTables(context)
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
    adapters_in_shards = context.defined if context.is_sharded else []
    blocks = [
        _handles(context),
        namespace(f"{name}::detail", ["\n".join(tables)]),
        _adapters_namespace([f"{_adapters_declarator(op, context)};" for op in adapters_in_shards], context),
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
    identifiers = [context.snippets[op.name].identifier for op in context.defined]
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


class _SchemaTables:
    """Writes schemas as the records of <opmux/schema.h>, and collects the constants that those point to."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.constants = Constants()
        self._types: dict[Type, str] = {}
        self._rows: dict[tuple[Argument, bool, bool, int], str] = {}
        self._arrays: dict[str, str] = {}

    def definition(self, op: Operator) -> str:
        """A row of opmux::detail::Definition."""
        snippets = self._context.snippets[op.name]
        source = string_literal(str(op.derived_from)) if op.derived_from else "nullptr"
        out = _structured_out(op, self._context.library)
        tags = string_literal(",".join(sorted(self._context.library.tags_of(op))))
        adapters = _adapters_of(op, self._context)
        if transforms := emit_transforms(op, self._context.library):
            tags += f",\n      {string_literal(transforms)}"
        return (
            f"{{{{{snippets.literals}, {string_view_literal(op.docstring)},\n"
            f"      {self._arguments_and_results(op)}, {self._traits(op, is_structured=out is not None)},\n"
            f"      &{adapters}, {self._shape_function(out)}, {self._declaration(op)}, {source}, {tags}}},\n"
            f"     &{snippets.handle}}}"
        )

    def _arguments_and_results(self, op: Operator) -> str:
        schema = op.schema
        if op.declaration:
            hosts = [tensor.name for tensor in op.declaration.arguments if tensor.is_host]
            return f"{self._arguments(schema, op.declaration.aliases, hosts)}, {self._results(schema)}"
        if schema.signature not in self._arrays:
            self._arrays[schema.signature] = f"{self._arguments(schema, (), ())}, {self._results(schema)}"
        return self._arrays[schema.signature]

    def _type(self, type_: Type) -> str:
        if type_ not in self._types:
            name = _type_name(type_)
            if isinstance(type_, BaseType):
                fields = f"{type_.kind}, 0, nullptr"
            elif isinstance(type_, OptionalType):
                fields = f"Optional, 0, {self._type(type_.element)}"
            else:
                fields = f"List, {type_.size or 0}, {self._type(type_.element)}"
            self.constants.definitions.append(f"constexpr opmux::Type k{name} = {{opmux::Type::Kind::{fields}}};")
            self._types[type_] = f"&k{name}"
        return self._types[type_]

    def _marked(self, marked: MarkedType) -> str:
        return f"{self._type(marked.type)}, {string_literal(marked.text)}"

    def _arguments(self, schema: Schema, aliases: Iterable[tuple[str, str]], hosts: Collection[str]) -> str:
        alias_bits = _alias_bits(schema, aliases)
        outs = [out.name for out in schema.outs]
        rows = []
        for argument in schema.arguments:
            key = argument, argument.name in outs, argument.name in hosts, alias_bits.get(argument.name, 0)
            rows.append(self._rows.get(key) or self._rows.setdefault(key, self._argument(*key)))
        return self.constants.array("opmux::Argument", "kArguments", rows)

    def _argument(self, argument: Argument, is_out: bool, is_host: bool, alias_bits: int) -> str:
        default = argument.default
        literal = self._literals([self._literal(default.value, argument.type)]) if default else "nullptr"
        flags = ", ".join(map(number_literal, (argument.is_written_tensor, argument.keyword_only, is_out, is_host)))
        return f'{{"{argument.name}", {self._marked(argument.marked)}, {literal}, {flags}, {alias_bits}U}}'

    def _results(self, schema: Schema) -> str:
        positions = [schema.arguments.index(argument) if argument else -1 for argument in schema.returned]
        rows = [
            f'{{"{r.name}", {self._marked(r.marked)}, {at}}}' for r, at in zip(schema.returns, positions, strict=True)
        ]
        return self.constants.array("opmux::Result", "kResults", rows)

    def _literals(self, rows: list[str]) -> str:
        return self.constants.array("opmux::detail::Literal", "kDefault", rows) if rows else "nullptr"

    def _literal(self, value: Constant, type_: Type) -> str:
        kind, integer, real, items = "None", "0", "0", "nullptr"
        present = without_optional(type_)
        if isinstance(value, tuple):
            assert isinstance(present, ListType)
            kind, integer = "List", str(len(value))
            items = self._literals([self._literal(item, present.element) for item in value])
        elif isinstance(value, str) and KINDS[type_.leaf.kind].values:
            kind = "DType" if type_.leaf.kind == "DType" else "Int"
            integer = f"static_cast<int64_t>({enumerator(type_.leaf.kind, value)})"
        elif isinstance(value, str):
            kind, integer, items = type_.leaf.kind, str(len(value.encode())), string_literal(value)
        elif isinstance(value, float):
            kind, real = "Float", number_literal(value)
        elif value is not None:
            kind, integer = "Bool" if isinstance(value, bool) else "Int", number_literal(int(value))
        return f"{{opmux::Value::Kind::{kind}, {integer}, {real}, {items}}}"

    def _traits(self, op: Operator, is_structured: bool) -> str:
        group = self._context.library.groups[op.name]
        traits = {
            "Pointwise": group.is_pointwise,
            "HasInPlaceForm": group.find(Form.IN_PLACE) is not None,
            "ReturnsArguments": op.schema.returns_only_arguments,
            "NoDeviceCheck": not op.device_check,
            "NoDeviceGuard": not op.device_guard,
            "AlwaysReleaseGil": op.release_gil is True,
            "NeverReleaseGil": op.release_gil is False,
            "Structured": is_structured,
        }
        return " | ".join([f"opmux::detail::Trait::{name}" for name, is_set in traits.items() if is_set]) or "{}"

    def _shape_function(self, out: Operator | None) -> str:
        shape_function = out and self._context.shape_functions.get(out.name)
        if not shape_function:
            return "nullptr"
        function, type_ = f"{self._context.library.name}::kernels::{shape_function.name}", shape_function.function_type
        row = f"{{opmux::detail::erased<{type_}, {function}>,\n     opmux::detail::Tracing<{type_}>::call}}"
        return self.constants.array("opmux::detail::ShapeFunction", "kShapeFunction", [row])

    def _declaration(self, op: Operator) -> str:
        if not op.declaration:
            return "nullptr"
        return DeclarationTables(op.declaration, op.schema, self.constants).pointer(self._context.library)


def _structured_out(op: Operator, library: Library) -> Operator | None:
    out = library.structured_out(op)
    return None if not out or out.manual_kernel_registration else out


def _alias_bits(schema: Schema, aliases: Iterable[tuple[str, str]]) -> dict[str, int]:
    """A bit for each group of arguments that may overlap: an alias set's members, or a pair that `may_alias` names."""
    members: dict[str, set[str]] = {}
    for argument in schema.arguments:
        for name in argument.marked.alias_sets:
            members.setdefault(name, set()).add(argument.name)
    groups: list[Collection[str]] = [group for name, group in sorted(members.items()) if len(group) > 1 and name != "*"]
    bits: dict[str, int] = {}
    for bit, group in enumerate([*groups, *aliases][:_ALIAS_BITS]):
        for name in group:
            bits[name] = bits.get(name, 0) | 1 << bit
    return bits


def _type_name(type_: Type) -> str:
    if isinstance(type_, BaseType):
        return type_.name[0].upper() + type_.name[1:]
    suffix = "OrNone" if isinstance(type_, OptionalType) else f"List{type_.size or ''}"
    return _type_name(type_.element) + suffix


def _adapters_of(op: Operator, context: Context) -> str:
    """The boxing adapters that a schema's record points to."""
    if context.is_sharded:
        return f"::{context.library.name}::detail::adapters::{context.snippets[op.name].identifier}"
    return _adapters_instance(op, context)


def emit_adapters_source(shard: Shard, context: Context) -> str:
    library = context.library
    purpose = f"Adapters between boxed and typed calls, for the library {library.name}."
    defined = [] if library.extends else [library.operators[name] for name in shard.names if name in library.selected]
    definitions = [f"{_adapters_declarator(op, context)} =\n    {_adapters_instance(op, context)};" for op in defined]
    includes = [f"<{library.name}/detail.h>", "<opmux/detail/boxing.h>"] if defined else []
    return source_file(purpose, includes, [_adapters_namespace(definitions, context)])


def _adapters_instance(op: Operator, context: Context) -> str:
    return f"opmux::detail::kAdapters<{context.snippets[op.name].type_alias}>"


def _adapters_declarator(op: Operator, context: Context) -> str:
    return f"extern const opmux::detail::Adapters {context.snippets[op.name].identifier}"


def _adapters_namespace(lines: list[str], context: Context) -> str:
    return namespace(f"{context.library.name}::detail::adapters", ["\n".join(lines)])


def emit_anchor(name: str) -> str:
    """Anchor.cpp includes no generated header, so that no edit to the YAML recompiles it."""
    purpose = (
        f"Registers the library {name} at load. A linker drops the static initialisers of a library that nothing\n"
        "refers to, so this object goes on the link line of each consumer."
    )
    blocks = [
        namespace(name, ["OPMUX_API void register_library();"]),
        namespace("opmux::detail", ["OPMUX_API bool register_at_load(void (*register_library)()) noexcept;"]),
        namespace(
            "",
            [f"[[maybe_unused]] const bool registered = opmux::detail::register_at_load(&{name}::register_library);"],
        ),
    ]
    return source_file(purpose, ["<opmux/config.h>"], blocks)
