"""The body of a structured operator's wrapper: shape function, outputs, kernel."""

from __future__ import annotations

from ..lower import names
from ..lower.cpp_types import Convention
from ..lower.signatures import Expression, ShapeFunction, parameters_for, structured_kernel_signature
from ..lower.translate import members, translate
from ..model import forms
from ..model.library import Structured
from ..model.schema import Form
from .context import Context
from .cpp.text import return_statement, statement
from .declared import DeclaredCall
from .wrapper import FORMS, Wrapper


class StructuredRegisterDispatchKey:
    """torchgen generates a class for each form, with set_output methods. Here they are opmux::detail::Outputs."""

    def __init__(self, wrapper: Wrapper, implementation: Structured, context: Context) -> None:
        self._wrapper = wrapper
        self._out, self._kernel = implementation
        self._context = context
        self._outputs = wrapper.signature.local("outputs")
        self._shape_function = context.shape_functions.get(self._out.name)
        self._declared = None
        if declaration := wrapper.op.declaration:
            self._declared = DeclaredCall(wrapper, declaration, context.library, self._out if self._kernel else None)

    def body(self) -> list[str]:
        declared, outputs = self._declared, self._outputs
        shapes = [self._call_shape_function(self._shape_function)] if self._shape_function else []
        if not declared:
            return [self._bind_outputs(), *shapes, *self._call_kernel(), *self._finish()]
        return [
            *declared.match_arguments(),
            self._bind_outputs(),
            *declared.set_outputs(outputs),
            *shapes,
            *self._check_outputs(declared),
            *self._call_kernel(),
            *self._finish(),
        ]

    def _bind_outputs(self) -> str:
        op, scope = self._wrapper.op, self._wrapper.scope
        given = [] if op.form is Form.FUNCTIONAL else [scope[a.name].text for a in forms.destinations(op.schema)]
        head = f"opmux::detail::Outputs<{len(self._out.schema.outs)}> {self._outputs}"
        return statement(head, [FORMS[op.form], self._wrapper.device(), *given])

    def _call_shape_function(self, shape_function: ShapeFunction) -> str:
        wrapper, library, type_ = self._wrapper, self._context.library, shape_function.function_type
        if library.extends:
            function = f"opmux::detail::shape_function<{type_}>({wrapper.operator})"
        else:
            function = f"::{library.name}::kernels::{shape_function.name}"
        keep = (
            f"const auto {wrapper.signature.local('precomputed')} = " if self._out.precomputed and self._kernel else ""
        )
        arguments = translate(wrapper.scope, shape_function.signature.parameters)
        return statement(keep + function, [self._outputs, *arguments])

    def _check_outputs(self, declared: DeclaredCall) -> list[str]:
        """Those that the declaration set are right, except that the caller's memory may be misaligned."""
        results = declared.declaration.results
        if not self._shape_function and all(result and result.alignment == 1 for result in results):
            return []
        return declared.check_outputs([f"{self._outputs}[{i}]" for i in range(len(results))])

    def _call_kernel(self) -> list[str]:
        wrapper, out = self._wrapper, self._out
        if not (self._kernel or wrapper.backend.is_composite):
            return []
        scope = wrapper.scope.copy()
        for index, argument in enumerate(out.schema.outs):
            scope[argument.name] = Expression(f"{self._outputs}[{index}]")
        if wrapper.backend.is_composite or not self._kernel:
            return [statement(*self._context.dispatcher_call(out, scope))]
        if out.precomputed:
            fields = parameters_for(out.precomputed.fields, Convention.PRECOMPUTED)
            scope |= members(fields, wrapper.signature.local("precomputed"))
        signature = structured_kernel_signature(out)
        function = names.qualified_kernel(self._kernel, wrapper.backend, self._context.library)
        arguments = translate(scope, signature.parameters)
        if self._declared:
            return self._declared.call_kernel(function, signature, arguments)
        return [statement(function, arguments)]

    def _finish(self) -> list[str]:
        if self._wrapper.op.form is Form.FUNCTIONAL:
            return return_statement([f"{self._outputs}.take({index})" for index in range(len(self._out.schema.outs))])
        # With no kernel, a temporary holds nothing that is worth copying back.
        computes = self._kernel or self._wrapper.backend.is_composite
        return [f"{self._outputs}.{'commit' if computes else 'commit_shapes'}();"]
