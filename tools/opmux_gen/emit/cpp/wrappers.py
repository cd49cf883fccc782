"""Wrappers: the functions that the dispatcher calls, one for each operator and dispatch key.

A wrapper checks devices and writes, makes the device current, runs a body, and adds the operator's name to any error.
The body depends on the implementation. An unstructured one calls the kernel. A structured one calls the shape function,
binds the outputs and then calls the kernel. A derived one calls another form of the operator. kernel_call.py writes
the statements that match a declaration, and that choose and call the kernel.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...lower import names
from ...lower.signatures import (
    Convention,
    Expression,
    ShapeFunction,
    convert,
    dispatcher_signature,
    members,
    parameters_for,
    per_signature,
    structured_kernel_signature,
    tensor_options_of,
    translate,
)
from ...model import forms
from ...model.backend import CPU, META, BackendIndex
from ...model.library import Declared, Derived, Implementation, Library, ShapeKeeping, Structured, Unstructured
from ...model.operator import Kernel, Operator
from ...model.schema import Argument, Form, Schema
from ...model.types import TENSOR
from .context import Context
from .kernel_call import declared_arguments, kernel_call_for, returning_call, strip_nulls
from .text import call, function, indented, return_statement, statement

_FORMS = {
    Form.FUNCTIONAL: "opmux::detail::Form::Functional",
    Form.OUT: "opmux::detail::Form::Out",
    Form.IN_PLACE: "opmux::detail::Form::InPlace",
}


def wrapper_function(name: str, op: Operator, how: Implementation, backend: BackendIndex, context: Context) -> str:
    wrapper = _Wrapper(op, backend)
    # Composite wrappers have no direct functions. Those for Meta compute nothing, so their size matters most.
    specifiers = "static " if backend.is_composite else "OPMUX_DETAIL_COLD " if backend.key == META else ""
    head = f"{specifiers}{wrapper.signature.result} {name}"
    if isinstance(how, Declared):  # one runtime function makes the checks and names the errors
        return function(head, wrapper.parameters(may_be_unused=True), [_declared_meta_call(wrapper)])
    body = wrapper.prologue(always_checks_devices=isinstance(how, ShapeKeeping))
    if isinstance(how, Unstructured):
        body += _unstructured_body(wrapper, how.kernel, context.library)
    elif isinstance(how, Structured):
        body += StructuredRegisterDispatchKey(wrapper, how, context).body()
    elif isinstance(how, Derived):
        body += _derived_body(wrapper, how.source, context)
    may_be_unused = isinstance(how, ShapeKeeping) or bool(op.declaration and backend.key == META)
    return wrapper.define(head, body, may_be_unused)


@per_signature
class _SharedParts:
    """The parts of a wrapper that depend only on the signature, and so are formatted once for many wrappers."""

    def __init__(self, schema: Schema) -> None:
        signature = self.signature = dispatcher_signature(schema)
        operator, error = signature.local("op"), signature.local("error")
        pairs = list(zip(schema.arguments, signature.variables, strict=True))
        tensors = [(argument, variable) for argument, variable in pairs if argument.is_tensor]
        self.operator = operator
        self.parameters = (f"const opmux::Operator& {operator}", *signature.declarations)
        self.tensors = [variable for _, variable in tensors]
        self.devices_can_differ = len(tensors) > 1 or any("[" in argument.marked.text for argument, _ in tensors)
        self.with_device = [variable for argument, variable in pairs if argument.has_device]
        self.only_device = f"opmux::detail::find_device({', '.join(self.with_device)}).device()"
        self.kernel_device = f"opmux::detail::kernel_device({', '.join([operator, *self.with_device])})"
        marked = [f"opmux::detail::written({v})" if argument.marked.is_write else v for argument, v in tensors]
        self.write_check = (
            [] if marked == self.tensors else [statement("opmux::detail::check_writes", [operator, *marked])]
        )
        rethrow = statement("opmux::detail::rethrow_from", [operator, error, *self.tensors])
        self.handler = f"}} catch (opmux::Error& {error}) {{\n{indented([rethrow])}}}"


def device_arguments(schema: Schema) -> list[str]:
    """The variables that hold tensors or devices, in schema order."""
    return _SharedParts(schema).with_device


class _Wrapper:
    """The function that the dispatcher calls for one operator and key."""

    def __init__(self, op: Operator, backend: BackendIndex) -> None:
        self.op = op
        self.backend = backend
        shared = self._shared = _SharedParts(op.schema)
        self.signature = shared.signature
        self.scope = shared.signature.scope
        self.operator = shared.operator
        """The name of the first parameter, a `const opmux::Operator&`."""

    def prologue(self, always_checks_devices: bool) -> list[str]:
        """The checks and the device guard."""
        # Only CPU tensors reach a CPU wrapper, and a composite leaves devices to the operators that it calls.
        op, backend = self.op, self.backend
        if backend.key == CPU or backend.is_composite:
            return [*self._shared.write_check]
        lines = [*(self._device_check() if op.device_check or always_checks_devices else ()), *self._shared.write_check]
        if backend.has_devices and backend.device_guard and op.device_guard:
            lines.append(statement(f"const opmux::DeviceGuard {self.signature.local('guard')}", [self.device()]))
        return lines

    def _device_check(self) -> list[str]:
        declaration, operands = self.op.declaration, [self.operator, *self._shared.tensors]
        if declaration and any(tensor.is_host for tensor in declaration.arguments):
            return [statement("opmux::detail::check_devices_and_hosts", operands)]
        return [statement("opmux::detail::check_devices", operands)] if self._shared.devices_can_differ else []

    def device(self) -> str:
        """The C++ expression for the device that the call runs on."""
        if self.backend.key == CPU:
            return "opmux::DeviceType::CPU"
        if self.backend.key == META and self.op.form is Form.FUNCTIONAL:
            return "opmux::DeviceType::Meta"
        may_differ = self._shared.devices_can_differ and (self.backend.is_composite or not self.op.device_check)
        return self._shared.kernel_device if may_differ else self._shared.only_device

    def parameters(self, may_be_unused: bool) -> Sequence[str]:
        if not may_be_unused:
            return self._shared.parameters
        operator, *others = self._shared.parameters
        return [operator, *[f"[[maybe_unused]] {parameter}" for parameter in others]]

    def define(self, head: str, body: Sequence[str], may_be_unused: bool) -> str:
        return f"{call(head, self.parameters(may_be_unused), ' try {')}\n{indented(body)}{self._shared.handler}"


def _unstructured_body(wrapper: _Wrapper, kernel: Kernel, library: Library) -> list[str]:
    signature = wrapper.signature
    if not (wrapper.op.declaration or kernel.archs):
        return [
            returning_call(names.qualified_kernel(kernel, wrapper.backend, library), signature, signature.variables)
        ]
    kernel_call = kernel_call_for(wrapper.op, wrapper.op, kernel, wrapper.backend, library)
    return [
        *kernel_call.match_arguments(),
        *kernel_call.call_kernel(kernel, signature, wrapper.scope, wrapper.device()),
    ]


def _declared_meta_call(wrapper: _Wrapper) -> str:
    """The whole Meta wrapper of an unstructured operator whose declaration determines its results."""
    signature = wrapper.signature
    arguments = [
        wrapper.operator,
        *strip_nulls(declared_arguments(wrapper.op, wrapper.scope, with_devices=True)),
    ]
    return returning_call(f"opmux::detail::results_on_meta<{signature.result}>", signature, arguments)


class StructuredRegisterDispatchKey:
    """The body of a structured wrapper. Where torchgen generates a class for each form, it uses detail::Outputs."""

    def __init__(self, wrapper: _Wrapper, implementation: Structured, context: Context) -> None:
        self._wrapper = wrapper
        self._out, self._kernel = implementation
        self._context = context
        self._outputs = wrapper.signature.local("outputs")
        self._shape_function = context.shape_functions.get(self._out.name)
        self._call = kernel_call_for(wrapper.op, self._out, self._kernel, wrapper.backend, context.library)

    def body(self) -> list[str]:
        kernel_call, outputs = self._call, self._outputs
        if self._out.is_data_dependent:
            return self._data_dependent_body()
        return [
            *kernel_call.match_arguments(),
            self._bind_outputs(),
            *kernel_call.set_outputs(outputs),
            *([self._call_shape_function(self._shape_function)] if self._shape_function else []),
            *self._check_outputs(),
            *self._call_kernel(outputs),
            *self._finish(),
        ]

    def _data_dependent_body(self) -> list[str]:
        """The kernel fills temporaries of the greatest size. Only then are the outputs' sizes known."""
        kernel_call, wrapper, count = self._call, self._wrapper, len(self._out.schema.outs)
        greatest = wrapper.signature.local("greatest")
        return [
            *kernel_call.match_arguments(),
            f"{kernel_call.match}.decide_greatest();",
            statement(f"opmux::detail::Outputs<{count}> {greatest}", [_FORMS[Form.FUNCTIONAL], wrapper.device()]),
            *kernel_call.set_outputs(greatest),
            *self._call_kernel(greatest),
            self._bind_outputs(),
            *kernel_call.set_outputs(self._outputs),
            *(f"opmux::detail::copy_beginning({self._outputs}[{i}], {greatest}[{i}]);" for i in range(count)),
            *self._finish(),
        ]

    def _bind_outputs(self) -> str:
        op, scope = self._wrapper.op, self._wrapper.scope
        given = [] if op.form is Form.FUNCTIONAL else [scope[a.name].text for a in forms.destinations(op.schema)]
        head = f"opmux::detail::Outputs<{len(self._out.schema.outs)}> {self._outputs}"
        return statement(head, [_FORMS[op.form], self._wrapper.device(), *given])

    def _call_shape_function(self, shape_function: ShapeFunction) -> str:
        wrapper, library, type_ = self._wrapper, self._context.library, shape_function.function_type
        if library.extends:
            callee = f"opmux::detail::shape_function<{type_}>({wrapper.operator})"
        else:
            callee = f"::{library.name}::kernels::{shape_function.name}"
        keep = (
            f"const auto {wrapper.signature.local('precomputed')} = " if self._out.precomputed and self._kernel else ""
        )
        arguments = translate(wrapper.scope, shape_function.signature.parameters)
        return statement(keep + callee, [self._outputs, *arguments])

    def _check_outputs(self) -> list[str]:
        """Outputs that the declaration set need no check, unless the caller's memory could be misaligned."""
        results = self._out.declaration.results if self._out.declaration else ()
        if not self._shape_function and all(result and result.alignment == 1 for result in results):
            return []
        return self._call.check_outputs([f"{self._outputs}[{i}]" for i in range(len(results))])

    def _call_kernel(self, outputs: str) -> list[str]:
        wrapper, out = self._wrapper, self._out
        if not (self._kernel or wrapper.backend.is_composite):
            return []
        scope = wrapper.scope.copy()
        for index, argument in enumerate(out.schema.outs):
            scope[argument.name] = Expression(f"{outputs}[{index}]")
        if wrapper.backend.is_composite or not self._kernel:
            return [statement(*self._context.dispatcher_call(out, scope))]
        if out.precomputed:
            fields = parameters_for(out.precomputed.fields, Convention.PRECOMPUTED)
            scope |= members(fields, wrapper.signature.local("precomputed"))
        return self._call.call_kernel(self._kernel, structured_kernel_signature(out), scope, wrapper.device())

    def _finish(self) -> list[str]:
        if self._wrapper.op.form is Form.FUNCTIONAL:
            return return_statement([f"{self._outputs}.take({index})" for index in range(len(self._out.schema.outs))])
        # With no kernel, a temporary holds nothing that is worth copying back.
        computes = self._kernel or self._wrapper.backend.is_composite
        return [f"{self._outputs}.{'commit' if computes else 'commit_shapes'}();"]


