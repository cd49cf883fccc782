"""The functions that C++ callers use, as far as the dispatched and the direct ones are alike."""

from __future__ import annotations

from ..lower.cpp_types import Convention
from ..lower.literals import default_expression, string_literal
from ..lower.signatures import caller_signature, per_signature
from ..lower.translate import convert
from ..model.operator import Operator
from ..model.schema import Schema
from .context import Context
from .text import function, return_statement, statement


def caller_function(op: Operator, context: Context, callee: str, arguments: list[str], before: str = "") -> str:
    """The callee returns nothing where the results are mutable arguments; the caller gets those back."""
    if op.schema.returns_only_arguments:
        body = [statement(callee, arguments), *_return_of_arguments(op.schema)]
    else:
        body = [statement(f"return {callee}", arguments)]
    return _define(op, context, _declarations(op), [before, *body] if before else body)


def unselected_function(op: Operator, context: Context) -> str:
    """Throws. So a program that mentions the operator on a path that it never takes builds against any selection."""
    parameters = tuple(f"[[maybe_unused]] {parameter}" for parameter in _declarations(op))
    message_parts = [string_literal(str(op.name)), string_literal(", ".join(context.library.selection_files))]
    return _define(op, context, parameters, [statement("opmux::detail::fail_unselected", message_parts)])


def _define(op: Operator, context: Context, parameters: tuple[str, ...], body: list[str]) -> str:
    spelling = context.spellings[op.name]
    head = f"inline {caller_signature(op.schema).result} {spelling.function}"
    return f"{spelling.documentation}\n{function(head, parameters, body)}"


@per_signature
def _return_of_arguments(schema: Schema) -> list[str]:
    scope = caller_signature(schema).scope
    return return_statement([convert(scope[a.name], a.type, Convention.OWNED) for a in schema.returned if a])


def _declarations(op: Operator) -> tuple[str, ...]:
    if op.cpp_no_default_args:
        return _with_defaults(op.schema, op.cpp_no_default_args)
    return _with_all_defaults(op.schema)


def _with_defaults(schema: Schema, excepted: frozenset[str] = frozenset()) -> tuple[str, ...]:
    """In C++, only the trailing parameters can have defaults."""
    declarations = list(caller_signature(schema).declarations)
    for index, argument in enumerate(reversed(schema.inputs), start=1):
        if not argument.default or argument.name in excepted:
            break
        declarations[-index] += f" = {default_expression(argument.default.value, argument.type)}"
    return tuple(declarations)


_with_all_defaults = per_signature(_with_defaults)
