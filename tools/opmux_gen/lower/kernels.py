"""The kernels that a library's author defines, as C++ declarations."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..model.backend import BackendIndex
from ..model.declaration import DTypeParameter
from ..model.library import Library
from ..model.operator import Kernel, Operator
from . import names
from .instances import template_arguments, template_parameters
from .signatures import Signature, dispatcher_signature, structured_kernel_signature


class KernelDeclaration(NamedTuple):
    scope: str
    name: str
    signature: Signature
    op: Operator
    written: Kernel
    template_parameters: tuple[str, ...] = ()
    instances: tuple[str, ...] = ()
    """The template arguments of each that is built."""

    @property
    def identity(self) -> tuple[str, str, str, int]:
        """One function may serve several keys and operators."""
        return self.scope, self.name, self.signature.parameter_types, len(self.template_parameters)

    @property
    def template_head(self) -> str:
        """A whole line, or nothing."""
        if not self.template_parameters:
            return ""
        return f"template <{', '.join(f'class {name}' for name in self.template_parameters)}>\n"


def kernel_declarations(library: Library, backend: BackendIndex) -> Iterator[KernelDeclaration]:
    """Whether or not they are selected, so that one source file serves every selection."""
    for name, kernel in backend.kernels.items():
        op = library.operators[name]
        signature = structured_kernel_signature(op) if kernel.structured else dispatcher_signature(op.schema)
        scope, function = names.kernel_scope(kernel, backend, library)
        if parameters := op.declaration and template_parameters(op, backend):
            classes = _template_names(parameters, function, signature)
            instances = tuple(template_arguments(op, backend, library))
            yield KernelDeclaration(scope, function, signature, op, kernel, classes, instances)
        else:
            yield KernelDeclaration(scope, function, signature, op, kernel)


def distinct(kernels: Iterable[KernelDeclaration]) -> Iterable[KernelDeclaration]:
    """The first declaration of each function."""
    first: dict[object, KernelDeclaration] = {}
    for kernel in kernels:
        first.setdefault(kernel.identity, kernel)
    return first.values()


def _template_names(parameters: Iterable[DTypeParameter], function: str, signature: Signature) -> tuple[str, ...]:
    chosen: list[str] = []
    for parameter in parameters:
        chosen.append(names.variable_name(parameter.name, ("opmux", "std", function, *chosen, *signature.variables)))
    return tuple(chosen)
