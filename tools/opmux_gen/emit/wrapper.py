"""The frame of a wrapper, which all kinds of implementation share: checks, a device guard and named errors."""

from __future__ import annotations

from collections.abc import Sequence

from ..lower.signatures import dispatcher_signature, per_signature
from ..model.backend import CPU, META, BackendIndex
from ..model.operator import Operator
from ..model.schema import Form, Schema
from .cpp.text import call, indented, statement

FORMS = {
    Form.FUNCTIONAL: "opmux::detail::Form::Functional",
    Form.OUT: "opmux::detail::Form::Out",
    Form.IN_PLACE: "opmux::detail::Form::InPlace",
}


@per_signature
class _Frame:
    """The parts that depend on neither the backend nor the operator's name."""

    def __init__(self, schema: Schema) -> None:
        signature = self.signature = dispatcher_signature(schema)
        operator, error = signature.local("op"), signature.local("error")
        pairs = list(zip(schema.arguments, signature.variables, strict=True))
        tensors = [(argument, variable) for argument, variable in pairs if argument.is_tensor]
        self.operator = operator
        self.parameters = (f"const opmux::Operator& {operator}", *signature.declarations)
        self.tensors = [variable for _, variable in tensors]
        self.devices_can_differ = len(tensors) > 1 or any("[" in argument.marked.text for argument, _ in tensors)
        self.placed = [(argument, variable) for argument, variable in pairs if argument.has_device]
        marked = [f"opmux::detail::written({v})" if argument.marked.is_write else v for argument, v in tensors]
        self.write_check = (
            [] if marked == self.tensors else [statement("opmux::detail::check_writes", [operator, *marked])]
        )
        rethrow = statement("opmux::detail::rethrow_from", [operator, error, *self.tensors])
        self.handler = f"}} catch (opmux::Error& {error}) {{\n{indented([rethrow])}}}"


@per_signature
def placed_arguments(schema: Schema) -> list[str]:
    """The variables that can decide the device of a call."""
    return [variable for _, variable in _Frame(schema).placed]


@per_signature
def _device_of_arguments(schema: Schema) -> str:
    """Tensors are asked in torchgen's order: `self`, the outputs, and then the rest."""
    outs = [out.name for out in schema.outs]
    placed = sorted(_Frame(schema).placed, key=lambda pair: (pair[0].name != "self", pair[0].name not in outs))
    return f"opmux::detail::find_device({', '.join([variable for _, variable in placed])}).device()"


class Wrapper:
    """The function that the dispatcher calls for one operator and key."""

    def __init__(self, op: Operator, backend: BackendIndex) -> None:
        self.op = op
        self.backend = backend
        frame = self._frame = _Frame(op.schema)
        self.signature = frame.signature
        self.scope = frame.signature.scope
        self.operator = frame.operator
        """The `const opmux::Operator&` in scope."""

    def prologue(self, always_checks_devices: bool) -> list[str]:
        """Only a call whose tensors are all on the CPU reaches a CPU wrapper. Composites leave devices to others."""
        op, backend = self.op, self.backend
        if backend.key == CPU or backend.is_composite:
            return [*self._frame.write_check]
        lines = [*(self._device_check() if op.device_check or always_checks_devices else ()), *self._frame.write_check]
        if backend.has_devices and backend.device_guard and op.device_guard:
            lines.append(statement(f"const opmux::DeviceGuard {self.signature.local('guard')}", [self.device()]))
        return lines

    def _device_check(self) -> list[str]:
        declaration, operands = self.op.declaration, [self.operator, *self._frame.tensors]
        if declaration and any(tensor.is_host for tensor in declaration.arguments):
            return [statement("opmux::detail::check_devices_and_hosts", operands)]
        return [statement("opmux::detail::check_devices", operands)] if self._frame.devices_can_differ else []

    def device(self) -> str:
        """That of the call."""
        if self.backend.key == CPU:
            return "opmux::DeviceType::CPU"
        if self.backend.key == META and self.op.form is Form.FUNCTIONAL:
            return "opmux::DeviceType::Meta"
        return _device_of_arguments(self.op.schema)

    def parameters(self, may_be_unused: bool) -> Sequence[str]:
        if not may_be_unused:
            return self._frame.parameters
        operator, *others = self._frame.parameters
        return [operator, *[f"[[maybe_unused]] {parameter}" for parameter in others]]

    def define(self, head: str, body: Sequence[str], may_be_unused: bool) -> str:
        return f"{call(head, self.parameters(may_be_unused), ' try {')}\n{indented(body)}{self._frame.handler}"
