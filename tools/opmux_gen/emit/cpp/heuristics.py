"""A library's heuristics in C++.

RegisterHeuristics.cpp has them as constant tables. <library>/heuristics.h has what
OPMUX_INSTANTIATE stands for after each kernel template and heuristic class.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...lower.literals import enumerator, number_literal, string_literal, string_view_literal
from ...model.expression import Name, Read, nodes_in
from ...model.heuristics import Config, CppName, Heuristics, ParamValue, Row, Template, TemplateKernel
from .expressions import NODE, expression_nodes
from .text import comment, hidden, indented, instantiation_macro, namespace, source_file, table

_CLASS_HANDLE = "opmux::HeuristicClassPtr"


def emit_heuristics_source(library: str, heuristics: Heuristics) -> str:
    tables = [_TemplateTables(library, template, index) for index, template in enumerate(heuristics.templates)]
    private = [block for each in tables for block in each.blocks]
    listed = _array(private, "const opmux::detail::HeuristicTemplate*", "kTemplates", [f"&{t.record}" for t in tables])
    source = string_literal(", ".join(heuristics.files))
    public = [f"const opmux::detail::HeuristicTable {library}::detail::heuristics = {{{source}, {listed}}};"]
    public += [definition for each in tables for definition in each.kernel_definitions]
    blocks = [namespace(library, ["OPMUX_API void register_library();"]), namespace("", private), *public]
    includes = [f"<{library}/heuristics.h>"]
    return source_file(f"The heuristics of the library {library}.", includes, blocks)


def _array(blocks: list[str], type_: str, name: str, items: Sequence[str]) -> str:
    """Adds its definition, and gives the initialiser of a Span. C++ has no empty arrays."""
    if items:
        blocks.append(table(f"{type_} {name}", items))
    return name if items else "{}"


def _param_literal(value: ParamValue) -> str:
    return string_view_literal(value) if isinstance(value, str) else number_literal(value)


def _class_function(cpp_class: CppName) -> str:
    """The function that gives a class's handle. OPMUX_INSTANTIATE defines it, in `<library>::kernels`."""
    return f"class_of_{cpp_class.name}"


class _TemplateTables:
    def __init__(self, library: str, template: Template, index: int) -> None:
        self._library = library
        self._template = template
        self._stem = f"k{index}_" + re.sub(r"[\W_]+", "_", template.name, flags=re.ASCII).strip("_")
        self.record = self._stem
        self.blocks = [comment(f"The template {template.name}.")]
        params = self._array("const char*", "params", [", ".join(map(string_literal, template.params))])
        conditions = (row.when.expression for row in template.rows if row.when)
        nodes = (node for condition in conditions for node in nodes_in(condition))
        self._scalars = list(dict.fromkeys(node.name for node in nodes if isinstance(node, Name | Read)))
        scalars = self._array("const char*", "scalars", [", ".join(map(string_literal, self._scalars))])
        rows = [self._row(row, f"row{number}") for number, row in enumerate(template.rows)]
        fields = [
            string_literal(template.name),
            params,
            scalars,
            self._array("opmux::detail::HeuristicRow", "rows", rows),
        ]
        self.blocks.append(f"constexpr opmux::detail::HeuristicTemplate {self.record} = {{{', '.join(fields)}}};")
        self.kernel_definitions = [self._kernel(kernel) for kernel in template.kernels]

    def _array(self, type_: str, name: str, lines: Sequence[str]) -> str:
        return _array(self.blocks, type_, f"{self._stem}_{name}", [line for line in lines if line])

    def _configs(self, name: str, configs: Sequence[Config]) -> str:
        return self._array("opmux::detail::ParamValue", name, [", ".join(map(_param_literal, c)) for c in configs])

    def _row(self, row: Row, name: str) -> str:
        when = expression_nodes(row.when.expression, lambda node: self._scalars.index(node.name)) if row.when else []
        fields = [
            *map(string_literal, (row.place, row.device, row.op)),
            self._array("const char*", f"{name}_archs", [", ".join(map(string_literal, row.archs))]),
            self._array("opmux::DType", f"{name}_dtypes", [enumerator("DType", dtype) for dtype in row.dtypes]),
            string_literal(row.when.text if row.when else ""),
            self._array(NODE, f"{name}_when", when),
            self._configs(f"{name}_configs", row.configs),
            f"&{self._library}::kernels::{_class_function(row.cpp_class)}" if row.cpp_class else "nullptr",
        ]
        return f"{{{', '.join(fields)}}}"

    def _kernel(self, kernel: TemplateKernel) -> str:
        name = kernel.function.name
        configs = self._configs(f"instances_of_{name}", self._template.instances(kernel))
        fields = [
            f'"{name}"',
            f'"{kernel.device}"',
            f"&{self.record}",
            configs,
            f"&::{self._library}::register_library",
        ]
        variable = f"{self._library}::detail::instances::{name}"
        return f"const opmux::detail::KernelInstances {variable} = {{\n    {', '.join(fields)}}};"


