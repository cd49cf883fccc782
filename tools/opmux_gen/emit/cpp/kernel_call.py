"""The part of a wrapper that reaches the kernel: it matches the declaration, and chooses among the instances."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import prod

from ...lower import names
from ...lower.instances import built_dtypes, declared_dtypes, dtype_set, instances, template_declaration
from ...lower.literals import string_literal
from ...lower.signatures import Expression, Signature, dispatcher_signature, translate
from ...model import forms
from ...model.backend import META, BackendIndex
from ...model.declaration import Declaration, DeclaredTensor
from ...model.library import Library
from ...model.operator import Kernel, Operator
from ...model.schema import Form
from ...model.types import TENSOR
from .inline_match import Conditions, InlineMatch, NeedsRuntimeError
from .text import WIDTH, braced, call, indented, statement, table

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


def kernel_call_for(
    op: Operator, owner: Operator, kernel: Kernel | None, backend: BackendIndex, library: Library
) -> KernelCall:
    """`owner` is the form of `op` that names the kernel, if there is a kernel."""
    if op.declaration and kernel and backend.key != META:
        with suppress(NeedsRuntimeError):
            return _InlineKernelCall(op, owner, kernel, backend, library)
    return KernelCall(op, owner if kernel else None, backend, library)


class KernelCall:
    """The statements of one wrapper of `op`, which keep a Match from the arguments to the results."""

    def __init__(self, op: Operator, owner: Operator | None, backend: BackendIndex, library: Library) -> None:
        self._op = op
        self._owner = owner or op
        self._backend = backend
        self._library = library
        self._local = dispatcher_signature(op.schema).local
        self._template = owner and template_declaration(owner, backend)
        self.match = self._local("match")

    def match_arguments(self) -> list[str]:
        if not self._op.declaration:
            return []
        arguments = [self._local("op"), self._dtypes_table, *self._arguments]
        return [*self._kernel_dtypes(), statement(f"auto {self.match} = opmux::detail::match_arguments", arguments)]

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
        return [*lines, *self._return_checked(callee, signature, arguments)]

    def _return_checked(self, callee: str, signature: Signature, arguments: list[str]) -> list[str]:
        made = f"{{{call(callee, arguments, indent=6)}}}".replace("\n", "\n    ")
        return [statement(f"return opmux::detail::checked_results<{signature.result}>", [self.match, made])]

    @property
    def _arguments(self) -> list[str]:
        return strip_nulls(declared_arguments(self._op, dispatcher_signature(self._op.schema).scope, False))

    @property
    def _dtypes_table(self) -> str:
        return self._local("kDTypes") if self._template and self._template.parameters else "{}"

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
            return f"{self.match}.instance()"
        if not numbers:
            return f"{self.match}.instance({{}})"
        starts = range(0, len(numbers), _NUMBERS_PER_ROW)
        rows = [", ".join(map(str, numbers[start : start + _NUMBERS_PER_ROW])) for start in starts]
        lines.append(table(f"std::uint32_t {self._local('kCompiled')}", rows, "static constexpr"))
        return f"{self.match}.instance({self._local('kCompiled')})"

    def _kernel_dtypes(self) -> list[str]:
        if not (self._template and self._template.parameters):
            return []
        kernel = self._owner, self._backend, self._library
        pairs = zip(declared_dtypes(*kernel), built_dtypes(*kernel), strict=True)
        rows = [f"{{{dtype_set(declared)},\n     {dtype_set(built)}}}" for declared, built in pairs]
        return [table(f"opmux::detail::KernelDTypes {self._local('kDTypes')}", rows, "static constexpr")]


class _InlineKernelCall(KernelCall):
    """The same statements with the condition of inline_match.py, which leave only the other calls to a Match."""

    def __init__(self, op: Operator, owner: Operator, kernel: Kernel, backend: BackendIndex, library: Library) -> None:
        super().__init__(op, owner, backend, library)
        assert op.declaration
        # A backend file can give a structured operator an unstructured kernel, whose wrapper sets no outputs.
        self._sets_outputs = self._describes_results and kernel.structured
        choices = {
            parameter.name: f"{self._dtypes_table}[{index}].built" if self._template else dtype_set(parameter.choices)
            for index, parameter in enumerate(op.declaration.parameters)
        }
        self._inline = InlineMatch(op, choices)
        # A Recorder must hear of the dtypes from the runtime.
        self._fits = [[f"!opmux::detail::OperatorAccess::is_observed({self._local('op')})"], *self._inline.conditions]
        self._outputs: list[str] = []
        self._results_fit: Conditions = []
        if self._sets_outputs:
            self._plan_outputs(op.declaration.results)
        elif self._describes_results:
            self._plan_results(op.declaration.results)

    def _plan_outputs(self, results: Sequence[DeclaredTensor | None]) -> None:
        plain = [result for result in results if result and result.is_determined and result.alignment == 1]
        if self._owner.has_shape_function or len(plain) < len(results):
            raise NeedsRuntimeError
        scope, given = dispatcher_signature(self._op.schema).scope, forms.destinations(self._op.schema)
        for index, result in enumerate(plain):
            conditions, sizes, dtype = self._inline.new_result(result)
            if self._op.form is Form.FUNCTIONAL:
                self._fits.append(conditions)
                self._outputs.append(call(f"{self._local('outputs')}.allocate", [str(index), sizes, dtype], ";", 4))
            else:
                self._fits.append(self._inline.result_fits(result, scope[given[index].name].text))

    def _plan_results(self, results: Sequence[DeclaredTensor | None]) -> None:
        returns = self._op.schema.returns
        # The results are compared with the arguments after the call, when the kernel may have resized one.
        if self._op.schema.written or any(
            each.type != TENSOR for each, result in zip(returns, results, strict=True) if result
        ):
            raise NeedsRuntimeError
        pairs = zip(results, self._results, strict=True)
        self._results_fit = [self._inline.result_fits(result, variable) for result, variable in pairs if result]

    @property
    def _results(self) -> list[str]:
        results, count = self._local("results"), len(self._op.schema.returns)
        return [results] if count == 1 else [f"std::get<{index}>({results})" for index in range(count)]

    def match_arguments(self) -> list[str]:
        fits = self._local("fits")
        lines = [*self._kernel_dtypes(), _all_of(fits, self._fits)]
        return lines if self._sets_outputs else [*lines, self._match_in_full(f"if (!{fits}) ")]

    def set_outputs(self, outputs: str) -> list[str]:
        if not self._sets_outputs:
            return []
        fits = self._local("fits")
        if self._op.form is not Form.FUNCTIONAL:
            return [self._match_in_full(f"if (!({fits} && {outputs}.use_given())) ", f"&{outputs}")]
        otherwise = self._match_in_full("", f"&{outputs}")
        return [f"if ({fits}) {{\n{indented(self._outputs)}}} else {{\n{indented([otherwise])}}}"]

    def _match_in_full(self, head: str, *outputs: str) -> str:
        arguments = [self._local("op"), self._dtypes_table, *braced(self._arguments), *outputs]
        return statement(f"{head}opmux::detail::match_in_full", arguments)

    def _return_checked(self, callee: str, signature: Signature, arguments: list[str]) -> list[str]:
        results, fit = self._local("results"), self._local("results_fit")
        assert self._op.declaration
        boxed = [
            text if each else _NULL for text, each in zip(self._results, self._op.declaration.results, strict=True)
        ]
        operands = [self._local("op"), *braced(self._arguments), *braced(boxed)]
        return [
            statement(f"auto {results} = {callee}", arguments),
            _all_of(fit, self._results_fit),
            statement(f"if (!{fit}) opmux::detail::check_results_in_full", operands),
            f"return {results};",
        ]

    def _instance(self, template: Declaration, numbers: list[int], lines: list[str]) -> str:
        """As Match::instance() counts, with the last parameter varying fastest."""
        counts = [len(dtypes) for dtypes in built_dtypes(self._owner, self._backend, self._library)]
        terms = []
        for index, parameter in enumerate(template.parameters):
            dtype, step = self._inline.value_of(parameter.name), prod(counts[index + 1 :])
            position = f"opmux::detail::position_in({self._dtypes_table}[{index}].built, {dtype})"
            terms.append(position if step == 1 else f"{position} * {step}")
        lines.append(f"const std::size_t {self._local('instance')} = " + " +\n    ".join(terms) + ";")
        return self._local("instance")


def _all_of(variable: str, conditions: Conditions) -> str:
    """Defines a bool. No line breaks inside a condition."""
    lines = []
    for first, *rest in filter(None, conditions):
        lines.append(first)
        for condition in rest:
            has_room = len(f"      {lines[-1]} && {condition} &&") <= WIDTH
            lines[-1:] = [f"{lines[-1]} && {condition}"] if has_room else [lines[-1], condition]
    return f"const bool {variable} =\n    " + " &&\n    ".join(lines) + ";"
