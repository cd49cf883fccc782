"""The kernels that a library's author defines, and the instances of those that are templates on `dtypes`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from ..model.backend import META, BackendIndex, key_for_vendor
from ..model.declaration import DTypeParameter
from ..model.dtypes import DTYPES, in_runtime_order
from ..model.library import Library
from ..model.operator import Kernel, Operator
from . import names
from .literals import enumerator
from .signatures import Signature, dispatcher_signature, structured_kernel_signature


class KernelDeclaration(NamedTuple):
    scope: str
    name: str
    signature: Signature
    op: Operator
    entry: Kernel
    """The entry of `dispatch`, or of a backend file, that names the kernel."""
    template_parameters: tuple[str, ...] = ()
    instances: tuple[str, ...] = ()
    """The template arguments of each instance in this build."""

    @property
    def identity(self) -> tuple[str, str, str, int]:
        """Equal for two declarations of one function, which may serve several keys and operators."""
        return self.scope, self.name, self.signature.parameter_types, len(self.template_parameters)

    @property
    def template_head(self) -> str:
        """The `template <...>` line, or nothing for a plain function."""
        if not self.template_parameters:
            return ""
        return f"template <{', '.join(f'class {name}' for name in self.template_parameters)}>\n"


def kernel_declarations(library: Library, backend: BackendIndex) -> Iterator[KernelDeclaration]:
    """Includes unselected kernels, so that the author's source compiles with any selection."""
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


def template_parameters(op: Operator, backend: BackendIndex) -> tuple[DTypeParameter, ...]:
    """The template parameters of the kernel of `op` for `backend`. Meta's and backend files' kernels have none."""
    is_plain = backend.file or backend.key == META or op.structured_delegate
    return op.declaration.parameters if op.declaration and not is_plain else ()


def template_kernels(library: Library) -> Iterator[Kernel]:
    """Every kernel template in the operator files, whether or not this build has its backend."""
    for op in library.declared:
        if op.declaration and op.declaration.parameters:
            yield from (kernel for key, kernel in op.dispatch.items() if kernel and key != META)


def declared_dtypes(op: Operator, backend: BackendIndex, library: Library) -> list[tuple[str, ...]]:
    """For each template parameter, the dtypes that are declared for this backend."""
    return [
        in_runtime_order(p.by_key.get(key_for_vendor(backend.key, library.gpu, p.by_key), p.choices))
        for p in template_parameters(op, backend)
    ]


def built_dtypes(op: Operator, backend: BackendIndex, library: Library) -> list[tuple[str, ...]]:
    """For each template parameter, the declared dtypes that the selection keeps."""
    selected = library.selected_dtypes.get(op.name) if op.name in library.selected else frozenset()
    choices = declared_dtypes(op, backend, library)
    return [tuple(dtype for dtype in dtypes if selected is None or dtype in selected) for dtypes in choices]


def template_arguments(op: Operator, backend: BackendIndex, library: Library) -> list[str]:
    """Each instance's arguments, such as `<float, int32_t>`, in the order that Match::instance() numbers them."""
    return [
        f"<{', '.join(DTYPES[dtype].cpp_type for dtype in dtypes)}>"
        for dtypes in product(*built_dtypes(op, backend, library))
    ]


def dtype_set(dtypes: tuple[str, ...]) -> str:
    return f"opmux::detail::dtype_set({', '.join(enumerator('DType', dtype) for dtype in dtypes)})"
