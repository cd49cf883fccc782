"""Generating CPU, CUDA and Meta for PyTorch's operator file, beside torchgen."""

from __future__ import annotations

import importlib.resources
import sys
import tempfile
from pathlib import Path

from report.results import Result
from suites.harness import BENCHMARKS, Cost, Settings, cost_of, fastest

ATEN = Path(str(importlib.resources.files("torchgen")), "packaged/ATen")
NATIVE_FUNCTIONS = ATEN / "native/native_functions.yaml"


def entry_count(operator_file: Path) -> int:
    with operator_file.open(encoding="utf-8") as lines:
        return sum(line.startswith("- func:") for line in lines)


def run_opmux(build: Path, operator_file: Path) -> Cost:
    command = (build / "generator_command.txt").read_text().splitlines()
    options = ("--namespace=aten", "--backends=CPU,CUDA,Meta", "--gpu=cuda")
    with tempfile.TemporaryDirectory() as out:
        return cost_of(*command, "gen", operator_file, *options, f"--out={out}")


def run_torchgen() -> Cost:
    with tempfile.TemporaryDirectory() as out:
        return cost_of(sys.executable, BENCHMARKS / "peers/torchgen_backends.py", ATEN, out)


def measure(settings: Settings) -> Result:
    timers = {"opmux": lambda: run_opmux(settings.build, NATIVE_FUNCTIONS).cpu_seconds}
    if "torchgen" in settings.peers:
        timers["torchgen"] = lambda: run_torchgen().cpu_seconds
    figures = {"Generate for PyTorch's operator file": fastest(timers, settings.slow_rounds)}
    return Result(figures, f"The file has {entry_count(NATIVE_FUNCTIONS):,} entries.")
