"""Checks structured operators, and the forms that delegate to them."""

from __future__ import annotations

from ..model.diagnostics import Diagnostics, InputError
from ..model.operator import Operator, Reference
from ..model.schema import Form, Schema
from ..model.types import TENSOR, BaseType, ListType, OptionalType, without_optional
from .catalogue import Catalogue


def settle_delegates(catalogue: Catalogue, diagnostics: Diagnostics) -> None:
    """Each form inherits from its delegate, or loses one that is wrong."""
    for op in list(catalogue.operators.values()):
        if op.structured:
            with diagnostics:
                _check_structured(op)
        if delegate := op.structured_delegate:
            is_valid = _delegate_is_valid(op, delegate, catalogue, diagnostics)
            settled = _inherit(op, catalogue.operators[delegate.name]) if is_valid else None
            catalogue.operators[op.name] = settled or op._replace(structured_delegate=None)


def _inherit(op: Operator, out: Operator) -> Operator:
    """The delegate's declaration, with the outputs named as this form knows them."""
    if not out.declaration or op.form is Form.OUT:
        return op
    results = [result.name or f"result {index}" for index, result in enumerate(op.schema.returns)]
    results = ["the result"] if results == ["result 0"] else results
    names = results if op.form is Form.FUNCTIONAL else [op.schema.arguments[0].name]
    return op._replace(declaration=out.declaration.with_outputs_named(names))


def _check_structured(op: Operator) -> None:
    schema = op.schema
    if op.structured_delegate:
        raise InputError(op.structured_delegate.location, "a structured operator cannot also have a delegate")
    if op.form is not Form.OUT or not schema.returns_only_arguments:
        example = "`f.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)`"
        raise InputError(op.location, f"`structured: True` belongs on an `out` form, such as {example}")
    if any(out.type != TENSOR for out in schema.outs):
        raise InputError(op.location, "each output of a structured operator must be a single `Tensor`")
    if schema.returned and schema.returned != schema.outs:
        raise InputError(op.location, "a structured operator returns all its outputs, in order, or nothing")
    for argument in schema.inputs:
        outer = without_optional(argument.type)
        inner = outer.element if isinstance(outer, ListType) else outer
        is_flat = isinstance(inner, BaseType) or inner == OptionalType(TENSOR)
        if not is_flat and argument.type.leaf.kind in ("Tensor", "SymInt"):
            raise InputError(op.location, f"a shape function cannot take `{argument.type} {argument.name}`")


def _delegate_is_valid(op: Operator, delegate: Reference, catalogue: Catalogue, diagnostics: Diagnostics) -> bool:
    out = catalogue.find(delegate)
    problem = _delegate_problem(op, out) if out else None
    if out and not out.structured and (sibling := catalogue.structured_overloads.get(out.name[:2])):
        problem = f"the delegate `{out.name.unqualified}` is not structured; did you mean `{sibling.unqualified}`?"
    if problem:
        diagnostics.error(delegate.location, problem)
    return bool(out and not problem and out.form is Form.OUT)


def _delegate_problem(op: Operator, out: Operator) -> str | None:
    name = out.name.unqualified
    if not out.structured:
        return f"the delegate `{name}` needs `structured: True`"
    if op.form is Form.OUT or out.form is not Form.OUT:
        return None if op.structured or op.form is not Form.OUT else "an `out` form cannot have a delegate"
    own, expected = ([(a.name, a.type) for a in schema.inputs] for schema in (op.schema, out.schema))
    if own != expected:
        wanted = ", ".join(f"{type_} {name}" for name, type_ in expected)
        return f"the arguments must be those of the delegate `{name}` without its outputs: ({wanted})"
    if problem := _results_problem(op.schema, op.form, len(out.schema.outs)):
        return f"{problem}, to match the delegate `{name}`"
    shared = [key for key in op.dispatch if (kernel := out.dispatch.get(key)) and kernel.structured]
    return f"`{shared[0]}` is served by the delegate `{name}`; remove it from `dispatch`" if shared else None


def _results_problem(schema: Schema, form: Form, outputs: int) -> str | None:
    if form is Form.FUNCTIONAL:
        fits = [result.type for result in schema.returns] == [TENSOR] * outputs
        return None if fits else f"the results must be {outputs} of `Tensor`"
    first = schema.arguments[0]
    fits = outputs == 1 and schema.written == (first,) and first.type == TENSOR and schema.returns_only_arguments
    return None if fits else "an in-place form must write its first tensor alone, and there must be one output"
