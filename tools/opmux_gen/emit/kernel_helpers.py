"""What kernels.h holds for declared operators besides their kernels: helper functions, and the instances' macros."""

from __future__ import annotations

from ..lower import names
from ..lower.instances import element_type, template_kernels
from ..lower.kernels import KernelDeclaration
from ..lower.literals import string_literal
from ..lower.signatures import Signature, dispatcher_signature, helper_signature
from ..model.library import Library
from ..model.operator import Operator
from .cpp.text import comment, function, instantiation_macro, statement
from .declared import relevant_arguments, trimmed


def helper_includes(library: Library) -> list[str]:
    declarations = [op.declaration for op in library.declared if op.declaration]
    types = {element_type(dtype) for each in declarations for p in each.parameters for dtype in p.choices}
    includes = ["<opmux/detail/match.h>", "<opmux/floats.h>", "<opmux/instantiate.h>"] if declarations else []
    return includes + (["<complex>"] if any("complex" in name for name in types) else [])


def helpers(op: Operator, library: Library) -> list[str]:
    stem, signature = names.helper_stem(op, library), helper_signature(op)
    allocates = not op.structured and not op.schema.returns_only_arguments and op.declares_all_results
    return [_inputs(op, stem, signature), *([_results(op, stem, signature)] if allocates else [])]


def _inputs(op: Operator, stem: str, signature: Signature) -> str:
    more = signature.local("more")
    parameters, lookup, operator, arguments = _parts(op, signature)
    parameters.append(f"opmux::Span<const opmux::NamedScalar> {more} = {{}}")
    body = [lookup, statement("return opmux::detail::inputs_of", [operator, more, *arguments])]
    purpose = f"For a heuristic: the tensors of {op.name}, with its named dimensions as scalars."
    return f"{comment(purpose, '///')}\n{function(f'inline opmux::KernelInputs {stem}_inputs', parameters, body)}"


def _results(op: Operator, stem: str, signature: Signature) -> str:
    result = dispatcher_signature(op.schema).result
    parameters, lookup, operator, arguments = _parts(op, signature)
    body = [lookup, statement(f"return opmux::detail::results_of<{result}>", [operator, *trimmed(arguments)])]
    purpose = f"For a kernel to fill and return: the results of {op.name}, as they are declared."
    return f"{comment(purpose, '///')}\n{function(f'inline {result} {stem}_results', parameters, body)}"


def _parts(op: Operator, signature: Signature) -> tuple[list[str], str, str, list[str]]:
    """A helper's parameters, the statement that names the operator, its variable, and the arguments that matter."""
    operator = signature.local("op")
    arguments = relevant_arguments(op, signature.scope, with_devices=True)
    parameters = [
        p.declaration if p.variable in arguments else f"{p.cpp_type} /*{p.variable}*/" for p in signature.parameters
    ]
    lookup = f"static opmux::detail::NamedOperator {operator}({string_literal(str(op.name))});"
    return parameters, lookup, operator, arguments


def instance_macros(kernels: list[KernelDeclaration], library: Library) -> list[str]:
    """A kernel that is not in this build has an empty macro, so that one source file serves every build."""
    lines: dict[str, dict[str, None]] = {names.kernel_name(kernel): {} for kernel in template_kernels(library)}
    for each in kernels:
        for arguments in each.instances:
            signature = each.signature
            lines[each.name][f"template {signature.result} {each.name}{arguments}({signature.parameter_types});"] = None
    return [
        instantiation_macro(name, f"The instances of {name} in this build.", "\n".join(instances))
        for name, instances in lines.items()
        if instances or not library.extends  # the extended library's header defines the others
    ]
