"""<library>/ops.h: the functions that call through the dispatcher."""

from __future__ import annotations

from ..lower.signatures import dispatcher_signature
from ..model.operator import Operator
from .callers import caller_function, unselected_function
from .context import Context
from .cpp.text import namespace, namespaces, source_file


def emit_ops_header(context: Context) -> str:
    library = context.library
    includes = [f"<{library.name}/detail.h>"]
    includes += [f"<{unit.functions_header}>" for unit in context.units if unit.functions_header]
    includes += [f"<{library.extends}/ops.h>"] if library.extends else []
    blocks = [namespace(f"{library.name}::version", [_version(library.name, "cuda"), _version(library.name, "hip")])]
    if not library.extends:
        blocks += namespaces((name.namespace, _caller(op, context)) for name, op in library.operators.items())
    purpose = f"The operators of the library {library.name}."
    return source_file(purpose, [*includes, "<opmux/dlpack.h>"], blocks, is_header=True)


def _version(library: str, toolkit: str) -> str:
    """The build rules define the macro, since only they see the toolkit."""
    macro = f"OPMUX_DETAIL_{toolkit.upper()}_VERSION_OF_{library}"
    constant = f"inline constexpr const char* {toolkit}"
    purpose = f"/// The version of {toolkit.upper()} that the library was built with, or null."
    return f"{purpose}\n#ifdef {macro}\n{constant} = {macro};\n#else\n{constant} = nullptr;\n#endif"


def _caller(op: Operator, context: Context) -> str:
    if op.name not in context.library.selected:
        return unselected_function(op, context)
    callee, arguments = context.dispatcher_call(op, dispatcher_signature(op.schema).scope)
    return caller_function(op, context.spellings[op.name], callee, arguments)