def emit_heuristics_header(library: str, heuristics: Heuristics) -> str:
    kernels = [(template, kernel) for template in heuristics.templates for kernel in template.kernels]
    classes = heuristics.cpp_classes
    tables = ["extern const opmux::detail::HeuristicTable heuristics;"]
    instances = (f"extern const opmux::detail::KernelInstances {kernel.function.name};" for _, kernel in kernels)
    declarations = [
        namespace(f"{library}::detail", tables),
        namespace(f"{library}::detail::instances", ["\n".join(instances)]),
        namespace(f"{library}::kernels", ["\n".join(f"{_CLASS_HANDLE} {_class_function(c)}();" for c in classes)]),
    ]
    macros = [_kernel_macro(library, template, kernel) for template, kernel in kernels]
    macros += [_class_macro(library, cpp_class) for cpp_class in classes]
    includes = ["<opmux/detail/compiled_heuristics.h>", *(["<opmux/heuristic_class.h>"] if classes else [])]
    purpose = f"The kernel templates and heuristic classes that the author of the library {library} defines."
    return source_file(purpose, includes, [*hidden(declarations), *macros], is_header=True)


def _kernel_macro(library: str, template: Template, kernel: TemplateKernel) -> str:
    name, parameters = kernel.function.name, ", ".join(("dtypes...", "constants...", *template.params))
    heading = (
        f"{template.name} on {kernel.device}: template <{parameters}> {name}(...).\n"
        f"OPMUX_INSTANTIATE({name}) defines run_{name}<dtypes..., constants...>(inputs, op_name, ...),\n"
        "which calls the instance for the tuned config, or else for the heuristic's first."
    )
    choice = f"::opmux::detail::choose_config(::{library}::detail::instances::{name}, inputs, op_name)"
    configs = (", ".join(map(_param_literal, config)) for config in template.instances(kernel))
    calls = [f"return {name}<DTypes..., Constants..., {c}>(static_cast<Arguments&&>(arguments)...);" for c in configs]
    cases = [f"case {index}: {call}" for index, call in enumerate(calls[:-1])] + [f"default: {c}" for c in calls[-1:]]
    switch = f"const auto choice = {choice};\nswitch (choice.instance()) {{\n{indented(cases)}}}"
    body = switch if calls else f"{choice};"  # with no instance in this build, the choice throws
    pack = "Arguments&&... arguments" if calls else "Arguments&&..."
    definition = (
        "template <class... DTypes, auto... Constants, class... Arguments>\n"
        f"static decltype(auto) opmux_choose_{name}(\n"
        "    ::opmux::detail::Types<DTypes...>, ::opmux::detail::Values<Constants...>,\n"
        f"    const ::opmux::KernelInputs& inputs, ::std::string_view op_name, {pack}) {{\n"
        f"{indented([body])}}}\n"
        f"OPMUX_DETAIL_RUN(run_{name}, opmux_choose_{name})"
    )
    return instantiation_macro(name, heading, definition)


def _class_macro(library: str, cpp_class: CppName) -> str:
    name = cpp_class.name
    heading = f"class {name}, in {library}::kernels, derives from opmux::TemplateConfigHeuristics."
    definition = f"::{_CLASS_HANDLE} {_class_function(cpp_class)}() {{ return ::opmux::heuristic_class<{name}>(); }}"
    return instantiation_macro(name, heading, definition)
