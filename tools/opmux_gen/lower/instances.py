"""The kernels that a library's author defines, and the instances of those that are templates."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..model.backend import META, BackendIndex, key_for_vendor
from ..model.declaration import Constant, Declaration, spell_choice
from ..model.dtypes import DTYPES, in_runtime_order
from ..model.expression import Value
from ..model.library import ALL_DTYPES, Library
from ..model.operator import Kernel, Operator
from . import names
from .literals import enumerator, number_literal
from .signatures import Signature, dispatcher_signature, structured_kernel_signature


class TemplateParameter(NamedTuple):
    type: str
    """`class`, or the type of a constant."""
    name: str


class Instance(NamedTuple):
    number: int
    """As Match::instance() numbers the combinations."""
    arguments: str
    """Such as `<float, 64, true>`."""


class KernelDeclaration(NamedTuple):
    scope: str
    name: str
    signature: Signature
    op: Operator
    entry: Kernel
    """The entry of `dispatch`, or of a backend file, that names the kernel."""
    template_parameters: tuple[TemplateParameter, ...] = ()
    instances: tuple[Instance, ...] = ()
    """Those in this build."""

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for two declarations of one function, which may serve several keys and operators."""
        return self.scope, self.name, self.signature.parameter_types, *(each.type for each in self.template_parameters)

    @property
    def template_head(self) -> str:
        """The `template <...>` line, or nothing for a plain function."""
        if not self.template_parameters:
            return ""
        return f"template <{', '.join(f'{type_} {name}' for type_, name in self.template_parameters)}>\n"


def kernel_declarations(library: Library, backend: BackendIndex) -> Iterator[KernelDeclaration]:
    """Includes unselected kernels, so that the author's source compiles with any selection."""
    for name, first in backend.kernels.items():
        op = library.operators[name]
        signature = structured_kernel_signature(op) if first.structured else dispatcher_signature(op.schema)
        declaration = op.declaration and template_declaration(op, backend)
        built = tuple(instances(op, backend, library)) if declaration else ()
        for kernel in first.cases:
            scope, function = names.kernel_scope(kernel, backend, library)
            parameters = _parameters(declaration, [function, *signature.variables], library) if declaration else ()
            yield KernelDeclaration(scope, function, signature, op, kernel, parameters, built)


def distinct(kernels: Iterable[KernelDeclaration]) -> Iterable[KernelDeclaration]:
    """The first declaration of each function."""
    first: dict[object, KernelDeclaration] = {}
    for kernel in kernels:
        first.setdefault(kernel.identity, kernel)
    return first.values()


def _parameters(declaration: Declaration, taken: list[str], library: Library) -> tuple[TemplateParameter, ...]:
    wanted = [("class", parameter.name) for parameter in declaration.parameters]
    wanted += ((_constant_type(constant, library), constant.name) for constant in declaration.constants)
    parameters = []
    for type_, name in wanted:
        taken.append(names.template_parameter(name, type_ == "class", taken))
        parameters.append(TemplateParameter(type_, taken[-1]))
    return tuple(parameters)


def template_declaration(op: Operator, backend: BackendIndex) -> Declaration | None:
    """The declaration on which the kernel of `op` for `backend` is a template. Meta's and backend files' are plain."""
    is_plain = backend.file or backend.key == META or op.structured_delegate
    return op.declaration if op.declaration and op.declaration.is_template and not is_plain else None


def template_kernels(library: Library) -> Iterator[Kernel]:
    """Every kernel that is such a template, whether or not this build has its backend and its architecture."""
    for op in library.declared:
        if op.declaration and op.declaration.is_template:
            yield from (case for key, kernel in op.dispatch.items() if kernel and key != META for case in kernel.cases)


# Dtypes


def declared_dtypes(op: Operator, backend: BackendIndex, library: Library) -> list[tuple[str, ...]]:
    """For each name in `dtypes`, those that are declared for this backend."""
    declaration = template_declaration(op, backend)
    return [
        in_runtime_order(p.by_key.get(key_for_vendor(backend.key, library.gpu, p.by_key), p.choices))
        for p in (declaration.parameters if declaration else ())
    ]


def built_dtypes(op: Operator, backend: BackendIndex, library: Library) -> list[tuple[str, ...]]:
    """For each name in `dtypes`, the declared ones that the selection keeps."""
    choices = declared_dtypes(op, backend, library)
    return [tuple(dtype for dtype in dtypes if _is_selected(op, ALL_DTYPES, dtype, library)) for dtypes in choices]


def dtype_set(dtypes: tuple[str, ...]) -> str:
    return f"opmux::detail::dtype_set({', '.join(enumerator('DType', dtype) for dtype in dtypes)})"


def _is_selected(op: Operator, name: str, value: str, library: Library) -> bool:
    return op.name in library.selected and value in library.selected_instances.get(op.name, {}).get(name, (value,))


# Constants


def constant_enums(library: Library) -> dict[str, list[Value | None]]:
    """An enum for each name of a `str` constant. It has the values of all operators, so that they can share code."""
    enums: dict[str, dict[Value | None, None]] = {}
    for constant in (each for op in library.declared if op.declaration for each in op.declaration.constants):
        if constant.type == "str":
            enums.setdefault(names.camel_case(constant.name), {}).update(dict.fromkeys(constant.choices))
    return {name: sorted(choices, key=lambda choice: choice is None) for name, choices in enums.items()}


def constant_enumerator(choice: Value | None) -> str:
    return names.camel_case(spell_choice(choice))


def _constant_type(constant: Constant, library: Library) -> str:
    return f"::{library.owner}::kernels::{names.camel_case(constant.name)}" if constant.type == "str" else constant.type


def _constant_argument(constant: Constant, choice: Value | None, library: Library) -> str:
    if constant.type == "str":
        return f"{_constant_type(constant, library)}::{constant_enumerator(choice)}"
    return number_literal(choice) if isinstance(choice, int) else "opmux::kDynamic"


def instances(op: Operator, backend: BackendIndex, library: Library) -> list[Instance]:
    """Those that neither `require` nor the selection leaves out, in order."""
    declaration = template_declaration(op, backend)
    assert declaration
    count, found = len(declaration.parameters), []
    for number, values in declaration.instances(built_dtypes(op, backend, library)):
        constants = list(zip(declaration.constants, values[count:], strict=True))
        if all(_is_selected(op, constant.name, spell_choice(choice), library) for constant, choice in constants):
            arguments = [DTYPES[str(dtype)].cpp_type for dtype in values[:count]]
            arguments += (_constant_argument(constant, choice, library) for constant, choice in constants)
            found.append(Instance(number, f"<{', '.join(arguments)}>"))
    return found
