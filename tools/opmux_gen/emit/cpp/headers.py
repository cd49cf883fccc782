"""A library's headers.

ops.h has the functions that callers use, and kernels.h declares the functions that the author defines. detail.h has the
private declarations that the generated files share, so that the sources need not parse ops.h.
"""

from __future__ import annotations

from ...lower import names
from ...lower.instances import (
    KernelDeclaration,
    constant_enumerator,
    constant_enums,
    distinct,
    kernel_declarations,
    template_kernels,
)
from ...lower.literals import string_literal
from ...lower.signatures import (
    Convention,
    Signature,
    caller_declarations,
    caller_signature,
    convert,
    dispatcher_signature,
    helper_signature,
    parameters_for,
    per_signature,
    value_type,
)
from ...model.backend import BackendFile, BackendIndex
from ...model.dtypes import DTYPES
from ...model.expression import Value
from ...model.library import Library
from ...model.operator import Operator
from ...model.schema import Schema
from .context import Context, Snippets
from .kernel_call import declared_arguments, strip_nulls
from .text import (
    call,
    comment,
    function,
    hidden,
    indented,
    instantiation_macro,
    namespace,
    namespaces,
    return_statement,
    source_file,
    statement,
)

_INCLUDES = ("<opmux/meta.h>", "<opmux/scalar.h>", "<opmux/schema_types.h>", "<opmux/tensor.h>")
_STANDARD_INCLUDES = ("<optional>", "<string>", "<tuple>", "<vector>")
_REGISTER_LIBRARY = """\
/// Registers the library's operators and kernels. A program that is linked through opmux's build rules need not call
/// it. Calling it again does nothing; if registration failed, it throws the reason.
OPMUX_API void register_library();"""


def emit_detail_header(context: Context, backend_declarations: list[str]) -> str:
    library = context.library
    detail = f"{library.name}::detail"
    defined = [(context.snippets[op.name].identifier, op) for op in context.defined]
    types = [f"using {name} = {dispatcher_signature(op.schema).function_type};" for name, op in defined]
    handles = [f"OPMUX_API extern opmux::detail::OperatorHandle {name};" for name, _ in defined]
    blocks = [
        namespace(library.name, [_REGISTER_LIBRARY]),
        namespace(f"{detail}::types", ["\n".join(types)]),
        namespace(f"{detail}::ops", ["\n".join(handles)]),
        # Two backend files may share a key, and so a helper.
        namespace(detail, ["OPMUX_API const opmux::detail::Library& library();", *dict.fromkeys(backend_declarations)]),
    ]
    includes = [f"<{library.extends}/detail.h>"] if library.extends else []
    purpose = f"The inner parts of the library {library.name}. Include ops.h, not this."
    return source_file(purpose, [*includes, "<opmux/detail/library.h>", "<tuple>"], blocks, is_header=True)


def emit_ops_header(context: Context) -> str:
    library = context.library
    includes = [f"<{library.name}/detail.h>"]
    includes += [f"<{group.functions_header}>" for group in context.backend_groups if group.functions_header]
    includes += [f"<{library.extends}/ops.h>"] if library.extends else []
    blocks = [namespace(f"{library.name}::version", [_version(library.name, "cuda"), _version(library.name, "hip")])]
    if not library.extends:
        blocks += namespaces((name.namespace, _caller(op, context)) for name, op in library.operators.items())
    purpose = f"The operators of the library {library.name}."
    return source_file(purpose, [*includes, "<opmux/dlpack.h>"], blocks, is_header=True)


def _version(library: str, toolkit: str) -> str:
    """The constant in `<library>::version`. The build rules define its macro, since only they see the toolkit."""
    macro = f"OPMUX_DETAIL_{toolkit.upper()}_VERSION_OF_{library}"
    constant = f"inline constexpr const char* {toolkit}"
    purpose = f"/// The version of {toolkit.upper()} that the library was built with, or null."
    return f"{purpose}\n#ifdef {macro}\n{constant} = {macro};\n#else\n{constant} = nullptr;\n#endif"


