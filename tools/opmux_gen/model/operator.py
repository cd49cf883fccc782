"""One entry of an operator file, and the group of its forms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from .backward import BackwardFormula
from .declaration import Declaration
from .diagnostics import Location
from .schema import Form, OperatorName, Schema
from .types import TENSOR, Type


class Kernel(NamedTuple):
    """A function that the library's author writes."""

    name: str
    location: Location
    structured: bool = False
    is_implied: bool = False
    """Whether it is named after the operator, for want of a name in the file."""
    archs: tuple[str, ...] = ()
    """The architectures that it serves, or none for all."""
    otherwise: Kernel | None = None
    """The kernel to try for any other architecture."""

    @property
    def cases(self) -> list[Kernel]:
        """This kernel and those for the other architectures, in the order in which they are tried."""
        return [self, *(self.otherwise.cases if self.otherwise else ())]


def first_of(cases: Sequence[Kernel]) -> Kernel | None:
    """Links kernels for several architectures, in order."""
    return cases[0]._replace(otherwise=first_of(cases[1:])) if cases else None


class Field(NamedTuple):
    name: str
    type: Type


class Precomputed(NamedTuple):
    """What a shape function works out for the kernel."""

    replacements: tuple[tuple[str, tuple[Field, ...]], ...]
    """An argument's name, and the fields that the kernel receives in its place."""
    additions: tuple[Field, ...]

    @property
    def fields(self) -> tuple[Field, ...]:
        return (*(field for _, fields in self.replacements for field in fields), *self.additions)


class Reference(NamedTuple):
    """An operator's name, where it was written."""

    name: OperatorName
    location: Location


class Operator(NamedTuple):
    schema: Schema
    location: Location
    form: Form
    dispatch: Mapping[str, Kernel | None] = MappingProxyType({})
    """The kernel for each dispatch key. None stands for `ROCM: null`."""
    doc: str = ""
    tags: frozenset[str] = frozenset()
    structured: bool = False
    structured_delegate: Reference | None = None
    is_elementwise: bool = False
    """Whether it has `structured_inherits: TensorIteratorBase`."""
    precomputed: Precomputed | None = None
    autogen: tuple[Reference, ...] = ()
    derived_from: OperatorName | None = None
    """For a form that `autogen` made, the form that it calls."""
    device_check: bool = True
    device_guard: bool = True
    manual_kernel_registration: bool = False
    cpp_no_default_args: frozenset[str] = frozenset()
    release_gil: bool | None = None
    """With None, the size of each call decides."""
    declaration: Declaration | None = None
    """A form with a structured delegate inherits the delegate's declaration."""
    backward: tuple[BackwardFormula, ...] = ()

    @property
    def name(self) -> OperatorName:
        return self.schema.name

    @property
    def kernels(self) -> list[Kernel]:
        """Those that `dispatch` names, for all keys and architectures."""
        return [case for kernel in self.dispatch.values() if kernel for case in kernel.cases]

    @property
    def is_data_dependent(self) -> bool:
        return bool(self.declaration and self.declaration.data_dependent)

    @property
    def docstring(self) -> str:
        return "\n\n".join(filter(None, (self.doc, str(self.declaration or ""))))

    @property
    def has_shape_function(self) -> bool:
        """For an `out` form: whether its author writes one."""
        is_declared = self.declaration and self.declaration.determines_all_results
        return self.structured and bool(self.precomputed or not is_declared)

    @property
    def declares_all_results(self) -> bool:
        """For an unstructured operator: whether each result is a mutable argument, or is determined."""
        if not self.declaration or self.schema.returns_only_arguments:
            return self.declaration is not None
        results = zip(self.schema.returned, self.declaration.results, strict=True)
        return all(argument.type == TENSOR if argument else own and own.is_determined for argument, own in results)


class Group(NamedTuple):
    """The operators that compute one thing in different forms. It may have a single member."""

    members: tuple[Operator, ...]

    def find(self, form: Form) -> Operator | None:
        return next((member for member in self.members if member.form is form), None)

    @property
    def is_pointwise(self) -> bool:
        return any("pointwise" in member.tags for member in self.members)
