"""The method: contenders take turns for many short rounds, and each keeps its fastest, since noise only adds time."""

from __future__ import annotations

import os
import time
import timeit
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import TypeVar

CALLS_PER_ROUND = 1000

# On one thread, the time during which other processes had the core can be left out.
CLOCK = time.thread_time if os.environ.get("OMP_NUM_THREADS") == "1" else time.perf_counter

Key = TypeVar("Key", bound=Hashable)


def fastest(contenders: Mapping[Key, Callable[[], float]], rounds: int) -> dict[Key, float]:
    """A contender plays one round, and gives the time that it took."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for key, play in contenders.items():
            best[key] = min(best[key], play())
    return best


def time_statements(
    statements: Mapping[str, str], scope: Mapping[str, object], rounds: int, calls: int = CALLS_PER_ROUND
) -> dict[str, float]:
    """Seconds for each. They include the loop and Python's own call, which opmux and its peers pay alike."""
    as_locals = "; ".join(f"{name} = scope[{name!r}]" for name in scope)
    contenders = {
        name: partial(timeit.Timer(statement, as_locals, CLOCK, globals={"scope": scope}).timeit, calls)
        for name, statement in statements.items()
    }
    return {name: seconds / calls for name, seconds in fastest(contenders, rounds).items()}


def read_timings(printed: str) -> dict[str, dict[str, float]]:
    """The fewest seconds for each work and name, among lines of `work<TAB>name<TAB>nanoseconds`."""
    timings: dict[str, dict[str, float]] = {}
    for line in printed.splitlines():
        work, name, nanoseconds = line.split("\t")
        best = timings.setdefault(work, {})
        best[name] = min(best.get(name, float("inf")), float(nanoseconds) / 1e9)
    return timings
