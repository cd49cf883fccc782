"""How costs grow with the number of operators."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from generation import NATIVE_FUNCTIONS, entry_count, from_nothing, opmux_generator
from processes import HERE, output_of
from renamed_copies import renamed_copies
from settings import Settings, start_part
from tables import Row, duration, size, table, times, verdict
from timing import read_timings

COLUMNS = ("Work", "Operators", "With few", "With many", "Ratio", "Limit", "Verdict")

COPIES = 10
MANY = 25_000
MOST_GROWTH = 12
MOST_BYTES = 1e9
MOST_SLOWDOWN = 1.1  # none, but for noise


def growth(
    work: str, counts: tuple[int, int], few: float, many: float, limit: float, show: Callable[[float], str] = duration
) -> Row:
    cells = [show(few), show(many), times(many / few), f"{limit:g}x", verdict(many / few <= limit)]
    return [work, f"{counts[0]:,} to {counts[1]:,}", *cells]


def generation(settings: Settings, folder: Path) -> list[Row]:
    large = folder / "large.yaml"
    with large.open("w", encoding="utf-8") as file:  # one copy at a time, since a child's peak starts at ours
        file.writelines(renamed_copies(NATIVE_FUNCTIONS.read_text(encoding="utf-8"), COPIES))
    counts = (entry_count(NATIVE_FUNCTIONS), entry_count(large))
    generators = [opmux_generator(settings.build, path) for path in (NATIVE_FUNCTIONS, large)]
    rounds = [[from_nothing(each, folder / "out") for each in generators] for _ in range(settings.slow_rounds)]
    few, many = map(min, zip(*rounds, strict=True))
    return [
        growth("Generation, time", counts, few.cpu_seconds, many.cpu_seconds, MOST_GROWTH),
        growth("Generation, peak memory", counts, few.peak_bytes, many.peak_bytes, MOST_GROWTH, size),
        ["", "", "", size(many.peak_bytes), "", "1 GB", verdict(many.peak_bytes < MOST_BYTES)],
    ]


def loaded(settings: Settings, few: int) -> dict[str, dict[str, float]]:
    """A library cannot be unloaded, so each round is a process."""
    programs = (
        [settings.build / "bin/time_many_operators"],
        [Path(sys.executable), HERE / "time_many_operators.py", settings.build / "lib"],
    )
    runs = programs * (settings.slow_rounds * 3)
    return read_timings("".join(output_of(*program, settings.rounds, few, MANY) for program in runs))


def runtime(settings: Settings) -> list[Row]:
    rows = []
    for few, works, limit in (
        (MANY // COPIES, ("Registration at load", "A Python function for each"), MOST_GROWTH),
        (10, ("C++ typed call", "C++ boxed call", "Python call"), MOST_SLOWDOWN),
    ):
        timings = loaded(settings, few)
        rows += [growth(work, (few, MANY), timings[work]["few"], timings[work]["many"], limit) for work in works]
    return rows


if __name__ == "__main__":
    given = start_part()
    with tempfile.TemporaryDirectory() as temporary:
        print(table(COLUMNS, [*generation(given, Path(temporary)), *runtime(given)]))
