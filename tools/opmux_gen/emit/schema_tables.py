"""Schemas as the constant records of <opmux/schema.h>."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..lower.literals import enumerator, number_literal, string_literal, string_view_literal
from ..model.library import Library
from ..model.operator import Operator
from ..model.schema import Argument, Constant, Form, MarkedType, Schema
from ..model.types import ENUMERATORS, BaseType, ListType, OptionalType, Type, without_optional
from .adapters_source import adapters_of
from .context import Context
from .cpp.declarations import DeclarationTables
from .cpp.text import Constants

_ALIAS_BITS = 64


class SchemaTables:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.constants = Constants()
        self._types: dict[Type, str] = {}
        self._rows: dict[tuple[Argument, bool, bool, int], str] = {}
        self._arrays: dict[str, str] = {}

    def definition(self, op: Operator) -> str:
        """A row of opmux::detail::Definition."""
        spelling = self._context.spellings[op.name]
        source = string_literal(str(op.derived_from)) if op.derived_from else "nullptr"
        out = _structured_out(op, self._context.library)
        tags = string_literal(",".join(sorted(self._context.library.tags_of(op))))
        adapters = adapters_of(op, self._context)
        return (
            f"{{{{{spelling.literals}, {string_view_literal(op.docstring)},\n"
            f"      {self._arguments_and_results(op)}, {self._traits(op, is_structured=out is not None)},\n"
            f"      &{adapters}, {self._shape_function(out)}, {self._declaration(op)}, {source}, {tags}}},\n"
            f"     &{spelling.handle}}}"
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
        elif isinstance(value, str) and type_.leaf.kind in ENUMERATORS:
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