def _caller(op: Operator, context: Context) -> str:
    if op.name not in context.library.selected:
        return unselected_function(op, context)
    callee, arguments = context.dispatcher_call(op, dispatcher_signature(op.schema).scope)
    return caller_function(op, context.snippets[op.name], callee, arguments)


def caller_function(op: Operator, snippets: Snippets, callee: str, arguments: list[str], *before: str) -> str:
    """A function that runs `before` and calls `callee`. It returns mutable arguments itself, as callees do not."""
    if op.schema.returns_only_arguments:
        body = [*before, statement(callee, arguments), *_return_of_arguments(op.schema)]
    else:
        body = [*before, statement(f"return {callee}", arguments)]
    return f"{snippets.caller_opening}\n{indented(body)}}}"


def unselected_function(op: Operator, context: Context) -> str:
    """A function that throws, so that a program which mentions the operator still compiles with any selection."""
    snippets = context.snippets[op.name]
    parameters = [f"[[maybe_unused]] {parameter}" for parameter in caller_declarations(op)]
    message_parts = [string_literal(str(op.name)), string_literal(", ".join(context.library.selection_files))]
    body = [statement("opmux::detail::fail_unselected", message_parts)]
    return f"{snippets.documentation}\n{function(snippets.caller_head, parameters, body)}"


@per_signature
def _return_of_arguments(schema: Schema) -> list[str]:
    scope = caller_signature(schema).scope
    return return_statement([convert(scope[a.name], a.type, Convention.OWNED) for a in schema.returned if a])


def emit_kernels_header(context: Context) -> str:
    library = context.library
    structured = [] if library.extends else [op for op in library.operators.values() if op.structured]
    own = [] if library.extends else [_enum(name, choices) for name, choices in constant_enums(library).items()]
    own += [_shape_function(out, context) for out in structured if out.has_shape_function]
    own += [] if library.extends else [text for op in library.declared for text in _helpers(op, library)]
    kernels = [kernel for b in library.backends if not b.file for kernel in kernel_declarations(library, b)]
    blocks = [(f"{library.name}::kernels", text) for text in own]
    blocks += [(kernel.scope, _kernel(kernel, "", context)) for kernel in distinct(kernels)]
    includes = [f"<{group.kernels_header}>" for group in context.backend_groups if group.kernels_header]
    includes += [f"<{library.extends}/kernels.h>"] if library.extends else []
    includes += [f"<{library.name}/heuristics.h>"] if library.heuristics else []
    includes += ["<opmux/elementwise.h>"] if any(out.is_elementwise for out in structured) else []
    purpose = f"The functions that the author of the library {library.name} defines."
    includes += [*_helper_includes(library), *_INCLUDES, *_STANDARD_INCLUDES]
    macros = _instance_macros(kernels, library)
    return source_file(purpose, includes, [*hidden(namespaces(blocks)), *macros], is_header=True)


def emit_backend_header(backend: BackendIndex, file: BackendFile, context: Context) -> str:
    members = (_kernel(each, "static ", context) for each in distinct(kernel_declarations(context.library, backend)))
    struct = f"struct {file.class_name} {{\n{indented(members)}}};"
    purpose = f"The kernels that {file.name} lists for the backend {backend.key}."
    blocks = hidden([namespace(file.cpp_namespace, [struct])])
    return source_file(purpose, [*_INCLUDES, "<array>", *_STANDARD_INCLUDES], blocks, is_header=True)


def _heading(op: Operator, context: Context) -> str:
    lines = [context.snippets[op.name].heading]
    if op.declaration:
        lines.append(comment(str(op.declaration)))
    if op.name not in context.library.selected:
        lines.append("// Not selected for this build.")
    return "\n".join(lines)


def _kernel(kernel: KernelDeclaration, specifier: str, context: Context) -> str:
    head = f"{specifier}{kernel.signature.result} {kernel.name}"
    declaration = call(head, kernel.signature.declarations, ";", indent=2)
    return f"{_heading(kernel.op, context)}\n{kernel.template_head}{declaration}"


def _enum(name: str, choices: list[Value | None]) -> str:
    members = [constant_enumerator(choice) + (" = opmux::kDynamic" if choice is None else "") for choice in choices]
    return f"/// The values of a constant.\nenum class {name} {{ {', '.join(members)} }};"


