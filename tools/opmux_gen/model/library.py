"""Everything that one run of the generator knows, and how each backend serves each operator."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

from .backend import COMPOSITE_KEYS, EXPLICIT, META, NON_FUNCTIONAL, BackendIndex
from .forms import can_copy_from
from .heuristics import Heuristics
from .operator import Group, Kernel, Operator
from .schema import Form, OperatorName


class Unstructured(NamedTuple):
    """The kernel does everything."""

    kernel: Kernel


class Structured(NamedTuple):
    """The shape function of `out` runs, and then the kernel. Meta has none; the composite default calls `out`."""

    out: Operator
    kernel: Kernel | None


class Derived(NamedTuple):
    """Another form is called, with copies before or after."""

    source: Operator


class ShapeKeeping:
    """On the meta device, an in-place operator has nothing to do."""


class Declared:
    """On the meta device, an unstructured operator needs no kernel if its declaration determines its results."""


Implementation: TypeAlias = Unstructured | Structured | Derived | ShapeKeeping | Declared

InstanceSelection: TypeAlias = Mapping[str, frozenset[str]]
"""The values to build, as YAML spells them, by the name of a constant or by ALL_DTYPES. A missing name keeps all."""
ALL_DTYPES = ""


class Library(NamedTuple):
    name: str
    operators: Mapping[OperatorName, Operator]
    """In file order, and then the forms that `autogen` made."""
    groups: Mapping[OperatorName, Group]
    backends: tuple[BackendIndex, ...]
    selected: frozenset[OperatorName]
    operator_files: tuple[str, ...]
    selection_files: tuple[str, ...]
    extends: str | None = None
    """The library that defines the operators, if this one only adds backends."""
    heuristics: Heuristics | None = None
    """None if the library names no heuristics file."""
    gpu: str = "none"
    selected_instances: Mapping[OperatorName, InstanceSelection] = MappingProxyType({})
    """For each operator whose dtypes or constants a selection narrows."""

    @property
    def owner(self) -> str:
        return self.extends or self.name

    @property
    def built(self) -> list[Operator]:
        return [op for name, op in self.operators.items() if name in self.selected]

    @property
    def declared(self) -> list[Operator]:
        """The entries that have a declaration of their own."""
        return [op for op in self.operators.values() if op.declaration and not op.structured_delegate]

    def structured_out(self, op: Operator) -> Operator | None:
        if op.structured_delegate:
            return self.operators[op.structured_delegate.name]
        return op if op.structured else None

    def tags_of(self, op: Operator) -> frozenset[str]:
        """The tags of a kernel, such as that it is random, hold for each form that runs it."""
        source = op.structured_delegate.name if op.structured_delegate else op.derived_from
        own = op.tags | {"dynamic_output_shape"} if op.is_data_dependent and not op.structured else op.tags
        return own | self.tags_of(self.operators[source]) if source else own

    def shape_function_namesake(self, out: Operator) -> OperatorName:
        """The functional form, after which a shape function is named."""
        for member in self.groups[out.name].members:
            if member.form is Form.FUNCTIONAL and self.structured_out(member) is out:
                return member.name
        return out.name._replace(overload=out.name.overload.removesuffix("out").removesuffix("_"))

    def implementation(self, op: Operator, backend: BackendIndex) -> Implementation | None:
        if op.manual_kernel_registration:
            return None
        kernel = backend.kernels.get(op.name)
        if kernel and not kernel.structured:
            return Unstructured(kernel)
        if structured := self._structured(op, backend):
            return structured
        if backend.file:
            return None if backend.file.use_out_as_primary else self._from_functional(op, backend)
        if backend.key == EXPLICIT and op.derived_from:
            return Derived(self.operators[op.derived_from])
        return _generated_meta(op) if backend.key == META else None

    def selected_with_dependencies(self) -> frozenset[OperatorName]:
        """The selected operators, and the forms that their generated kernels and their formulas call."""
        selected = set(self.selected)
        pending = list(selected) if len(selected) < len(self.operators) else []
        while pending:
            added = self._dependencies(self.operators[pending.pop()]) - selected
            selected |= added
            pending += added
        return frozenset(selected)

    def _dependencies(self, op: Operator) -> set[OperatorName]:
        needed = [op.derived_from, op.structured_delegate.name if op.structured_delegate else None]
        needed += (formula.callee for formula in op.backward)
        # A library that adds backends must agree with the one that defines the operators.
        for backend in () if self.extends else self.backends:
            if isinstance(implementation := self.implementation(op, backend), Derived):
                needed.append(implementation.source.name)
        return set(filter(None, needed))

    def _structured(self, op: Operator, backend: BackendIndex) -> Structured | None:
        out = self.structured_out(op)
        if not out or out.manual_kernel_registration:
            return None
        kernel = backend.kernels.get(out.name)
        if kernel and kernel.structured:
            return Structured(out, kernel)
        is_generated = not backend.file and (backend.key == META or (backend.key == NON_FUNCTIONAL and op is not out))
        return Structured(out, None) if is_generated and not out.is_data_dependent else None

    def _from_functional(self, op: Operator, backend: BackendIndex) -> Derived | None:
        functional = self.groups[op.name].find(Form.FUNCTIONAL)
        if not functional or functional.name not in backend.kernels or op.form not in (Form.OUT, Form.IN_PLACE):
            return None
        return Derived(functional) if can_copy_from(op.schema, functional.schema) else None


def _generated_meta(op: Operator) -> Declared | ShapeKeeping | None:
    if op.is_data_dependent:
        return None
    if op.declares_all_results:
        return Declared()
    return ShapeKeeping() if _keeps_shape(op) else None


def _keeps_shape(op: Operator) -> bool:
    has_composite = op.derived_from or any(key in op.dispatch for key in COMPOSITE_KEYS)
    changes_view = "inplace_view" in op.tags
    return op.form is Form.IN_PLACE and op.schema.returns_only_arguments and not has_composite and not changes_view
