"""The operators of a library by name, for whatever refers to one."""

from __future__ import annotations

import re

from ..model.diagnostics import Diagnostics, suggest
from ..model.operator import Operator, Reference
from ..model.schema import OperatorName

_WRITTEN_NAME = re.compile(r"\W*(?:\w+::)?([\w.]*)")
# Looking for a near name reads the whole catalogue, and a stale file may hold thousands of unknown ones.
_MAX_SUGGESTIONS = 20


class Catalogue:
    """A reference to what could not be read is no further mistake."""

    def __init__(self, diagnostics: Diagnostics) -> None:
        self.operators: dict[OperatorName, Operator] = {}
        self.structured_overloads: dict[tuple[str, str], OperatorName] = {}
        """The first for each namespace and name."""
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
