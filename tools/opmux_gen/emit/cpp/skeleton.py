"""A source file to start from: a definition that throws, for each function that the library's author must write."""

from __future__ import annotations

from collections.abc import Iterator

from ...lower.instances import KernelDeclaration, distinct, kernel_declarations
from ...lower.names import template_parameter, variable_name
from ...lower.signatures import shape_function
from ...model.backend import CUDA, ROCM, BackendIndex
from ...model.heuristics import CppName, Template, TemplateKernel
from ...model.library import Library
from ...model.operator import Operator
from .text import comment, function, namespaces

_Block = tuple[str, str]
"""A namespace, and a definition in it."""

_HEURISTIC_CLASS = """\
struct {name} : opmux::TemplateConfigHeuristics {{
  std::vector<opmux::Config> _get_template_configs_impl(
      const opmux::KernelInputs& inputs, std::string_view op_name) const override {{
    {body}
  }}
}};"""


def emit_skeleton(library: Library, for_gpu: bool) -> str:
    """Either the GPU's kernels, which need a file of their own for its compiler, or all other functions."""
    own = [*_tunable_kernels(library, for_gpu)]
    if not for_gpu:
        own += map(_heuristic_class, library.heuristics.cpp_classes if library.heuristics else ())
        own += () if library.extends else (_shape_function(op, library) for op in _with_shape_functions(library))
    blocks = [(f"{library.name}::kernels", text) for text in own] + [*_kernels(library, for_gpu)]
    includes = f"#include <{library.name}/kernels.h>" + ("\n#include <opmux/gpu/runtime.h>" if for_gpu else "")
    return "\n\n".join([includes, *namespaces(blocks)]) + "\n"


def names_gpu_kernels(library: Library) -> bool:
    return not library.extends and any(
        op.dispatch.get(key) for op in library.operators.values() for key in (CUDA, ROCM)
    )


def _unwritten(name: str) -> str:
    return f'throw opmux::NotImplementedError("{name} is not written yet");'


def _instantiated(name: str, definition: str) -> str:
    return f"{definition}\nOPMUX_INSTANTIATE({name});"


def _heading(op: Operator) -> str:
    return comment("\n".join(filter(None, (str(op.schema), str(op.declaration or "")))))


def _with_shape_functions(library: Library) -> Iterator[Operator]:
    return (op for op in library.operators.values() if op.has_shape_function)


def _shape_function(out: Operator, library: Library) -> str:
    shapes = shape_function(out, library)
    definition = function(f"{shapes.local_result} {shapes.name}", shapes.declarations, [_unwritten(shapes.name)])
    return f"{_heading(out)}\n{definition}"


def _kernels(library: Library, for_gpu: bool) -> Iterator[_Block]:
    """Each kernel once. One that serves both the GPU and another backend goes in the host's file.

    Templates that share a name stay together, since one OPMUX_INSTANTIATE serves them all.
    """
    groups: dict[tuple[object, ...], list[KernelDeclaration]] = {}
    backends: dict[tuple[object, ...], BackendIndex] = {}
    for backend in sorted(library.backends, key=lambda backend: backend.key == CUDA):
        for kernel in kernel_declarations(library, backend):
            key = (kernel.scope, kernel.name) if kernel.template_parameters else kernel.identity
            groups.setdefault(key, []).append(kernel)
            backends.setdefault(key, backend)
    for key, group in groups.items():
        if (backends[key].key == CUDA) == for_gpu:
            yield _definitions(list(distinct(group)), is_member=backends[key].file is not None)


def _definitions(overloads: list[KernelDeclaration], is_member: bool) -> _Block:
    first = overloads[0]
    scope, _, owner = first.scope.rpartition("::") if is_member else (first.scope, "", "")
    name = f"{owner}::{first.name}" if is_member else first.name
    text = "\n\n".join(
        f"{_heading(each.op)}\n{each.template_head}"
        + function(f"{each.signature.result} {name}", each.signature.declarations, [_unwritten(name)])
        for each in overloads
    )
    return scope, _instantiated(name, text) if first.template_parameters else text


def _tunable_kernels(library: Library, for_gpu: bool) -> Iterator[str]:
    for template in library.heuristics.templates if library.heuristics else ():
        for kernel in template.kernels:
            if kernel.is_built and (kernel.device == "cuda") == for_gpu:
                yield _tunable_kernel(template, kernel)


def _tunable_kernel(template: Template, kernel: TemplateKernel) -> str:
    name, configs = kernel.function.name, template.instances(kernel)
    types = ["bool" if configs and isinstance(configs[0][i], bool) else "int" for i in range(len(template.params))]
    params: list[str] = []
    for param in template.params:
        params.append(variable_name(template_parameter(param, False, ()), (name, *params)))
    parameters = ", ".join(f"{type_} {param}" for type_, param in zip(types, params, strict=True))
    heading = (
        f"{template.name} on {kernel.device}. Give it any arguments. Any dtypes and constants go first.\n"
        f"A kernel calls it with run_{name}<dtypes..., constants...>(inputs, op_name, arguments...)."
    )
    definition = f"template <{parameters}>\n{function(f'void {name}', [], [_unwritten(name)])}"
    return f"{comment(heading)}\n{_instantiated(name, definition)}"


def _heuristic_class(cpp_class: CppName) -> str:
    return _instantiated(cpp_class.name, _HEURISTIC_CLASS.format(name=cpp_class.name, body=_unwritten(cpp_class.name)))
