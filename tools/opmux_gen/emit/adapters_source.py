"""RegisterSchema_<i>.cpp. The boxing adapters take most of RegisterSchema.cpp's time, so shards take them over."""

from __future__ import annotations

from ..model.operator import Operator
from .context import Context
from .cpp.text import namespace, source_file
from .shards import Shard


def adapters_of(op: Operator, context: Context) -> str:
    """The constant that a schema's record points to."""
    if context.is_sharded:
        return f"::{context.library.name}::detail::adapters::{context.spellings[op.name].identifier}"
    return _instance(op, context)


def adapter_declarations(context: Context) -> str:
    return _in_namespace([f"{_declarator(op, context)};" for op in context.defined if context.is_sharded], context)


def emit_adapters_source(shard: Shard, context: Context) -> str:
    library = context.library
    purpose = f"Adapters between boxed and typed calls, for the library {library.name}."
    defined = [] if library.extends else [library.operators[name] for name in shard.names if name in library.selected]
    definitions = [f"{_declarator(op, context)} =\n    {_instance(op, context)};" for op in defined]
    includes = [f"<{library.name}/detail.h>", "<opmux/detail/boxing.h>"] if defined else []
    return source_file(purpose, includes, [_in_namespace(definitions, context)])


def _instance(op: Operator, context: Context) -> str:
    return f"opmux::detail::kAdapters<{context.spellings[op.name].type_alias}>"


def _declarator(op: Operator, context: Context) -> str:
    return f"extern const opmux::detail::Adapters {context.spellings[op.name].identifier}"


def _in_namespace(lines: list[str], context: Context) -> str:
    return namespace(f"{context.library.name}::detail::adapters", ["\n".join(lines)])
