"""Tuned tables at a real library's size: compiling them, searching them, and filling a tuning cache.

The tables are drawn at random, with a fixed seed, in the format and the number of vLLM's for its fused experts.
"""

from __future__ import annotations

import functools
import itertools
import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from report.results import Figures, Result
from suites.harness import CLOCK, Settings, cost_of, fastest, output_of, read_timings

from opmux import heuristics, tuning
from opmux_gen.emit.rows import encode_rows
from opmux_gen.frontend.heuristics.templates import read_one_file
from opmux_gen.model.diagnostics import Diagnostics

OPMUX = (sys.executable, "-m", "opmux")
TEMPLATE = "moe::gemm"
MODELS = ("NVIDIA_A100-SXM4-80GB", "NVIDIA_H100_80GB_HBM3", "NVIDIA_H20", "NVIDIA_H200", "NVIDIA_B200")
SIZES = (1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1536, 2048, 4096)
CHOICES = {
    "BLOCK_SIZE_M": (16, 32, 64, 128),
    "BLOCK_SIZE_N": (32, 64, 128, 256),
    "BLOCK_SIZE_K": (64, 128, 256),
    "GROUP_SIZE_M": (1, 16, 32, 64),
    "num_warps": (4, 8),
    "num_stages": (2, 3, 4, 5),
}
QUESTIONS = 20_000

Key = tuple[str, int, int, str]
"""The model, E, N and the dtype."""
Tables = dict[Key, dict[int, dict[str, int]]]


def random_tables() -> Tables:
    """390 tables of 17 rows."""
    draw = random.Random(0)
    keys = itertools.product(MODELS, (8, 16, 64, 128, 160, 256), range(256, 3584, 256), ("fp8_w8a8", "int8_w8a16"))
    return {
        key: {size: {name: draw.choice(values) for name, values in CHOICES.items()} for size in SIZES}
        for key in draw.sample(list(keys), 390)
    }


def import_tables(tables: Tables, folder: Path) -> Path:
    folder.mkdir()
    for (model, experts, width, dtype), table in tables.items():
        (folder / f"E={experts},N={width},device_name={model},dtype={dtype}.json").write_text(json.dumps(table))
    output_of(*OPMUX, "import-table", *folder.iterdir(), "--template", TEMPLATE, "--out", folder / "rows.yaml")
    return folder / "rows.yaml"


def compile_seconds(rows: Path) -> float:
    """Generates a library of one operator with these rows, and compiles all its generated files as one."""
    include = output_of(*OPMUX, "--include-dir").strip()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "ops.yaml").write_text("- {func: 'moe(Tensor x) -> Tensor', dispatch: {CUDA: moe_gpu}}")
        options = ("--namespace=moe", "--gpu=cuda", "--heuristics", rows, "--out=.")
        generation = cost_of(*OPMUX, "gen", "ops.yaml", *options, folder=folder)
        (folder / "all.cc").write_text("".join(f'#include "{path.name}"\n' for path in folder.glob("*.cpp")))
        compilation = cost_of("c++", "-std=c++17", "-O2", "-fPIC", "-I.", "-I", include, "-c", "all.cc", folder=folder)
    return generation.cpu_seconds + compilation.cpu_seconds


def lookups(tables: Tables, rows: Path, settings: Settings) -> Figures:
    @functools.cache
    def table_for(*key: Any) -> dict[int, dict[str, int]]:
        return tables[key]

    def by_dict(model: str, experts: int, width: int, dtype: str, size: int) -> int:
        table = table_for(model, experts, width, dtype)
        return table[min(table.keys(), key=lambda tuned: abs(tuned - size))]["BLOCK_SIZE_M"]

    def by_opmux(model: str, experts: int, width: int, dtype: str, size: int) -> Any:
        scalars: dict[str, Any] = {"E": experts, "N": width, "dtype": dtype, "M": size}
        inputs = heuristics.KernelInputs([], scalars, arch="sm_90", model=model)
        heuristic = heuristics.get_template_heuristic(TEMPLATE, "cuda", "moe")
        return next(heuristic.get_template_configs(inputs, "moe")).to_kwargs()["BLOCK_SIZE_M"]

    draw, keys = random.Random(1), list(tables)
    questions = [(*draw.choice(keys), draw.randint(1, 10_000)) for _ in range(QUESTIONS)]
    heuristics.load(rows)
    if any(by_opmux(*question) != by_dict(*question) for question in questions):
        raise SystemExit("opmux chooses another config than the dict does")
    encoded, asked = rows.with_name("encoded"), rows.with_name("questions")
    encoded.write_text("".join(encode_rows(read_one_file(str(rows), Diagnostics()))))
    asked.write_text("".join(f"{' '.join(map(str, question))} {by_dict(*question)}\n" for question in questions))

    def in_python(look_up: Callable[..., object]) -> float:
        start = CLOCK()
        for question in questions:
            look_up(*question)
        return (CLOCK() - start) / QUESTIONS

    def in_cpp() -> float:
        return read_timings(output_of(settings.build / "bin/time_rows", encoded, asked, 5))["lookup"]["opmux"]

    timers = {"C++": partial(in_cpp), "Python": partial(in_python, by_opmux), "dict": partial(in_python, by_dict)}
    seconds = fastest(timers, 3 * settings.slow_rounds)
    return {
        f"Find a new shape among 6,630 rows, from {language}": {
            "opmux": seconds[language],
            "a dict and `min`": seconds["dict"],
        }
        for language in ("C++", "Python")
    }


class TwoConfigs(heuristics.TemplateConfigHeuristics):
    def _get_template_configs_impl(self, kernel_inputs: Any, op_name: str) -> Any:
        return [{"BLOCK": 1}, {"BLOCK": 2}]


def tuning_seconds(sizes: Sequence[int]) -> float:
    """With an empty kernel and the fewest runs, so that the cost is the tuner's own, and above all its cache's."""
    with tempfile.TemporaryDirectory() as folder, tuning.autotune(cache=Path(folder, "c"), seconds_per_config=0):
        start = time.process_time()
        for size in sizes:
            tuning.run_template("empty", "op", heuristics.KernelInputs([], {"M": size}), lambda **_: None)
        seconds = time.process_time() - start
        if tuning.merge_caches([], Path(folder, "c")) != len(sizes):
            raise SystemExit("the tuner has not stored every result")
    return seconds


def measure(settings: Settings) -> Result:
    tables = random_tables()
    key, table = next(iter(tables.items()))
    with tempfile.TemporaryDirectory() as temporary:
        files = {
            "opmux": import_tables(tables, Path(temporary, "many")),
            "one row": import_tables({key: {1: table[1]}}, Path(temporary, "one")),
        }
        builds = {name: partial(compile_seconds, file) for name, file in files.items()}
        figures = {"Generate and compile 6,630 rows": fastest(builds, settings.slow_rounds)}
        figures |= lookups(tables, files["opmux"], settings)
    heuristics.register_template_heuristic("empty", None)(TwoConfigs)
    # The mean of ten small runs takes as long as a large one, and so meets as much of the disk's noise.
    tunings = {
        "opmux": lambda: tuning_seconds(range(1600)),
        "160 shapes": lambda: statistics.mean(tuning_seconds(range(160)) for _ in range(10)),
    }
    return Result(figures | {"Tune 1,600 shapes": fastest(tunings, settings.slow_rounds)})
