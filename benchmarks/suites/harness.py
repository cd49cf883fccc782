"""How the suites measure.

A suite is a function from `Settings` to a `Result`. It first checks that each implementation gives the right answer.
Then the implementations take turns for many short rounds, and each keeps its fastest, since noise only adds time.
"""

from __future__ import annotations

import multiprocessing
import os
import shlex
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from report.results import Figures

BENCHMARKS = Path(__file__).resolve().parents[1]
SLOW_PEERS = ("torchgen", "nanobind", "pybind11", "tvm-ffi", "torch")
CALLS_PER_ROUND = 1000

# On one thread, CPU time leaves out the time for which other processes had the core.
CLOCK = time.thread_time if os.environ.get("OMP_NUM_THREADS") == "1" else time.perf_counter

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Settings(NamedTuple):
    build: Path
    rounds: int
    peers: tuple[str, ...]

    @property
    def slow_rounds(self) -> int:
        """The number of rounds for work that takes seconds."""
        return max(1, self.rounds // 100)


def fastest(timers: Mapping[Key, Callable[[], float]], rounds: int) -> dict[Key, float]:
    """Each timer runs one round, and returns the seconds that it took."""
    best = dict.fromkeys(timers, float("inf"))
    for _ in range(rounds):
        for key, timer in timers.items():
            best[key] = min(best[key], timer())
    return best


def time_statements(
    statements: Mapping[str, str], scope: Mapping[str, object], rounds: int, calls: int = CALLS_PER_ROUND
) -> dict[str, float]:
    """Seconds for each statement. They include the loop and Python's own call, which opmux and its peers pay alike."""
    as_locals = "; ".join(f"{name} = scope[{name!r}]" for name in scope)
    timers = {
        name: partial(timeit.Timer(statement, as_locals, CLOCK, globals={"scope": scope}).timeit, calls)
        for name, statement in statements.items()
    }
    return {name: seconds / calls for name, seconds in fastest(timers, rounds).items()}


def read_timings(printed: str) -> Figures:
    """The least time for each work and name, from a C++ program's lines of `work<TAB>name<TAB>nanoseconds`."""
    timings: Figures = {}
    for line in printed.splitlines():
        work, name, nanoseconds = line.split("\t")
        best = timings.setdefault(work, {})
        best[name] = min(best.get(name, float("inf")), float(nanoseconds) / 1e9)
    return timings


class Cost(NamedTuple):
    cpu_seconds: float
    peak_bytes: int
    """A child's peak starts at its parent's size, so a suite that reports this must stay small."""


def output_of(*command: str | Path | int) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{shlex.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def cost_of(*command: str | Path, folder: Path | None = None) -> Cost:
    """Includes the processes that the command waits for."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{printed}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def in_new_process(function: Callable[..., Value], *arguments: object) -> Value:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
