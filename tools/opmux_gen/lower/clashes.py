"""Finds names that would not compile, so that the error points at the YAML and not at generated code."""

from __future__ import annotations

import re
from functools import cache

from ..model.backend import CUDA, BackendFile, BackendIndex
from ..model.declaration import spell_choice
from ..model.diagnostics import Diagnostics, Location
from ..model.heuristics import CppName, Heuristics
from ..model.library import Library
from ..model.operator import Operator
from ..model.schema import OperatorName
from . import c_library, names
from .instances import KernelDeclaration, constant_enumerator, constant_enums, kernel_declarations, template_kernels
from .signatures import caller_signature, helper_signature, shape_function

_TAKEN_NAMESPACES = names.CPP_RESERVED | c_library.ALWAYS_DECLARED | {"std"}
# Generated code writes `std::` and `opmux::`, which an inner namespace or a class of that name would capture.
_QUALIFIERS = ("std", "opmux")
# The file names that are safe in an #include, a CMake list and a Make rule, in any locale.
_PORTABLE_FILE_NAME = re.compile(r"[\w .+-]+", re.ASCII)


def is_valid_namespace(name: str) -> bool:
    return name.isascii() and name.isidentifier() and name not in _TAKEN_NAMESPACES and name != "opmux"


def check_names(library: Library, diagnostics: Diagnostics) -> None:
    _check_namespaces(library, diagnostics)
    _check_functions(library, diagnostics)
    _check_python_names(library, diagnostics)
    _check_kernels(library, diagnostics)
    _check_shape_functions(library, diagnostics)
    _check_templates(library, diagnostics)
    _check_helpers(library, diagnostics)
    _check_enums(library, diagnostics)
    _check_backend_file_names(library, diagnostics)
    if library.heuristics:
        _check_heuristics(library.heuristics, diagnostics)


def _check_namespaces(library: Library, diagnostics: Diagnostics) -> None:
    """A namespace such as `gamma` compiles until something includes <cmath>, which may be the generated code."""
    first = {op.name.namespace: op.location for op in reversed([*library.operators.values()])}
    for name in c_library.MATH.intersection((*first, library.name)):
        parameters = (p for op in library.declared if op.declaration for p in op.declaration.parameters)
        has_complex = any("complex" in dtype for parameter in parameters for dtype in parameter.choices)
        is_included = has_complex or any(backend.key == CUDA for backend in library.backends)
        report = diagnostics.error if is_included else diagnostics.warning
        report(
            first.get(name), f"the namespace `{name}` clashes with the function of that name in <cmath>; choose another"
        )


def _check_enums(library: Library, diagnostics: Diagnostics) -> None:
    enums = constant_enums(library)
    taken = (
        {names.kernel_name(kernel) for op in library.operators.values() for kernel in op.kernels} if enums else set()
    )
    taken |= {each.name for each in library.heuristics.cpp_classes} if library.heuristics else set()
    for op in library.declared if enums else ():
        for constant in (each for each in op.declaration.constants if each.type == "str") if op.declaration else ():
            enum = names.camel_case(constant.name)
            if enum in taken:
                diagnostics.error(
                    op.location, f"`{enum}` is the enum of `{constant.name}`, and cannot name anything else"
                )
            seen: dict[str, str] = {}
            for choice in enums[enum]:
                name, text = constant_enumerator(choice), spell_choice(choice)
                if seen.setdefault(name, text) != text and choice in constant.choices:
                    diagnostics.error(op.location, f"`{seen[name]}` and `{text}` would both be `{enum}::{name}`")


def _check_functions(library: Library, diagnostics: Diagnostics) -> None:
    namespaces = {names.backend_namespace(backend) for backend in library.backends}
    seen: dict[tuple[str, str, str], Operator] = {}
    for op in library.operators.values():
        name, parameters = names.function_name(op.schema), caller_signature(op.schema).parameter_types
        first = seen.setdefault((op.name.namespace, name, parameters), op)
        if first is not op:
            both = f"`{op.name.unqualified}` and `{first.name.unqualified}` ({first.location})"
            diagnostics.error(op.location, f"{both} would both be the C++ function `{name}({parameters})`")
        if name in namespaces:
            diagnostics.error(op.location, f"`{name}` is also the namespace of a backend's functions")
        if op.name.namespace != library.owner and not is_valid_namespace(op.name.namespace):
            diagnostics.error(op.location, f"`{op.name.namespace}` cannot be a C++ namespace")


def _check_python_names(library: Library, diagnostics: Diagnostics) -> None:
    seen: dict[str, OperatorName] = {}
    for name in names.module_operators(library):
        for attribute in names.python_attributes(name):
            first = seen.setdefault(attribute, name)
            if first != name:
                op = next(op for op in library.operators.values() if op.name[:2] == name[:2])
                diagnostics.error(
                    op.location, f"`{name.base}` and `{first.base}` would both be `{attribute}` in Python"
                )


def _check_kernels(library: Library, diagnostics: Diagnostics) -> None:
    seen: dict[tuple[str, str, str], KernelDeclaration] = {}
    for backend in library.backends:
        if backend.file and (reserved := _reserved_in_backend_file(backend, backend.file)):
            diagnostics.error(backend.file.location, reserved)
            continue
        for kernel in kernel_declarations(library, backend):
            at = kernel.entry.location
            if reserved := kernel.name if kernel.name in names.CPP_RESERVED else _reserved_part(kernel.scope):
                diagnostics.error(at, f"`{reserved}` is reserved in C++, and cannot name a kernel")
            elif backend.file and kernel.name == backend.file.class_name:
                diagnostics.error(
                    at, f"the kernel `{kernel.name}` is named like its class; choose another `class_name`"
                )
            first = seen.setdefault((kernel.scope, kernel.name, kernel.signature.parameter_types), kernel)
            if first is not kernel and (problem := _sharing_problem(first, kernel)):
                diagnostics.error(at, f"the kernel `{kernel.name}` {problem}")


