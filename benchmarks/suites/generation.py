"""Generating CPU, CUDA and Meta for PyTorch's operator file, beside torchgen."""

from __future__ import annotations

import importlib.resources
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from processes import HERE, Cost, cost_of
from settings import Settings, start_part
from tables import PEER_COLUMNS, Goal, Row, peer_rows, table
from timing import fastest

ATEN = Path(str(importlib.resources.files("torchgen")), "packaged/ATen")
NATIVE_FUNCTIONS = ATEN / "native/native_functions.yaml"

Generator = Callable[[Path], Cost]


def entry_count(operator_file: Path) -> int:
    with operator_file.open(encoding="utf-8") as lines:
        return sum(line.startswith("- func:") for line in lines)


def opmux_generator(build: Path, operator_file: Path) -> Generator:
    command = (build / "generator_command.txt").read_text().splitlines()
    options = ("--namespace=aten", "--backends=CPU,CUDA,Meta", "--gpu=cuda")
    return lambda out: cost_of(*command, "gen", operator_file, *options, f"--out={out}")


def torchgen(out: Path) -> Cost:
    return cost_of(sys.executable, HERE / "peers/torchgen_backends.py", ATEN, out)


def from_nothing(generate: Generator, out: Path) -> Cost:
    shutil.rmtree(out, ignore_errors=True)
    return generate(out)


def with_nothing_changed(generate: Generator, out: Path) -> Cost:
    def written() -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in out.rglob("*.cpp")}

    before = written()
    cost = generate(out)
    if not before or written() != before:
        raise SystemExit(f"{out.name} wrote nothing, or wrote its files again")
    return cost


def measure(settings: Settings, folder: Path) -> list[Row]:
    generators = {"opmux": opmux_generator(settings.build, NATIVE_FUNCTIONS)}
    if "torchgen" in settings.peers:
        generators["torchgen"] = torchgen

    def seconds(run: Callable[[Generator, Path], Cost], name: str) -> float:
        return run(generators[name], folder / name).cpu_seconds

    rows = []
    for work, run, goal in (
        (f"Generate for PyTorch's {entry_count(NATIVE_FUNCTIONS):,} entries", from_nothing, Goal(3, 5)),
        ("Generate with nothing changed", with_nothing_changed, Goal(20, 40)),
    ):
        costs = fastest({name: partial(seconds, run, name) for name in generators}, settings.slow_rounds)
        rows += peer_rows(work, costs, {"torchgen": goal})
    return rows


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(table(PEER_COLUMNS, measure(start_part(), Path(temporary))))
