"""The part of a wrapper that reaches the kernel: it matches the declaration, and chooses among the instances."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...lower import names
from ...lower.instances import built_dtypes, declared_dtypes, dtype_set, instances, template_declaration
from ...lower.literals import string_literal
from ...lower.signatures import Expression, Signature, dispatcher_signature, translate
from ...model.backend import BackendIndex
from ...model.declaration import Declaration, DeclaredTensor
from ...model.library import Library
from ...model.operator import Kernel, Operator
from ...model.types import TENSOR
from .text import braced, call, statement, table

_NULL = "std::nullopt"
_NUMBERS_PER_ROW = 16


def declared_arguments(op: Operator, scope: Mapping[str, Expression], with_devices: bool) -> list[str]:
    """The arguments that the declaration names, and optionally those with a device. All others are std::nullopt."""
    assert op.declaration
    named = op.declaration.mentioned
    return [
        scope[a.name].text if a.name in scope and (a.name in named or (with_devices and a.has_device)) else _NULL
        for a in op.schema.arguments
    ]


def strip_nulls(arguments: list[str]) -> list[str]:
    """Drops the trailing std::nullopt, which the runtime does not need."""
    while arguments and arguments[-1] == _NULL:
        arguments = arguments[:-1]
    return arguments


def returning_call(callee: str, signature: Signature, arguments: Sequence[str]) -> str:
    return statement(callee if signature.result == "void" else f"return {callee}", arguments)


class KernelCall:
    """The statements of one wrapper of `op`. `owner` is the form that names the kernel, if there is a kernel."""

    def __init__(self, op: Operator, owner: Operator | None, backend: BackendIndex, library: Library) -> None:
        self._op = op
        self._owner = owner or op
        self._backend = backend
        self._library = library
        self._local = dispatcher_signature(op.schema).local
        self._template = owner and template_declaration(owner, backend)
        self._is_one_dtype = bool(self._template and _declares_only_one_dtype(self._template, op))
        self.match = self._local("match")

    def match_arguments(self) -> list[str]:
        op, local = self._op, self._local
        if not op.declaration:
            return []
        scope, dtypes = dispatcher_signature(op.schema).scope, self._kernel_dtypes()
        if self._is_one_dtype:
            tensors = [scope[tensor.name].text for tensor in op.declaration.arguments]
            head = f"const auto {local('instance')} = opmux::detail::match_dtype"
            return [*dtypes, statement(head, [local("op"), f"{local('kDTypes')}[0]", *tensors])]
        values = strip_nulls(declared_arguments(op, scope, with_devices=False))
        arguments = [local("op"), local("kDTypes") if dtypes else "{}", *values]
        return [*dtypes, statement(f"auto {self.match} = opmux::detail::match_arguments", arguments)]

    def set_outputs(self, outputs: str) -> list[str]:
        results = self._op.declaration.results if self._op.declaration else ()
        return [f"{self.match}.set_outputs({outputs});"] if any(r and r.is_determined for r in results) else []

    def check_outputs(self, tensors: Sequence[str]) -> list[str]:
        values = braced([f"opmux::Value::borrow({tensor})" for tensor in tensors])
        return [statement(f"{self.match}.check_results", values)] if self._describes_results else []

    def call_kernel(
        self, kernel: Kernel, signature: Signature, scope: Mapping[str, Expression], device: str
    ) -> list[str]:
        """If the kernel makes its results, or decides their sizes, they are checked against the declaration."""
        lines, callee = self._choose(kernel, signature, device)
        scope = dict(scope)
        for tensor in self._op.declaration.arguments if self._op.declaration else ():
            if tensor.is_copied:
                copy, given = self._local(f"contiguous_{tensor.name}"), scope[tensor.name].text
                lines.append(f"const auto {copy} = opmux::detail::contiguous_input({given}, {tensor.alignment});")
                scope[tensor.name] = Expression(copy)
        arguments = translate(scope, signature.parameters)
        if signature.result == "void" or not self._describes_results:
            return [*lines, returning_call(callee, signature, arguments)]
        if kernel.structured:
            return [*lines, statement(f"const auto {self._local('decided')} = {callee}", arguments), self._decide()]
        made = f"{{{call(callee, arguments, indent=6)}}}".replace("\n", "\n    ")
        return [*lines, statement(f"return opmux::detail::checked_results<{signature.result}>", [self.match, made])]

    @property
    def _describes_results(self) -> bool:
        return bool(self._op.declaration and any(self._op.declaration.results))

    def _decide(self) -> str:
        assert self._op.declaration
        decided, count = self._local("decided"), len(self._op.declaration.data_dependent)
        sizes = [decided] if count == 1 else [f"{decided}[{index}]" for index in range(count)]
        return statement(f"{self.match}.decide", braced(sizes))

    def _choose(self, kernel: Kernel, signature: Signature, device: str) -> tuple[list[str], str]:
        """The tables for the choice, and the expression for the function. Each architecture has all instances."""
        functions = [names.qualified_kernel(case, self._backend, self._library) for case in kernel.cases]
        if not (self._template or kernel.archs):
            return [], functions[0]
        lines: list[str] = []
        terms = []
        built = instances(self._owner, self._backend, self._library) if self._template else []
        if kernel.archs:
            cases, switch = self._local("kArchitectures"), self._local("architectures")
            patterns = [string_literal(", ".join(case.archs) or "default") for case in kernel.cases]
            lines.append(table(f"const char* {cases}", patterns, "static constexpr"))
            lines.append(f'static opmux::detail::ArchitectureSwitch {switch}("{self._backend.key}", {cases});')
            terms.append(f"{switch}.choose({device})" + (f" * {len(built)}" if self._template else ""))
        if self._template:
            functions = [function + instance.arguments for function in functions for instance in built]
            terms.append(self._instance(self._template, [instance.number for instance in built], lines))
        # The nullptr is never called: if the selection leaves no instance, the match throws.
        array = self._local("kInstances")
        lines.append(
            table(
                f"std::add_pointer_t<{signature.function_type}> {array}", functions or ["nullptr"], "static constexpr"
            )
        )
        return lines, f"{array}[{' + '.join(terms)}]"

    def _instance(self, template: Declaration, numbers: list[int], lines: list[str]) -> str:
        """The position of the call's instance. If some combinations may be missing, it adds the table of the others."""
        if not (template.constants or template.requirements):
            return self._local("instance") if self._is_one_dtype else f"{self.match}.instance()"
        if not numbers:
            return f"{self.match}.instance({{}})"
        starts = range(0, len(numbers), _NUMBERS_PER_ROW)
        rows = [", ".join(map(str, numbers[start : start + _NUMBERS_PER_ROW])) for start in starts]
        lines.append(table(f"uint32_t {self._local('kCompiled')}", rows, "static constexpr"))
        return f"{self.match}.instance({self._local('kCompiled')})"

    def _kernel_dtypes(self) -> list[str]:
        if not (self._template and self._template.parameters):
            return []
        kernel = self._owner, self._backend, self._library
        pairs = zip(declared_dtypes(*kernel), built_dtypes(*kernel), strict=True)
        rows = [f"{{{dtype_set(declared)},\n     {dtype_set(built)}}}" for declared, built in pairs]
        return [table(f"opmux::detail::KernelDTypes {self._local('kDTypes')}", rows, "static constexpr")]


def _declares_only_one_dtype(declaration: Declaration, op: Operator) -> bool:
    """Whether a fast inline match suffices, as for most elementwise operators, whose calls are very short."""
    if len(declaration.parameters) != 1 or declaration.is_extended or any(declaration.results):
        return False
    name = declaration.parameters[0].name
    plain = [DeclaredTensor(argument.name, name) for argument in op.schema.arguments if argument.type == TENSOR]
    is_argument = any(argument.name == name for argument in op.schema.arguments)
    return not is_argument and all(tensor in plain for tensor in declaration.arguments)
