"""Decides how `vmap` runs an operator: as one call with a further leading dimension, or as a loop."""

from __future__ import annotations

from collections.abc import Iterable

from .schema import Schema


def takes_batches(schema: Schema) -> bool:
    return "batched" in schema.transforms and not schema.is_random


def has_leading_dimensions(schema: Schema, name: str) -> bool:
    """In one call, such an argument needs the batch's dimension even if it is not mapped."""
    return name in schema.transforms["batched"]


def is_one_call(schema: Schema, tensors: Iterable[tuple[str, int, bool]]) -> bool:
    """Each tensor has its argument's name, its rank without the batch, and whether it is mapped.

    With too low a rank, the batch would be taken for a named dimension. The loop then gives the operator's own error.
    """
    if not takes_batches(schema):
        return False
    trailing = schema.transforms["batched"]
    return all(rank >= trailing[name] if name in trailing else not is_mapped for name, rank, is_mapped in tensors)
