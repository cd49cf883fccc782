"""Defines a module's operators and their hidden forms in torch, and gives each dispatch key its kernel."""

from __future__ import annotations

import threading
from types import ModuleType
from typing import Any

import torch
from torch._functorch.autograd_function import custom_function_call_vmap_helper
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter

from .. import _core, _ops
from .._transforms.backward import formulas_of, operators_for
from .._transforms.values import as_list
from . import _autograd, _compiler, _transforms
from ._calls import OVERLOADS, Overload
from ._fakes import fake_kernel
from ._schema import Schema, find_in_torch, tensors_in

_LAYOUT_TAGS = {"needs_exact_strides", "needs_contiguous_strides", "needs_fixed_stride_order", "flexible_layout"}
# The tags that are passed on to torch. Tags such as `inplace` and `out` are derived from the schema instead, and
# `inplace_view` is dropped because no kernel can reshape a torch tensor.
_SAFE_TAGS = _LAYOUT_TAGS | {
    *("core", "cudagraph_unsafe", "data_dependent_output", "dynamic_output_shape", "generated"),
    *("maybe_aliasing_or_mutating", "nondeterministic_bitwise", "nondeterministic_seeded", "pointwise", "reduction"),
    "view_copy",
}

# By torch's name for each operator. torch removes an operator when the library that defined it is freed.
_libraries: dict[str, list[Any]] = {}
_lock = threading.Lock()


def register(module: ModuleType, namespace: str | None) -> None:
    """Checks all operators before it defines any, so that a failure changes nothing."""
    if not (isinstance(module, ModuleType) and (bases := _ops.exposed_by(module))):
        raise TypeError(f"a module with opmux operators is needed, not {module!r}")
    with _lock:
        _core.torch.attach()
        names = operators_for(module)
        # A formula's callee that the module leaves out has a namesake in it, so it must keep its own namespace.
        schemas = [Schema(name, namespace if name.partition(".")[0] in bases else None) for name in names]
        for schema in [schema for schema in schemas if _is_new(schema)]:
            _define(schema)
            OVERLOADS[schema.name] = Overload(schema)
        for name in names:
            _look_up(name.partition(".")[0])


def _look_up(name: str) -> None:
    """Caches the name in opmux.ops, since Dynamo cannot trace its first lookup."""
    namespace, _, base = name.partition("::")
    getattr(getattr(_ops.ops, namespace), base)


def _is_new(schema: Schema) -> bool:
    if earlier := OVERLOADS.get(schema.name):
        if earlier.schema.torch_name != schema.torch_name:
            raise _core.Error(f"{schema.name} is already registered with torch, as {earlier.schema.torch_name}")
        return False
    for name in (schema.torch_name, schema.twin_name):
        if find_in_torch(name) is not None:
            raise _core.Error(f"torch already has an operator {name}; give register() another `namespace`")
    try:
        torch._C.parse_schema(schema.torch_name + schema.signature)
    except (RuntimeError, IndexError) as error:
        raise _core.Error(f"torch cannot read the schema of {schema.name}: {str(error).strip()}") from None
    return True


def _define(schema: Schema) -> None:
    library = torch.library.Library(schema.namespace, "FRAGMENT")
    _libraries[schema.torch_name] = [library]
    tags = _tags(schema)
    tensors = [argument for argument in schema.arguments if argument.holds_tensors]
    if tensors and not schema.has_alias_marks and not any(tensor.keyword_only for tensor in tensors):
        _define_custom_op(schema, tags)
    else:
        _define_without_formula(schema, tags, library)
    if schema.twin_signature and not schema.is_void:
        library.define(
            schema.twin_name.partition("::")[2] + schema.twin_signature, tags=[*tags, torch.Tag.pt2_compliant_tag]
        )
        library.impl(schema.twin_name, torch.library.fallthrough_kernel, "Autograd")
    if backend_kernel := schema.native.add_kernels():
        _add_kernel(library, schema, "CompositeExplicitAutograd", backend_kernel)
    if tensors:
        autograd_kernel = schema.native.autograd_kernel(_autograd.general_kernel(schema))
        for key in ("AutogradCPU", "AutogradCUDA"):
            _add_kernel(library, schema, key, autograd_kernel)
    if schema.has_alias_marks:
        for key in ("Negative", "Conjugate"):
            _add_kernel(library, schema, key, _neg_conj_kernel(schema))
    _compiler.add_rules(schema, library)
    if schema.void:
        _define(schema.void)


