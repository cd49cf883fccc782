"""The arguments and results of a call, which may be nested lists."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any


def items_in(value: object) -> Iterator[Any]:
    """The value itself, or the items of nested lists, without any None."""
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from items_in(item)
    elif value is not None:
        yield value


def map_items(function: Callable[..., Any], value: Any, *others: Any) -> Any:
    """Applies `function` to each of those, and to the items in the same places of `others`."""
    if isinstance(value, (list, tuple)):
        return [map_items(function, *items) for items in zip(value, *others, strict=True)]
    return None if value is None else function(value, *others)


def as_returned(results: Sequence[object]) -> Any:
    return tuple(results) if len(results) > 1 else results[0] if results else None


def as_list(returned: Any, count: int) -> list[Any]:
    """The results of a call that has `count` of them. Indexing also works on a tracer's proxy."""
    return [returned] if count == 1 else [returned[index] for index in range(count)]
