"""A library's operators by name, and the relations between them: delegates, groups and derived forms."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from ...model import forms
from ...model.diagnostics import Diagnostics, InputError, suggest
from ...model.operator import Group, Operator, Reference
from ...model.schema import Form, OperatorName, Schema
from ...model.types import TENSOR, BaseType, ListType, OptionalType, without_optional
from ..yaml.nodes import Mapping

_WRITTEN_NAME = re.compile(r"\W*(?:\w+::)?([\w.]*)")
# Looking for a near name reads the whole catalogue, and a stale file may hold thousands of unknown ones.
_MAX_SUGGESTIONS = 20


class Catalogue:
    """It remembers the entries and files that could not be read, so that a reference to one is no further error."""

    def __init__(self, diagnostics: Diagnostics) -> None:
        self.operators: dict[OperatorName, Operator] = {}
        self.structured_overloads: dict[tuple[str, str], OperatorName] = {}
        """The first structured overload of each name, by namespace and name. An error may suggest it."""
        self.unread_formulas: dict[OperatorName, Mapping] = {}
        """Each `backward`, which can be read only once all operators are known."""
        self.lacks_a_file = False
        self._unreadable: set[str] = set()
        self._diagnostics = diagnostics
        self._suggestions = 0

    def add(self, op: Operator) -> None:
        first = self.operators.setdefault(op.name, op)
        if op.structured:
            self.structured_overloads.setdefault(op.name[:2], op.name)
        if first is not op:
            message = f"`{op.name.unqualified}` is already defined at {first.location}; an overload needs its own name"
            self._diagnostics.error(op.location, message)

    def add_unreadable(self, schema: str) -> None:
        if found := _WRITTEN_NAME.match(schema):
            self._unreadable.add(found[1])

    def find(self, reference: Reference) -> Operator | None:
        if reference.name not in self.operators:
            self.report_unknown(reference, is_error=True)
        return self.operators.get(reference.name)

    def report_unknown(self, reference: Reference, is_error: bool) -> None:
        name = reference.name.unqualified
        if self.lacks_a_file or name in self._unreadable:
            return
        self._suggestions += 1
        known = (other.unqualified for other in self.operators if other.namespace == reference.name.namespace)
        hint = suggest(name, known) if self._suggestions <= _MAX_SUGGESTIONS else ""
        report = self._diagnostics.error if is_error else self._diagnostics.warning
        report(reference.location, f"there is no operator `{name}`{hint}")


def group_operators(catalogue: Catalogue, diagnostics: Diagnostics) -> dict[OperatorName, Group]:
    """Groups the forms of each computation, and adds the forms that `autogen` names to the catalogue."""
    _resolve_delegates(catalogue, diagnostics)
    groups = _find_groups(catalogue)
    for group in groups:
        # Two forms may ask for the same third one.
        wanted = {reference.name: (op, reference) for op in group for reference in op.autogen}
        for op, reference in wanted.values():
            with diagnostics:
                group.append(_derive(op, reference, group))
                catalogue.add(group[-1])
    return {op.name: group for group in (Group(tuple(members)) for members in groups) for op in group.members}


def _find_groups(catalogue: Catalogue) -> Iterable[list[Operator]]:
    groups: defaultdict[object, list[Operator]] = defaultdict(list)
    # Computations are numbered, since many operators share a signature, and hashing one walks all its types.
    numbers: dict[forms.Computation, int] = {}
    by_signature: dict[str, int] = {}
    for op in catalogue.operators.values():
        schema = (catalogue.operators[op.structured_delegate.name] if op.structured_delegate else op).schema
        if schema.signature not in by_signature:
            by_signature[schema.signature] = numbers.setdefault(forms.computation(schema), len(numbers))
        groups[schema.name.namespace, schema.name.root, by_signature[schema.signature]].append(op)
    return groups.values()


def _derive(op: Operator, reference: Reference, group: list[Operator]) -> Operator:
    schema = next((form for form in forms.derivable_forms(op.schema) if form.name == reference.name), None)
    if not schema:
        names = [f"`{form.name.unqualified}`" for form in forms.derivable_forms(op.schema)]
        options = " or ".join(names) or "no other form"
        raise InputError(reference.location, f"`autogen` can derive {options}, not `{reference.name.unqualified}`")
    # A written functional form may broadcast or promote, where an in-place one cannot.
    functional = next((other for other in group if other.form is Form.FUNCTIONAL and not other.derived_from), None)
    is_better = functional and schema.form is Form.OUT and forms.can_copy_from(schema, functional.schema)
    source = functional if functional and is_better else op
    return Operator(
        schema,
        reference.location,
        schema.form,
        doc=op.doc,
        derived_from=source.name,
        device_check=op.device_check,
        release_gil=op.release_gil,
    )


def _resolve_delegates(catalogue: Catalogue, diagnostics: Diagnostics) -> None:
    """Each form inherits the declaration of its delegate. A wrong delegate is reported and dropped."""
    for op in list(catalogue.operators.values()):
        if op.structured:
            with diagnostics:
                _check_structured(op)
        if delegate := op.structured_delegate:
            is_valid = _delegate_is_valid(op, delegate, catalogue, diagnostics)
            resolved = _inherit(op, catalogue.operators[delegate.name]) if is_valid else None
            catalogue.operators[op.name] = resolved or op._replace(structured_delegate=None)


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
