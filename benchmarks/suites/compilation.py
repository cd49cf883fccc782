"""Compiling a module of 100 operators in each framework: the CPU time of the commands that its build would run."""

from __future__ import annotations

import re
import sys
import tempfile
from pathlib import Path

from module_check import check_module
from module_operators import operators
from module_sources import sources
from processes import HERE, cost_of, output_of
from settings import Settings, start_part
from tables import PEER_COLUMNS, Goal, Row, peer_rows, size, table

OPERATORS = operators(100)
GOALS = {"tvm-ffi": Goal(3), "nanobind": Goal(aim=1)}

# The commands that no change to the operators runs again: opmux's module entry file, and nanobind's library.
BUILT_ONCE = re.compile(r"/module_entry\.cpp$|/nanobind-static\.dir/")

# A longer build is timed once, since a round takes so long and noise matters less.
MOST_SECONDS_TO_REPEAT = 8


def configure(folder: Path) -> None:
    (folder / "sources").mkdir()
    for name, text in sources(OPERATORS).items():
        (folder / "sources" / name).write_text(text)
    options = ("-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG", "-DCMAKE_CXX_COMPILER_LAUNCHER=")
    output_of(
        "cmake", "-S", HERE / "module", "-B", folder, "-GNinja", f"-DPython_EXECUTABLE={sys.executable}", *options
    )


def build_seconds(target: str, folder: Path, rounds: int) -> float:
    commands = output_of("ninja", "-C", folder, "-t", "commands", target).splitlines()
    for command in filter(BUILT_ONCE.search, commands):
        cost_of("sh", "-c", command, folder=folder)
    best = {command: float("inf") for command in commands if not BUILT_ONCE.search(command)}
    kept = set(folder.rglob("*"))
    for _ in range(rounds):
        for path in set(folder.rglob("*")) - kept:
            if path.is_file():
                path.unlink()
        for command, seconds in best.items():
            best[command] = min(seconds, cost_of("sh", "-c", command, folder=folder).cpu_seconds)
        if sum(best.values()) > MOST_SECONDS_TO_REPEAT:
            break
    steps = (f"{step_name(command)} {seconds:.2f} s" for command, seconds in best.items())
    print(f"{target}: {', '.join(steps)}", file=sys.stderr)
    return sum(best.values())


def step_name(command: str) -> str:
    if compiled := re.search(r" -c \S*?([^/ ]+)$", command):
        return compiled[1]
    return "generator" if " gen " in command else "link"


def measure(settings: Settings, folder: Path) -> list[Row]:
    configure(folder)
    seconds: dict[str, float] = {}
    sizes: dict[str, float] = {}
    for framework in ("opmux", "tvm-ffi", "nanobind", "pybind11", "torch"):
        if framework in ("opmux", *settings.peers):
            target = f"{framework.replace('-', '_')}_module"
            seconds[framework] = build_seconds(target, folder, settings.slow_rounds)
            (file,) = folder.glob(f"lib/*{target}*.so")
            output_of("strip", file)
            sizes[framework] = file.stat().st_size
            check_module(framework, file, OPERATORS)
    return [
        *peer_rows(f"Compile a {len(OPERATORS)}-op module", seconds, GOALS),
        *peer_rows("Its size, stripped", sizes, show=size),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(table(PEER_COLUMNS, measure(start_part(), Path(temporary))))