def _derived_body(wrapper: _Wrapper, source: Operator, context: Context) -> list[str]:
    """Clones the arguments that only the form `source` may write, calls it, and stores or returns its results."""
    target = wrapper.op.schema
    scope = _tensor_options(wrapper) | wrapper.scope
    body = []
    for argument in source.schema.written:
        if all(argument.name != written.name for written in target.written):
            clone = wrapper.signature.local(f"{argument.name}_clone")
            body.append(f"auto {clone} = opmux::detail::clone_argument({scope[argument.name].text});")
            scope[argument.name] = Expression(clone, Convention.OWNED)
    result = wrapper.signature.local("result")
    callee, arguments = context.dispatcher_call(source, scope)
    body.append(statement(callee if source.schema.returns_only_arguments else f"auto {result} = {callee}", arguments))

    def owned(argument: Argument) -> str:
        return convert(scope[argument.name], argument.type, Convention.OWNED)

    results = [
        owned(argument) if argument else result if len(source.schema.returns) == 1 else f"std::get<{index}>({result})"
        for index, argument in enumerate(source.schema.returned)
    ]
    if wrapper.op.form is Form.FUNCTIONAL:
        return body + return_statement([*results, *map(owned, forms.unreturned_writes(source.schema))])
    if source.form is Form.IN_PLACE:
        stored, returned = [owned(source.schema.arguments[0])], results
    else:
        is_tensor = [each.marked.is_tensor for each in source.schema.returns]
        stored = [text for text, tensor in zip(results, is_tensor, strict=True) if tensor]
        returned = [text for text, tensor in zip(results, is_tensor, strict=True) if not tensor]
    return [*body, _store(wrapper, stored), *([] if target.returns_only_arguments else return_statement(returned))]


def _tensor_options(wrapper: _Wrapper) -> dict[str, Expression]:
    first = wrapper.op.schema.outs[:1]
    if first and first[0].type == TENSOR:
        return tensor_options_of(wrapper.scope[first[0].name].text)
    return {option: Expression("{}") for option in forms.TENSOR_OPTIONS}


def _store(wrapper: _Wrapper, results: list[str]) -> str:
    outs = [wrapper.scope[argument.name].text for argument in forms.destinations(wrapper.op.schema)]
    lists = [f"{{{', '.join(f'opmux::Value({text})' for text in texts)}}}" for texts in (outs, results)]
    return statement("opmux::detail::store_results", [wrapper.operator, _FORMS[wrapper.op.form], *lists])