def _sharing_problem(first: KernelDeclaration, second: KernelDeclaration) -> str | None:
    """Why two kernels with the same name and parameters cannot be one function, if they cannot."""
    if first.signature.result != second.signature.result:
        other = f"`{first.op.name.unqualified}` ({first.entry.location})"
        return f"also serves {other}, with the same parameters but another result; rename one"
    if first.entry.is_implied and second.entry.is_implied and first.op.name.namespace != second.op.name.namespace:
        return f"would also serve `{first.op.name}` ({first.entry.location}); name one in `dispatch`"
    return None


def _check_shape_functions(library: Library, diagnostics: Diagnostics) -> None:
    seen: dict[tuple[str, str], Operator] = {}
    for out in library.operators.values():
        if out.has_shape_function:
            stem, signature = shape_function(out, library)
            overload = "" if out.precomputed else signature.parameter_types
            first = seen.setdefault((stem, overload), out)
            if first is not out:
                diagnostics.error(out.location, f"the shape function `{stem}_meta` is also that of {first.location}")


def _check_templates(library: Library, diagnostics: Diagnostics) -> None:
    """OPMUX_INSTANTIATE takes an unqualified name, so templates in different namespaces must not share one."""
    seen: dict[str, tuple[str, Location]] = {}
    if library.heuristics:
        tunable = [kernel.function for template in library.heuristics.templates for kernel in template.kernels]
        seen = {each.name: ("", each.location) for each in (*tunable, *library.heuristics.cpp_classes)}
    for kernel in template_kernels(library):
        name = names.kernel_name(kernel)
        first, location = seen.setdefault(name, (kernel.name, kernel.location))
        if first != kernel.name:
            diagnostics.error(kernel.location, f"`{name}` also names another template ({location}); rename one")


def _check_heuristics(heuristics: Heuristics, diagnostics: Diagnostics) -> None:
    """OPMUX_INSTANTIATE(name) expands to one definition, so kernel templates and classes need distinct names."""
    kernels = [kernel.function for template in heuristics.templates for kernel in template.kernels]
    seen: dict[str, CppName] = {}
    for named in (*kernels, *heuristics.cpp_classes):
        first = seen.setdefault(named.name, named)
        if named.name in names.CPP_RESERVED or named.name in _QUALIFIERS:
            diagnostics.error(named.location, f"`{named.name}` is reserved in C++")
        elif first is not named:
            message = f"`{named.name}` is in use at {first.location}; a kernel serves one template on one device"
            diagnostics.error(named.location, message)


def _check_helpers(library: Library, diagnostics: Diagnostics) -> None:
    if not library.declared:
        return
    kernels = {kernel.name for op in library.operators.values() for kernel in op.kernels}
    seen: dict[tuple[str, str], Operator] = {}
    for op in library.declared:
        stem = names.helper_stem(op, library)
        first = seen.setdefault((stem, helper_signature(op).parameter_types), op)
        if first is not op:
            diagnostics.error(op.location, f"the function `{stem}_inputs` is also that of {first.location}")
        for taken in sorted(kernels & {f"{stem}_inputs", f"{stem}_results"}):
            diagnostics.error(op.location, f"`{taken}` is generated for this operator, and cannot name a kernel")


def _check_backend_file_names(library: Library, diagnostics: Diagnostics) -> None:
    """A backend file's headers are named after it, beside the library's own."""
    taken = {
        "ops",
        "detail",
        "kernels",
        "heuristics",
        *(f"{b.key.lower()}_ops" for b in library.backends if not b.file),
    }
    identifiers: dict[str, str] = {}
    for file in filter(None, (backend.file for backend in library.backends)):
        headers = {file.stem, f"{file.stem}_ops"}
        first = identifiers.setdefault(names.as_identifier(file.stem), file.stem)
        if not _PORTABLE_FILE_NAME.fullmatch(file.stem):
            message = "a backend file's name also names C++ headers; use only ASCII letters, digits, spaces and `_.+-`"
            diagnostics.error(file.location, message)
        elif repeated := headers & taken:
            diagnostics.error(file.location, f"two headers would be named {min(repeated)}.h; rename this file")
        elif first != file.stem:
            diagnostics.error(file.location, f"`{first}` and `{file.stem}` would be one name in C++; rename this file")
        taken |= headers


def _reserved_in_backend_file(backend: BackendIndex, file: BackendFile) -> str | None:
    if names.backend_namespace(backend) in _QUALIFIERS:
        return f"`{backend.key}` cannot be a backend, since `{backend.key.lower()}` is reserved in C++"
    reserved = _reserved_part(f"{file.cpp_namespace}::{file.class_name}")
    return reserved and f"`{reserved}`, in `cpp_namespace` or `class_name`, is reserved in C++"


@cache
def _reserved_part(scope: str) -> str | None:
    outermost, *inner = scope.split("::")
    if outermost in _TAKEN_NAMESPACES:
        return outermost
    return next((part for part in inner if part in names.CPP_RESERVED or part in _QUALIFIERS), None)