def _shape_function(out: Operator, context: Context) -> str:
    function = context.shape_functions[out.name]
    lines = [_heading(out, context)]
    if out.precomputed:
        fields = parameters_for(out.precomputed.fields, Convention.PRECOMPUTED)
        members = indented(f"{value_type(field.type, field.convention)} {field.variable}{{}};" for field in fields)
        lines.append(f"struct {function.local_result} {{\n{members}}};")
    return "\n".join([*lines, call(f"{function.local_result} {function.name}", function.declarations, ";")])


def _helper_includes(library: Library) -> list[str]:
    declarations = [op.declaration for op in library.declared if op.declaration]
    types = {DTYPES[dtype].cpp_type for each in declarations for p in each.parameters for dtype in p.choices}
    includes = ["<opmux/detail/match.h>", "<opmux/floats.h>", "<opmux/instantiate.h>"] if declarations else []
    includes += ["<array>"] if any(len(each.data_dependent) > 1 for each in declarations) else []
    return includes + (["<complex>"] if any("complex" in name for name in types) else [])


def _helpers(op: Operator, library: Library) -> list[str]:
    stem, signature = names.helper_stem(op, library), helper_signature(op)
    allocates = not op.structured and not op.schema.returns_only_arguments and op.declares_all_results
    return [_inputs_helper(op, stem, signature), *([_results_helper(op, stem, signature)] if allocates else [])]


def _inputs_helper(op: Operator, stem: str, signature: Signature) -> str:
    more = signature.local("more")
    parameters, lookup, operator, arguments = _helper_parts(op, signature)
    parameters.append(f"opmux::Span<const opmux::NamedScalar> {more} = {{}}")
    body = [lookup, statement("return opmux::detail::inputs_of", [operator, more, *arguments])]
    purpose = f"For a heuristic: the tensors of {op.name}, with its named dimensions as scalars."
    return f"{comment(purpose, '///')}\n{function(f'inline opmux::KernelInputs {stem}_inputs', parameters, body)}"


def _results_helper(op: Operator, stem: str, signature: Signature) -> str:
    result = dispatcher_signature(op.schema).result
    parameters, lookup, operator, arguments = _helper_parts(op, signature)
    assert op.declaration
    sizes = [names.template_parameter(size.name, False, signature.variables) for size in op.declaration.data_dependent]
    parameters += (f"int64_t {size}" for size in sizes)
    arguments = [operator, f"{{{', '.join(sizes)}}}", *strip_nulls(arguments)]
    body = [lookup, statement(f"return opmux::detail::results_of<{result}>", arguments)]
    purpose = f"For a kernel to fill and return: the results of {op.name}, as they are declared."
    return f"{comment(purpose, '///')}\n{function(f'inline {result} {stem}_results', parameters, body)}"


def _helper_parts(op: Operator, signature: Signature) -> tuple[list[str], str, str, list[str]]:
    """A helper's parameters, the statement that looks up its operator, that variable, and the arguments to pass on."""
    operator = signature.local("op")
    arguments = declared_arguments(op, signature.scope, with_devices=True)
    parameters = [
        p.declaration if p.variable in arguments else f"{p.cpp_type} /*{p.variable}*/" for p in signature.parameters
    ]
    lookup = f"static opmux::detail::NamedOperator {operator}({string_literal(str(op.name))});"
    return parameters, lookup, operator, arguments


def _instance_macros(kernels: list[KernelDeclaration], library: Library) -> list[str]:
    """The expansions of OPMUX_INSTANTIATE. That of a kernel outside this build is empty, so its source compiles."""
    lines: dict[str, dict[str, None]] = {names.kernel_name(kernel): {} for kernel in template_kernels(library)}
    for each in kernels:
        for _, arguments in each.instances:
            signature = each.signature
            lines[each.name][f"template {signature.result} {each.name}{arguments}({signature.parameter_types});"] = None
    return [
        instantiation_macro(name, f"The instances of {name} in this build.", "\n".join(instances))
        for name, instances in lines.items()
        if instances or not library.extends  # the extended library's header defines the others
    ]
