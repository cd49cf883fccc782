"""What one dispatch key contributes: wrappers, their registrations, and the backend's direct functions."""

from __future__ import annotations

from typing import NamedTuple

from ..lower import names
from ..lower.signatures import dispatcher_signature
from ..model.backend import CPU, CUDA, META, BackendIndex
from ..model.library import Declared, Derived, Implementation, ShapeKeeping, Structured, Unstructured
from ..model.operator import Operator
from .callers import caller_function, unselected_function
from .context import Context, Spelling
from .cpp.text import function, statement
from .declared import declared_meta_call, unstructured_body
from .derived import derived_body
from .shards import Shard
from .structured import StructuredRegisterDispatchKey
from .wrapper import Wrapper, placed_arguments

_DECLARED = "the declared tensors"


class Served(NamedTuple):
    op: Operator
    how: Implementation
    spelling: Spelling
    wrapper: str | None
    """Its name in `<library>::detail`. None if the selection leaves it out."""


class RegisterDispatchKey:
    """Each of torchgen's four targets is a method here."""

    def __init__(self, backend: BackendIndex, context: Context) -> None:
        self._backend = backend
        self._context = context
        library = self._library = context.library
        # No identifier starts with a digit, so `CPU_fast` with `add` cannot be taken for `CPU` with `fast_add`.
        self._wrapper_prefix = f"wrapper_{backend.key.replace('_', '_0')}_"
        self._served = {
            name: self._serve(op, how)
            for name, op in library.operators.items()
            if (how := library.implementation(op, backend))
        }
        self._is_plug_in = backend.key not in (CPU, CUDA, META) and not backend.is_composite
        # Composite wrappers have no direct functions. Those for Meta compute nothing, so their size matters most.
        self._specifiers = "static " if backend.is_composite else "OPMUX_DETAIL_COLD " if backend.key == META else ""

    def _serve(self, op: Operator, how: Implementation) -> Served:
        selected, spelling = self._library.selected, self._context.spellings[op.name]
        is_built = op.name in selected and (not isinstance(how, Derived) or how.source.name in selected)
        return Served(op, how, spelling, self._wrapper_prefix + spelling.identifier if is_built else None)

    def built(self, shard: Shard) -> list[Served]:
        return [served for served in map(self._served.get, shard.names) if served and served.wrapper]

    def wrapper_declarations(self) -> list[str]:
        """For the direct functions."""
        return [
            f"OPMUX_API opmux::detail::Wrapper<{served.spelling.type_alias}> {served.wrapper};"
            for served in self._served.values()
            if served.wrapper
        ]

    def wrapper_definitions(self, built: list[Served]) -> list[str]:
        return [f"{served.spelling.heading}\n{self._wrapper_definition(served)}" for served in built]

    def registrations(self, built: list[Served]) -> list[str]:
        """Rows of opmux::detail::GeneratedKernel."""
        return [
            f'{{{spelling.literals}, "{self._backend.key}", "{self._describe(how)}",\n'
            f"     reinterpret_cast<opmux::detail::ErasedFunction>({wrapper})}}"
            for _, how, spelling, wrapper in built
        ]

    def direct_functions(self) -> list[tuple[str, str]]:
        """Each with its namespace. They are inline, so that only those in use are compiled."""
        namespace = names.backend_namespace(self._backend)
        return [(f"{name.namespace}::{namespace}", self._direct_function(each)) for name, each in self._served.items()]

    def helpers(self) -> list[str]:
        """A plug-in backend's device type is known only at run time."""
        key = self._backend.key
        body = [f'static const opmux::DeviceType type = opmux::device_type("{key}");', "return type;"]
        return [function(f"inline opmux::DeviceType device_type_{key}", [], body)] if self._is_plug_in else []

    def _wrapper_definition(self, served: Served) -> str:
        op, how, _, name = served
        wrapper = Wrapper(op, self._backend)
        head = f"{self._specifiers}{wrapper.signature.result} {name}"
        if isinstance(how, Declared):  # the runtime makes its checks, and names its errors
            return function(head, wrapper.parameters(may_be_unused=True), [declared_meta_call(wrapper)])
        body = wrapper.prologue(always_checks_devices=isinstance(how, ShapeKeeping))
        if isinstance(how, Unstructured):
            body += unstructured_body(wrapper, how.kernel, self._library)
        elif isinstance(how, Structured):
            body += StructuredRegisterDispatchKey(wrapper, how, self._context).body()
        elif isinstance(how, Derived):
            body += derived_body(wrapper, how.source, self._context)
        may_be_unused = isinstance(how, ShapeKeeping) or bool(op.declaration and self._backend.key == META)
        return wrapper.define(head, body, may_be_unused)

    def _describe(self, how: Implementation) -> str:
        """For opmux inspect."""
        if isinstance(how, Derived):
            return f"derived from {how.source.name.unqualified}"
        if isinstance(how, ShapeKeeping):
            return "keeps the shape"
        if isinstance(how, Declared):
            return _DECLARED
        if how.kernel:
            return names.kernel_name(how.kernel)
        assert isinstance(how, Structured)
        shape_function = self._context.shape_functions.get(how.out.name)
        name = shape_function.name if shape_function else _DECLARED
        return f"{name}, then {how.out.name.unqualified}" if self._backend.is_composite else name

    def _direct_function(self, served: Served) -> str:
        op, _, spelling, wrapper = served
        if not wrapper:
            return unselected_function(op, self._context)
        detail, key = f"::{self._library.name}::detail", self._backend.key
        device_type = f"{detail}::device_type_{key}()" if self._is_plug_in else f"opmux::DeviceType::{key}"
        signature = dispatcher_signature(op.schema)
        entered = signature.local("op")
        enter = statement(
            f"const opmux::Operator& {entered} = opmux::detail::enter_backend",
            [spelling.handle, device_type, *placed_arguments(op.schema)],
        )
        return caller_function(op, spelling, f"{detail}::{wrapper}", [entered, *signature.variables], enter)
