"""Defines an operator and its hidden forms in torch, and gives each dispatch key its kernel."""

from __future__ import annotations

from typing import Any

import torch

from .. import _core
from . import _autograd, _compiler
from ._fakes import fake_kernel
from ._schema import Schema, as_list, tensors_in

_LAYOUT_TAGS = {"needs_exact_strides", "needs_contiguous_strides", "needs_fixed_stride_order", "flexible_layout"}
# Left out are those that describe a form, which follows from the schema, and `inplace_view`: no kernel can reshape a
# tensor of torch's.
_SAFE_TAGS = _LAYOUT_TAGS | {
    *("core", "cudagraph_unsafe", "data_dependent_output", "dynamic_output_shape", "generated"),
    *("maybe_aliasing_or_mutating", "nondeterministic_bitwise", "nondeterministic_seeded", "pointwise", "reduction"),
    "view_copy",
}

# torch removes an operator when the object that defined it goes.
_definitions: list[object] = []


def define(schema: Schema) -> None:
    library = torch.library.Library(schema.namespace, "FRAGMENT")
    _definitions.append(library)
    tags = _tags(schema)
    tensors = [argument for argument in schema.arguments if argument.type.startswith("Tensor")]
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
            _add_kernel(library, schema, key, _lazy_tensor_kernel(schema))
    _compiler.add_rules(schema, library)
    if schema.void:
        define(schema.void)


def _tags(schema: Schema) -> list[Any]:
    names = _SAFE_TAGS.intersection(schema.tags)
    if names.isdisjoint(_LAYOUT_TAGS):
        names.add("needs_exact_strides")  # a kernel may refuse others
    return [getattr(torch.Tag, name) for name in sorted(names) if hasattr(torch.Tag, name)]


def _define_custom_op(schema: Schema, tags: list[Any]) -> None:
    """The functions of torch.library can then give it a formula or a fake kernel, and replace an earlier one."""
    fake = fake_kernel(schema)
    # With no device types, torch gives it no kernel in Python.
    op = torch.library.custom_op(
        schema.torch_name, fake, mutates_args=(), device_types=(), schema=schema.signature, tags=tags
    )
    op.register_fake(fake)
    _definitions.append(op)
    # From 2.14, torch would call our kernel past its dispatcher, unseen by the profiler and with unconverted arguments.
    if hasattr(schema.op, "_enable_pyobj_dispatch"):
        schema.op._enable_pyobj_dispatch(False)


def _define_without_formula(schema: Schema, tags: list[Any], library: Any) -> None:
    """torch takes no formula for these, and a custom_op would drop the gradient of what they write."""
    more = [schema.form_tag or "", "pt2_compliant_tag" if schema.can_be_compiled else ""]
    tags = [*tags, *(getattr(torch.Tag, name) for name in more if hasattr(torch.Tag, name))]
    library.define(schema.torch_name.partition("::")[2] + schema.signature, tags=tags)
    if any(argument.type.startswith("Tensor") for argument in schema.arguments):
        _add_kernel(library, schema, "Autograd", _autograd.kernel_without_formula(schema), with_keyset=True)
    torch.library.register_fake(schema.torch_name, fake_kernel(schema), lib=library)


def _add_kernel(library: Any, schema: Schema, key: str, kernel: object, with_keyset: bool = False) -> None:
    """Library.impl would note it as a kernel from Python, which is how a user's own is told from ours."""
    library.m.impl(schema.torch_name, key, kernel, with_keyset)


def _lazy_tensor_kernel(schema: Schema) -> Any:
    """For tensors with the negative or conjugate bit. torch's fallback mishandles most schemas that have marks."""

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
