"""What a declaration adds to a wrapper: the match of the arguments, the kernel's instance and the results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..lower import names
from ..lower.instances import built_dtypes, declared_dtypes, dtype_set, template_arguments, template_parameters
from ..lower.signatures import Expression, Signature
from ..model.declaration import Declaration, DeclaredTensor
from ..model.library import Library
from ..model.operator import Kernel, Operator
from ..model.types import TENSOR
from .cpp.text import braced, call, statement, table
from .wrapper import Wrapper

IRRELEVANT = "std::nullopt"


def relevant_arguments(op: Operator, scope: Mapping[str, Expression], with_devices: bool) -> list[str]:
    """What the declaration names, and optionally all that has a device. Any other argument is IRRELEVANT."""
    declaration = op.declaration
    assert declaration
    named = {*(t.name for t in declaration.arguments), *declaration.dimension_names, *declaration.dtype_names}
    return [
        scope[a.name].text if a.name in scope and (a.name in named or (with_devices and a.has_device)) else IRRELEVANT
        for a in op.schema.arguments
    ]


def trimmed(arguments: list[str]) -> list[str]:
    while arguments and arguments[-1] == IRRELEVANT:
        arguments = arguments[:-1]
    return arguments


class DeclaredCall:
    def __init__(self, wrapper: Wrapper, declaration: Declaration, library: Library, owner: Operator | None) -> None:
        """`owner` is the operator that names the kernel, if there is a kernel."""
        self._wrapper = wrapper
        self._library = library
        self._owner = owner
        self.declaration = declaration
        self._parameters = template_parameters(owner, wrapper.backend) if owner else ()
        self._match, self._dtypes, self._instances = map(wrapper.signature.local, ("match", "kDTypes", "kInstances"))
        self._is_one_dtype = len(self._parameters) == 1 and _says_only_one_dtype(declaration, wrapper.op)
        self._instance = wrapper.signature.local("instance") if self._is_one_dtype else f"{self._match}.instance()"

    def match_arguments(self) -> list[str]:
        declaration, wrapper = self.declaration, self._wrapper
        if self._is_one_dtype:
            tensors = [wrapper.scope[tensor.name].text for tensor in declaration.arguments]
            head = f"const auto {self._instance} = opmux::detail::match_dtype"
            return [*self._kernel_dtypes(), statement(head, [wrapper.operator, f"{self._dtypes}[0]", *tensors])]
        values = trimmed(relevant_arguments(wrapper.op, wrapper.scope, with_devices=False))
        arguments = [wrapper.operator, self._dtypes if self._parameters else "{}", *values]
        return [*self._kernel_dtypes(), statement(f"auto {self._match} = opmux::detail::match_arguments", arguments)]

    def set_outputs(self, outputs: str) -> list[str]:
        results = self.declaration.results
        return [f"{self._match}.set_outputs({outputs});"] if any(r and r.is_determined for r in results) else []

    def check_outputs(self, tensors: Sequence[str]) -> list[str]:
        values = braced([f"opmux::Value::borrow({tensor})" for tensor in tensors])
        return [statement(f"{self._match}.check_results", values)] if any(self.declaration.results) else []

    def call_kernel(self, function: str, signature: Signature, arguments: Sequence[str]) -> list[str]:
        """Where the kernel makes the results, what is declared of them is checked afterwards."""
        lines = []
        if self._owner and self._parameters:
            # If the selection leaves no instance, the match has thrown.
            rows = [function + each for each in template_arguments(self._owner, self._wrapper.backend, self._library)]
            array = f"std::add_pointer_t<{signature.function_type}> {self._instances}"
            lines.append(table(array, rows or ["nullptr"], "static constexpr"))
            function = f"{self._instances}[{self._instance}]"
        if signature.result == "void" or not any(self.declaration.results):
            return [*lines, returning_call(function, signature, arguments)]
        made = f"{{{call(function, arguments, indent=6)}}}".replace("\n", "\n    ")
        return [*lines, statement(f"return opmux::detail::checked_results<{signature.result}>", [self._match, made])]

    def _kernel_dtypes(self) -> list[str]:
        if not (self._owner and self._parameters):
            return []
        kernel = self._owner, self._wrapper.backend, self._library
        pairs = zip(declared_dtypes(*kernel), built_dtypes(*kernel), strict=True)
        rows = [f"{{{dtype_set(declared)},\n     {dtype_set(built)}}}" for declared, built in pairs]
        return [table(f"opmux::detail::KernelDTypes {self._dtypes}", rows, "static constexpr")]


def _says_only_one_dtype(declaration: Declaration, op: Operator) -> bool:
    """As for most elementwise operators, whose calls are so short that the general match would show."""
    if any(declaration.results):
        return False
    name = declaration.parameters[0].name
    plain = [DeclaredTensor(argument.name, name) for argument in op.schema.arguments if argument.type == TENSOR]
    is_argument = any(argument.name == name for argument in op.schema.arguments)
    return not is_argument and all(tensor in plain for tensor in declaration.arguments)


def returning_call(function: str, signature: Signature, arguments: Sequence[str]) -> str:
    return statement(function if signature.result == "void" else f"return {function}", arguments)


def unstructured_body(wrapper: Wrapper, kernel: Kernel, library: Library) -> list[str]:
    function, signature = names.qualified_kernel(kernel, wrapper.backend, library), wrapper.signature
    if not wrapper.op.declaration:
        return [returning_call(function, signature, signature.variables)]
    declared = DeclaredCall(wrapper, wrapper.op.declaration, library, wrapper.op)
    return [*declared.match_arguments(), *declared.call_kernel(function, signature, signature.variables)]


def declared_meta_call(wrapper: Wrapper) -> str:
    """The whole Meta wrapper of an unstructured operator whose declaration says all about its results."""
    signature = wrapper.signature
    arguments = [wrapper.operator, *trimmed(relevant_arguments(wrapper.op, wrapper.scope, with_devices=True))]
    return returning_call(f"opmux::detail::results_on_meta<{signature.result}>", signature, arguments)
