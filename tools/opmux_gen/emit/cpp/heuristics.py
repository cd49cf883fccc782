"""A library's heuristics in C++.

RegisterHeuristics.cpp has the rows as text, and the configs of each kernel. <library>/heuristics.h has what
OPMUX_INSTANTIATE stands for after each kernel template and heuristic class.
"""

from __future__ import annotations

from collections.abc import Iterable

from ...lower.literals import number_literal, string_literal
from ...model.heuristics import Config, CppName, Heuristics, Template, TemplateKernel
from ..rows import encode_rows
from .text import Constants, hidden, indented, instantiation_macro, namespace, source_file

_CLASS_HANDLE = "opmux::HeuristicClassPtr"
# Compilers need only support string literals of 65,536 bytes, and a character may take four.
_PIECE_LENGTH = 16_000


def emit_heuristics_source(library: str, gpu: str, heuristics: Heuristics) -> str:
    constants = Constants()
    kernels = [(template, kernel) for template in heuristics.templates for kernel in template.kernels]
    public = [_kernel_instances(library, template, kernel, constants) for template, kernel in kernels]
    classes = heuristics.cpp_classes
    # The other vendor's rows are gone, so the rest need no check of the vendor.
    templates = [t._replace(rows=tuple(row._replace(gpu="") for row in t.rows)) for t in heuristics.templates]
    fields = [
        string_literal(", ".join(heuristics.files)),
        f'"{gpu}"',
        constants.array("std::string_view", "kRows", _pieces(encode_rows(templates, [each.name for each in classes]))),
        constants.array(
            f"std::add_pointer_t<{_CLASS_HANDLE}()>",
            "kClasses",
            [f"{library}::kernels::{_class_function(c)}" for c in classes],
        ),
        constants.array(
            "const opmux::detail::KernelInstances*",
            "kKernels",
            [f"&{library}::detail::instances::{kernel.function.name}" for _, kernel in kernels if kernel.is_built],
        ),
    ]
    public.append(f"const opmux::detail::HeuristicTable {library}::detail::heuristics = {{\n    {', '.join(fields)}}};")
    blocks = [namespace(library, ["OPMUX_API void register_library();"]), namespace("", constants.definitions), *public]
    return source_file(f"The heuristics of the library {library}.", [f"<{library}/heuristics.h>"], blocks)


def _pieces(lines: Iterable[str]) -> list[str]:
    """Each is a literal and its length, which spares the compiler from counting."""
    text = "".join(lines)
    pieces = (text[start : start + _PIECE_LENGTH] for start in range(0, len(text), _PIECE_LENGTH))
    separator = "\n     "
    return [
        f"{{{separator.join(map(string_literal, piece.splitlines(keepends=True)))}, {len(piece.encode())}}}"
        for piece in pieces
    ]


def _kernel_instances(library: str, template: Template, kernel: TemplateKernel, constants: Constants) -> str:
    name = kernel.function.name
    fields = [
        *map(string_literal, (name, kernel.device, template.name)),
        constants.array("const char*", "kParams", list(map(string_literal, template.params))),
        constants.array("opmux::Scalar", "kConfigs", list(map(_template_arguments, template.instances(kernel)))),
        f"&::{library}::register_library",
    ]
    return f"const opmux::detail::KernelInstances {library}::detail::instances::{name} = {{\n    {', '.join(fields)}}};"


def _template_arguments(config: Config) -> str:
    """The config of a template that has a kernel holds only integers and booleans."""
    return ", ".join(number_literal(value) for value in config if isinstance(value, int))


def _class_function(cpp_class: CppName) -> str:
    """The function that gives a class's handle. OPMUX_INSTANTIATE defines it, in `<library>::kernels`."""
    return f"class_of_{cpp_class.name}"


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
    configs = map(_template_arguments, template.instances(kernel))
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
