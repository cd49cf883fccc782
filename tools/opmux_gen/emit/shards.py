"""Splits a library's operators over several source files, so that they compile in parallel."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from typing import NamedTuple

from ..model.schema import OperatorName


class Shard(NamedTuple):
    suffix: str
    """Ends the names of the shard's files and tables. It is empty if there is only one."""
    names: list[OperatorName]


def split(names: Iterable[OperatorName], count: int) -> list[Shard]:
    """An operator's shard follows from the name that its forms share, whatever else the library holds."""
    if count == 1:
        return [Shard("", list(names))]
    shards = [Shard(f"_{index}", []) for index in range(count)]
    for name in names:
        shards[zlib.crc32(name.root.encode()) % count].names.append(name)
    return shards
