"""<library>/kernels.h, and a header for each backend file: declarations of all that the author must define."""

from __future__ import annotations

from ..lower.cpp_types import Convention, value_type
from ..lower.kernels import KernelDeclaration, distinct, kernel_declarations
from ..lower.signatures import parameters_for
from ..model.backend import BackendFile, BackendIndex
from ..model.operator import Operator
from .context import Context
from .cpp.text import call, comment, hidden, indented, namespace, namespaces, source_file
from .kernel_helpers import helper_includes, helpers, instance_macros

_INCLUDES = ("<opmux/meta.h>", "<opmux/scalar.h>", "<opmux/schema_types.h>", "<opmux/tensor.h>")
_STANDARD_INCLUDES = ("<optional>", "<string>", "<tuple>", "<vector>")
_NOT_SELECTED = "// Not selected for this build."


def emit_kernels_header(context: Context) -> str:
    library = context.library
    structured = [] if library.extends else [op for op in library.operators.values() if op.structured]
    own = [_shape_function(out, context) for out in structured if out.has_shape_function]
    own += [] if library.extends else [text for op in library.declared for text in helpers(op, library)]
    kernels = [kernel for b in library.backends if not b.file for kernel in kernel_declarations(library, b)]
    blocks = [(f"{library.name}::kernels", text) for text in own]
    blocks += [(kernel.scope, _kernel(kernel, "", context)) for kernel in distinct(kernels)]
    includes = [f"<{unit.kernels_header}>" for unit in context.units if unit.kernels_header]
    includes += [f"<{library.extends}/kernels.h>"] if library.extends else []
    includes += [f"<{library.name}/heuristics.h>"] if library.heuristics else []
    includes += ["<opmux/elementwise.h>"] if any(out.is_elementwise for out in structured) else []
    purpose = f"The functions that the author of the library {library.name} defines."
    includes += [*helper_includes(library), *_INCLUDES, *_STANDARD_INCLUDES]
    macros = instance_macros(kernels, library)
    return source_file(purpose, includes, [*hidden(namespaces(blocks)), *macros], is_header=True)


def emit_backend_header(backend: BackendIndex, file: BackendFile, context: Context) -> str:
    members = (_kernel(each, "static ", context) for each in distinct(kernel_declarations(context.library, backend)))
    struct = f"struct {file.class_name} {{\n{indented(members)}}};"
    purpose = f"The kernels that {file.name} lists for the backend {backend.key}."
    blocks = hidden([namespace(file.cpp_namespace, [struct])])
    return source_file(purpose, [*_INCLUDES, *_STANDARD_INCLUDES], blocks, is_header=True)


def _heading(op: Operator, context: Context) -> str:
    lines = [context.spellings[op.name].heading]
    if op.declaration:
        lines.append(comment(str(op.declaration)))
    if op.name not in context.library.selected:
        lines.append(_NOT_SELECTED)
    return "\n".join(lines)


def _kernel(kernel: KernelDeclaration, specifier: str, context: Context) -> str:
    head = f"{specifier}{kernel.signature.result} {kernel.name}"
    declaration = call(head, kernel.signature.declarations, ";", indent=2)
    return f"{_heading(kernel.op, context)}\n{kernel.template_head}{declaration}"


def _shape_function(out: Operator, context: Context) -> str:
    function = context.shape_functions[out.name]
    lines = [_heading(out, context)]
    if out.precomputed:
        fields = parameters_for(out.precomputed.fields, Convention.PRECOMPUTED)
        members = indented(f"{value_type(field.type, field.convention)} {field.variable}{{}};" for field in fields)
        lines.append(f"struct {function.local_result} {{\n{members}}};")
    return "\n".join([*lines, call(f"{function.local_result} {function.name}", function.declarations, ";")])
