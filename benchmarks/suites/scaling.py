"""How the costs of generating, loading and calling grow with the number of operators."""

from __future__ import annotations

import ctypes
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from report.results import Figures, Result
from suites.generation import NATIVE_FUNCTIONS, entry_count, run_opmux
from suites.harness import Settings, in_new_process, output_of, read_timings, time_statements

COPIES = 10
MANY = 25_000

# `__iand__` is an in-place form only under that very name.
_AUGMENTED = re.compile(r"\b__(i?)(and|or|xor|lshift|rshift)__")

_OPERATOR = re.compile(r"^(- func: | +structured_delegate: )(_*)", re.MULTILINE)
_AUTOGEN = re.compile(r"^( +autogen: )(.*)", re.MULTILINE)
_KERNEL = re.compile(r"^( {4}(?:CPU|CUDA|Meta|Composite\w+|\w+, [\w, ]+): )(_*)", re.MULTILINE)


def renamed_copies(text: str, count: int) -> Iterator[str]:
    """Copies of an operator file, in each of which every operator and kernel has a new name."""
    text = _AUGMENTED.sub(lambda found: f"augmented_{found[2]}{'_' * len(found[1])}", text)
    return (_renamed(text, f"v{index}_") for index in range(count))


def _renamed(text: str, prefix: str) -> str:
    def each_name(found: re.Match[str]) -> str:
        return found[1] + re.sub(r"(^|, *)(_*)", rf"\1\2{prefix}", found[2])

    for pattern in (_OPERATOR, _KERNEL):
        text = pattern.sub(rf"\1\2{prefix}", text)
    return _AUTOGEN.sub(each_name, text)


def generation(settings: Settings) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        large = Path(folder, "large.yaml")
        with large.open("w", encoding="utf-8") as file:  # one copy at a time, so that this process stays small
            file.writelines(renamed_copies(NATIVE_FUNCTIONS.read_text(encoding="utf-8"), COPIES))
        counts = {"few operators": entry_count(NATIVE_FUNCTIONS), "many operators": entry_count(large)}
        files = (NATIVE_FUNCTIONS, large)
        rounds = [[run_opmux(settings.build, path) for path in files] for _ in range(settings.slow_rounds)]
    few, many = map(min, zip(*rounds, strict=True))
    return {
        "Generation, time": {**counts, "few": few.cpu_seconds, "many": many.cpu_seconds},
        "Generation, peak memory": {**counts, "few": few.peak_bytes, "many": many.peak_bytes},
    }


def time_many_operators(settings: Settings, few: int) -> str:
    """Does from Python what native/time_many_operators.cpp does, and returns lines like those that it prints."""
    import numpy as np  # not at the top, since the parent process must stay small

    import opmux

    lines = []
    for library, count in (("few", few), ("many", MANY)):
        ctypes.CDLL(str(settings.build / "lib/libmany_operators.so")).register_operators(library.encode(), count)
        start = time.process_time_ns()
        namespace = getattr(opmux.ops, library)
        functions = [getattr(namespace, f"op_{index}") for index in range(count)]
        lines.append(f"A Python function for each\t{library}\t{time.process_time_ns() - start}\n")

        scope = {name: np.ones(4, np.float32) for name in "abc"} | {"last": functions[-1]}
        seconds = time_statements({library: "last(a, b, c)"}, scope, settings.rounds)[library]
        lines.append(f"Python call\t{library}\t{seconds * 1e9}\n")
    return "".join(lines)


def runtime(settings: Settings, few: int, works: tuple[str, ...]) -> Figures:
    printed = ""
    for _ in range(settings.slow_rounds * 3):  # a library cannot be unloaded, so each round needs new processes
        printed += output_of(settings.build / "bin/time_many_operators", settings.rounds, few, MANY)
        printed += in_new_process(time_many_operators, settings, few)
    timings = read_timings(printed)
    return {work: {"few operators": few, "many operators": MANY, **timings[work]} for work in works}


def measure(settings: Settings) -> Result:
    figures = generation(settings)
    figures |= runtime(settings, MANY // COPIES, ("Registration at load", "A Python function for each"))
    figures |= runtime(settings, 10, ("C++ typed call", "C++ boxed call", "Python call"))
    return Result(figures)
