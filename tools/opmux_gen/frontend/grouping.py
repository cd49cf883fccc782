"""Relates entries: the forms of one computation make a group, to which `autogen` adds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ..model import forms
from ..model.diagnostics import Diagnostics, InputError
from ..model.operator import Group, Operator, Reference
from ..model.schema import Form, OperatorName
from .catalogue import Catalogue
from .delegates import settle_delegates


def group_operators(catalogue: Catalogue, diagnostics: Diagnostics) -> dict[OperatorName, Group]:
    """Also adds the `autogen` forms to the catalogue, and drops delegates that are wrong."""
    settle_delegates(catalogue, diagnostics)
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
