"""The body of a wrapper that calls another form of its operator."""

from __future__ import annotations

from ..lower.cpp_types import Convention
from ..lower.signatures import Expression
from ..lower.translate import convert, tensor_options_of
from ..model import forms
from ..model.operator import Operator
from ..model.schema import Argument, Form
from ..model.types import TENSOR
from .context import Context
from .cpp.text import return_statement, statement
from .wrapper import FORMS, Wrapper


def derived_body(wrapper: Wrapper, source: Operator, context: Context) -> list[str]:
    """Clones what only the source may write, calls it, and stores or returns what it computed."""
    target = wrapper.op.schema
    scope = _tensor_options(wrapper) | wrapper.scope
    body = []
    for argument in source.schema.written:
        if all(argument.name != written.name for written in target.written):
            clone = wrapper.signature.local(f"{argument.name}_clone")
            body.append(f"auto {clone} = opmux::detail::clone_argument({scope[argument.name].text});")
            scope[argument.name] = Expression(clone, Convention.OWNED)
    result = wrapper.signature.local("result")
    callee, arguments = context.dispatcher_call(source, scope)
    body.append(statement(callee if source.schema.returns_only_arguments else f"auto {result} = {callee}", arguments))

    def owned(argument: Argument) -> str:
        return convert(scope[argument.name], argument.type, Convention.OWNED)

    results = [
        owned(argument) if argument else result if len(source.schema.returns) == 1 else f"std::get<{index}>({result})"
        for index, argument in enumerate(source.schema.returned)
    ]
    if wrapper.op.form is Form.FUNCTIONAL:
        return body + return_statement([*results, *map(owned, forms.unreturned_writes(source.schema))])
    if source.form is Form.IN_PLACE:
        stored, returned = [owned(source.schema.arguments[0])], results
    else:
        is_tensor = [each.marked.is_tensor for each in source.schema.returns]
        stored = [text for text, tensor in zip(results, is_tensor, strict=True) if tensor]
        returned = [text for text, tensor in zip(results, is_tensor, strict=True) if not tensor]
    return [*body, _store(wrapper, stored), *([] if target.returns_only_arguments else return_statement(returned))]


def _tensor_options(wrapper: Wrapper) -> dict[str, Expression]:
    first = wrapper.op.schema.outs[:1]
    if first and first[0].type == TENSOR:
        return tensor_options_of(wrapper.scope[first[0].name].text)
    return {option: Expression("{}") for option in forms.TENSOR_OPTIONS}


def _store(wrapper: Wrapper, results: list[str]) -> str:
    outs = [wrapper.scope[argument.name].text for argument in forms.destinations(wrapper.op.schema)]
    lists = [f"{{{', '.join(f'opmux::Value({text})' for text in texts)}}}" for texts in (outs, results)]
    return statement("opmux::detail::store_results", [wrapper.operator, FORMS[wrapper.op.form], *lists])
