"""How many more calls two threads make than one. The kernels themselves run on one thread."""

from __future__ import annotations

import importlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from report.results import Result
from suites.harness import Settings, fastest, output_of, read_timings
from suites.matrices import Product

# Longer than the interval at which Python hands the GIL from thread to thread.
SECONDS_PER_ROUND = 0.02

Call = Callable[[], object]


def seconds_per_call(calls: list[Call]) -> float:
    """Each thread makes its call again and again until the round ends."""
    barrier = threading.Barrier(len(calls))

    def repeat(call: Call) -> tuple[float, float, int]:
        barrier.wait()
        start, count = time.perf_counter(), 0
        while (now := time.perf_counter()) < start + SECONDS_PER_ROUND:
            call()
            count += 1
        return start, now, count

    with ThreadPoolExecutor(len(calls)) as pool:
        starts, ends, counts = zip(*pool.map(repeat, calls), strict=True)
    return float((max(ends) - min(starts)) / sum(counts))


def sum_call(add: Callable[..., object], count: int) -> Call:
    a, b, out = (np.ones(count, np.float32) for _ in range(3))
    return partial(add, a, b, out=out)


def measure(settings: Settings) -> Result:
    figures = read_timings(output_of(settings.build / "bin/time_threads", settings.rounds))
    add = importlib.import_module("opmux_calls").add
    makers: dict[str, Callable[[], Call]] = {
        "Python `stdops.mm`, 256 x 256 x 256": Product(256, 256, 256).new_call,
        "Python `stdops.mm`, 128 x 128 x 128": Product(128, 128, 128).new_call,
        "Python `add`, 16,384 floats": partial(sum_call, add, 16_384),
        "`np.add`, 16,384 floats": partial(sum_call, np.add, 16_384),
        "Python `add`, 4 floats, which keeps the GIL": partial(sum_call, add, 4),
    }
    for work, make_call in makers.items():
        calls = [make_call(), make_call()]
        timers = {"one": partial(seconds_per_call, calls[:1]), "two": partial(seconds_per_call, calls)}
        figures[work] = fastest(timers, settings.slow_rounds * 10)
    return Result(figures)
