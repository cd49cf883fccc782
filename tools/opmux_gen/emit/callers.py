"""The functions that C++ callers use, as far as the dispatched and the direct ones are alike."""

from __future__ import annotations

from ..lower.cpp_types import Convention
from ..lower.literals import string_literal
from ..lower.signatures import caller_declarations, caller_signature, per_signature
from ..lower.translate import convert
from ..model.operator import Operator
from ..model.schema import Schema
from .context import Context, Spelling
from .cpp.text import function, indented, return_statement, statement


def caller_function(op: Operator, spelling: Spelling, callee: str, arguments: list[str], *before: str) -> str:
    """The callee returns nothing where the results are mutable arguments; the caller gets those back."""
    if op.schema.returns_only_arguments:
        body = [*before, statement(callee, arguments), *_return_of_arguments(op.schema)]
    else:
        body = [*before, statement(f"return {callee}", arguments)]
    return f"{spelling.caller_opening}\n{indented(body)}}}"


def unselected_function(op: Operator, context: Context) -> str:
    """Throws. So a program that mentions the operator on a path that it never takes builds against any selection."""
    spelling = context.spellings[op.name]
    parameters = [f"[[maybe_unused]] {parameter}" for parameter in caller_declarations(op)]
    message_parts = [string_literal(str(op.name)), string_literal(", ".join(context.library.selection_files))]
    body = [statement("opmux::detail::fail_unselected", message_parts)]
    return f"{spelling.documentation}\n{function(spelling.caller_head, parameters, body)}"


@per_signature
def _return_of_arguments(schema: Schema) -> list[str]:
    scope = caller_signature(schema).scope
    return return_statement([convert(scope[a.name], a.type, Convention.OWNED) for a in schema.returned if a])
