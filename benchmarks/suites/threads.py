"""The calls that two threads make, against those of one. run.py keeps the kernels themselves on one thread."""

from __future__ import annotations

import importlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from operands import Case
from processes import output_of
from settings import Settings, start_part
from tables import Row, duration, table, times, verdict
from timing import fastest, read_timings

import opmux.stdops as stdops

COLUMNS = ("Work", "A call on one thread", "Two threads make", "Target", "Verdict")
TARGET = 1.8

# Longer than the interval at which Python hands the GIL from thread to thread.
SECONDS_PER_ROUND = 0.02

Call = Callable[[], object]


def row(work: str, seconds: dict[str, float], has_target: bool) -> Row:
    gain = seconds["one"] / seconds["two"]
    asked = [f"{TARGET:g}x", verdict(gain >= TARGET)] if has_target else ["", ""]
    return [work, duration(seconds["one"]), times(gain), *asked]


def seconds_per_call(calls: list[Call]) -> float:
    """Each thread makes its call again and again until the round ends."""
    barrier = threading.Barrier(len(calls))

    def play(call: Call) -> tuple[float, float, int]:
        barrier.wait()
        start, count = time.perf_counter(), 0
        while (now := time.perf_counter()) < start + SECONDS_PER_ROUND:
            call()
            count += 1
        return start, now, count

    with ThreadPoolExecutor(len(calls)) as pool:
        starts, ends, counts = zip(*pool.map(play, calls), strict=True)
    return float((max(ends) - min(starts)) / sum(counts))


def python_row(work: str, make_call: Callable[[], Call], has_target: bool, rounds: int) -> Row:
    calls = [make_call(), make_call()]
    contenders = {"one": partial(seconds_per_call, calls[:1]), "two": partial(seconds_per_call, calls)}
    return row(work, fastest(contenders, rounds), has_target)


def python_rows(rounds: int) -> list[Row]:
    def product(extent: int) -> Call:
        a, b, out = Case(extent, extent, extent).operands()
        return partial(stdops.mm, a, b, out=out)

    def total(add: Callable[..., object], count: int) -> Call:
        a, b, out = (np.ones(count, np.float32) for _ in range(3))
        return partial(add, a, b, out=out)

    ours = importlib.import_module("opmux_calls").add
    return [
        python_row("Python `stdops.mm`, 256 x 256 x 256", partial(product, 256), True, rounds),
        python_row("Python `stdops.mm`, 128 x 128 x 128", partial(product, 128), True, rounds),
        python_row("Python `add`, 16,384 floats", partial(total, ours, 16_384), False, rounds),
        python_row("`np.add`, 16,384 floats", partial(total, np.add, 16_384), False, rounds),
        python_row("Python `add`, 4 floats, which keeps the GIL", partial(total, ours, 4), False, rounds),
    ]


def measure(settings: Settings) -> list[Row]:
    control, *ours = read_timings(output_of(settings.build / "bin/time_threads", settings.rounds)).items()
    cpp_rows = [row(*control, has_target=False), *(row(*each, has_target=True) for each in ours)]
    return cpp_rows + python_rows(settings.slow_rounds * 10)


if __name__ == "__main__":
    print(table(COLUMNS, measure(start_part())))