def _tags(schema: Schema) -> list[Any]:
    names = _SAFE_TAGS.intersection(schema.tags)
    if names.isdisjoint(_LAYOUT_TAGS):
        names.add("needs_exact_strides")  # a kernel may refuse any other strides
    return [getattr(torch.Tag, name) for name in sorted(names) if hasattr(torch.Tag, name)]


def _define_custom_op(schema: Schema, tags: list[Any]) -> None:
    """For a custom_op, users can set or replace the backward formula and the fake kernel with torch.library."""
    fake = fake_kernel(schema)
    # With no device types, torch registers no Python kernel for it.
    op = torch.library.custom_op(
        schema.torch_name, fake, mutates_args=(), device_types=(), schema=schema.signature, tags=tags
    )
    op.register_fake(fake)
    if formulas_of(schema):
        _transforms.add_backward(schema, op)
    if _transforms.can_be_batched(schema):
        op.register_vmap(_transforms.vmap_rule(schema))
    _libraries[schema.torch_name].append(op._lib)
    # From 2.14, torch would otherwise bypass its dispatcher, and with it the profiler and the conversion of arguments.
    if hasattr(schema.op, "_enable_pyobj_dispatch"):
        schema.op._enable_pyobj_dispatch(False)


def _define_without_formula(schema: Schema, tags: list[Any], library: Any) -> None:
    """For operators that torch takes no backward formula for. A custom_op would drop the gradient of their writes."""
    more = [schema.form_tag or "", "pt2_compliant_tag" if schema.can_be_compiled else ""]
    tags = [*tags, *(getattr(torch.Tag, name) for name in more if hasattr(torch.Tag, name))]
    library.define(schema.torch_name.partition("::")[2] + schema.signature, tags=tags)
    if any(argument.holds_tensors for argument in schema.arguments):
        _add_kernel(library, schema, "Autograd", _autograd.kernel_without_formula(schema), with_keyset=True)
        if _transforms.can_be_batched(schema):
            _add_kernel(library, schema, "FuncTorchBatched", _vmap_kernel(schema))
    torch.library.register_fake(schema.torch_name, fake_kernel(schema), lib=library)


def _add_kernel(library: Any, schema: Schema, key: str, kernel: object, with_keyset: bool = False) -> None:
    """Bypasses Library.impl, whose record of Python kernels is how we detect that a user has replaced ours."""
    library.m.impl(schema.torch_name, key, kernel, with_keyset)


def _vmap_kernel(schema: Schema) -> Any:
    """What torch.library.register_vmap would add, but as a kernel that the user's own call of that can replace."""
    rule = _transforms.vmap_rule(schema)

    def kernel(*args: object, **kwargs: object) -> Any:
        return custom_function_call_vmap_helper(
            retrieve_current_functorch_interpreter(), rule, schema.op, *args, **kwargs
        )

    return kernel


def _neg_conj_kernel(schema: Schema) -> Any:
    """Resolves the negative and conjugate bits. torch's own fallback mishandles most schemas with alias marks."""

    def resolved(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [resolved(item) for item in value]
        return value.resolve_conj().resolve_neg() if isinstance(value, torch.Tensor) else value

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def kernel(*args: object, **kwargs: object) -> Any:
        values = schema.in_order(args, kwargs)
        for value, argument in zip(values, schema.arguments, strict=True):
            is_viewed = not argument.is_mutable and argument.marked_type != argument.type
            if is_viewed and any(each.is_neg() or each.is_conj() for each in tensors_in(value)):
                raise _core.Error(
                    f"{schema.name}: {argument.name} has the negative or conjugate bit set, so the kernel cannot share "
                    "its memory; use resolve_neg() or resolve_conj()"
                )
        copies = resolved(values)
        positional, keywords = schema.split(copies)
        returned = as_list(schema.op(*positional, **keywords), len(schema.torch_results))
        for given, copy in zip(schema.written(values), schema.written(copies), strict=True):
            if given is not copy:
                given.copy_(copy)
        results = dict(zip(schema.torch_results, returned, strict=True))
        return schema.for_torch(
            [values[r.argument] if r.argument >= 0 else results[i] for i, r in enumerate(schema.results)]
        )

    return kernel
