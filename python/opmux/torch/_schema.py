"""An operator's schema as torch sees it, which csrc/torch/schema.h derives from ours."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import torch

from .. import _core
from .._transforms import schema
from .._transforms.values import as_returned, items_in


class Schema(schema.Schema):
    """The schema that torch is given for a public operator, or for its hidden form that returns nothing."""

    def __init__(self, name: str, namespace: str | None = None, is_void: bool = False) -> None:
        super().__init__(name)
        self.is_void = is_void
        self.native = _core.torch.Operator(name, namespace or "", is_void)
        fields = self.native.describe()
        if is_void:
            self.arguments = [argument._replace(keyword_only=False) for argument in self.arguments]
        self.binary_version: str = fields["binary_version"]

        self.namespace: str = fields["namespace"]
        self.torch_name = f"{self.namespace}::{fields['name']}"
        self.signature: str = fields["signature"]
        self.torch_results: list[int] = fields["torch_results"]
        self.form_tag: str | None = fields["form_tag"]
        self.hidden_defaults: list[int] = fields["hidden_defaults"]
        self.has_alias_marks: bool = fields["has_alias_marks"]
        self.can_be_compiled: bool = fields["can_be_compiled"]
        self.twin_name = f"{self.namespace}::{fields['twin_name']}"
        self.twin_signature: str | None = fields["twin_signature"]
        self.void = Schema(name, namespace, is_void=True) if self.form_tag else None

    @cached_property
    def op(self) -> Any:
        return find_in_torch(self.torch_name)

    @cached_property
    def twin(self) -> Any:
        return find_in_torch(self.twin_name)

    def in_order(self, args: Sequence[object], kwargs: Mapping[str, object]) -> list[Any]:
        """A value for each argument in schema order, including the defaults that torch leaves out."""
        later = enumerate(self.arguments[len(args) :], len(args))
        values = [*args, *(kwargs[each.name] if each.name in kwargs else self.native.default(i) for i, each in later)]
        for index in self.hidden_defaults:
            values[index] = self.native.default(index) if values[index] is None else values[index]
        return values

    def written(self, values: Sequence[object]) -> list[Any]:
        return list(tensors_in([value for value, each in zip(values, self.arguments, strict=True) if each.is_mutable]))

    def returned_arguments(self, values: Sequence[object]) -> Any:
        """What an in-place or `out` form returns."""
        return as_returned([values[result.argument] for result in self.results])

    def for_torch(self, results: Sequence[object]) -> Any:
        """What a torch kernel returns, given a value for each result."""
        return as_returned([results[index] for index in self.torch_results])


def find_in_torch(qualified_name: str) -> Any:
    namespace, _, name = qualified_name.partition("::")
    base, _, overload = name.partition(".")
    packet = getattr(getattr(torch.ops, namespace), base, None)
    overload = overload or "default"
    return getattr(packet, overload) if packet and overload in packet.overloads() else None


def tensors_in(value: object) -> Iterator[Any]:
    return (item for item in items_in(value) if isinstance(item, torch.Tensor))
