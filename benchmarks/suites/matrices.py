"""The bundled matrix product: its speed beside `np.matmul`, and how close the tuner comes to its best config."""

from __future__ import annotations

import os
import statistics
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from report.results import Result
from suites.harness import CLOCK, Settings, fastest, time_statements
from threadpoolctl import threadpool_info  # type: ignore[import, unused-ignore]

import opmux.stdops as stdops
from opmux import heuristics, tuning


class Product(NamedTuple):
    """An m x k matrix times a k x n one. A transposed `b` is what a linear layer has."""

    m: int
    n: int
    k: int
    b_is_transposed: bool = False
    dtype: str = "float32"

    def __str__(self) -> str:
        notes = [", b transposed"] * self.b_is_transposed + [f", {self.dtype}"] * (self.dtype != "float32")
        return f"{self.m} x {self.n} x {self.k}{''.join(notes)}"

    @property
    def operations(self) -> int:
        return 2 * self.m * self.n * self.k

    @property
    def calls_per_round(self) -> int:
        """Enough calls to outlast the clock's resolution, but few enough that most rounds are not interrupted."""
        return max(1, 10**7 // (self.operations + 10**5))

    def operands(self) -> tuple[Any, Any, Any]:
        """a, b and out."""
        random = np.random.default_rng(0).random
        a, b = random((self.m, self.k)).astype(self.dtype), random((self.k, self.n)).astype(self.dtype)
        return a, np.asfortranarray(b) if self.b_is_transposed else b, np.empty((self.m, self.n), self.dtype)

    def new_call(self) -> Callable[[], object]:
        """A call of `stdops.mm` on operands of its own."""
        a, b, out = self.operands()
        return partial(stdops.mm, a, b, out=out)


# Speed

# Only larger products are timed on several threads too.
FEWEST_THREADED_OPERATIONS = 10**8

TIMED_PRODUCTS = [
    *(Product(size, size, size) for size in (8, 32, 64, 128, 256, 512, 1024)),
    Product(512, 512, 512, dtype="float64"),
    Product(512, 512, 512, b_is_transposed=True),
    *(Product(rows, 2048, 2048, transposed) for rows in (1, 4, 16) for transposed in (False, True)),
    Product(2048, 1, 2048),
    Product(2048, 8, 2048),
]


def time_product(product: Product, rounds: int) -> dict[str, float]:
    a, b, out = product.operands()
    if not np.allclose(stdops.mm(a, b, out=out), a @ b, rtol=1e-4):
        raise SystemExit(f"opmux and np.matmul disagree at {product}")
    scope = {"ours": stdops.mm, "theirs": np.matmul, "a": a, "b": b}
    statements = {"opmux": "ours(a, b)", "np.matmul": "theirs(a, b)"}
    return {"operations": product.operations, **time_statements(statements, scope, rounds, product.calls_per_round)}


def measure_products(settings: Settings) -> Result:
    threads = int(os.environ["OMP_NUM_THREADS"])
    products = [each for each in TIMED_PRODUCTS if threads == 1 or each.operations >= FEWEST_THREADED_OPERATIONS]
    (blas,) = (pool for pool in threadpool_info() if pool["user_api"] == "blas")
    where = "one thread" if threads == 1 else f"{threads} threads"
    note = f"On {where}, with the {blas.get('architecture', 'default')} kernel of NumPy's {blas['internal_api']}:"
    return Result({str(product): time_product(product, settings.rounds) for product in products}, note)


# Tuning

TUNED_PRODUCTS = [
    *(Product(size, size, size) for size in (32, 100, 256, 512)),
    Product(256, 256, 256, dtype="float64"),
    Product(512, 512, 16),
    Product(48, 48, 8192),
    *(Product(rows, 1024, 1024, transposed) for rows in (1, 4, 16) for transposed in (False, True)),
    *(Product(1024, columns, 1024) for columns in (1, 8, 24)),
]

# Five times the default, since a virtual machine's memory can stay slow for longer than that.
SECONDS_PER_CONFIG = 0.25

Config = tuple[tuple[str, Any], ...]


def choice_for(call: Callable[[], object], mode: Literal["on", "cached"], cache: Path) -> tuple[list[Config], int]:
    """The heuristic's configs, and the index of the one that the tuner chose."""
    with tuning.autotune(mode, cache=cache, seconds_per_config=SECONDS_PER_CONFIG) as tuner:
        call()
    if not tuner.results():
        raise SystemExit("no tuned result serves this shape")
    (result,) = tuner.results()
    return [tuple(trial.config.items()) for trial in result.trials], result.best


def tune(call: Callable[[], object]) -> tuple[list[Config], int]:
    with tempfile.TemporaryDirectory() as folder:
        return choice_for(call, "on", Path(folder, "cache"))


def time_with(config: Config, call: Callable[[], object], count: int) -> float:
    class Only(heuristics.TemplateConfigHeuristics):
        def _get_template_configs_impl(self, kernel_inputs: Any, op_name: str) -> Any:
            yield dict(config)

    with heuristics.override_template_heuristics("cpu", [("stdops::mm", "mm")], Only):
        call()  # so that the choice is cached
        return timeit.timeit(call, timer=CLOCK, number=count) / count


def time_configs(configs: list[Config], call: Callable[[], object], count: int, rounds: int) -> dict[Config, float]:
    """Only the configs that might be the best get all the rounds."""
    timers = {config: partial(time_with, config, call, count) for config in configs}
    rough = fastest(timers, 10)
    close = {config: timers[config] for config in configs if rough[config] < 2 * min(rough.values())}
    return rough | fastest(close, rounds)


def measure_tuning(settings: Settings) -> Result:
    """The tuner chooses first. Then each config that was proposed for any shape is timed on every shape."""
    # Both steps use the same arrays, since their place in the caches can decide between two configs.
    calls = {product: product.new_call() for product in TUNED_PRODUCTS}
    choices = {product: tune(call) for product, call in calls.items()}
    configs = list(dict.fromkeys(config for proposed, _ in choices.values() for config in proposed))
    rounds = max(1, settings.rounds // 2)  # fewer, since a round takes every config through every shape
    seconds = {product: time_configs(configs, call, product.calls_per_round, rounds) for product, call in calls.items()}
    # The strongest rival to choosing by shape is the one config with the best mean over these very shapes.
    fixed = min(configs, key=lambda config: statistics.geometric_mean(each[config] for each in seconds.values()))
    figures = {}
    for product, (proposed, chosen) in choices.items():
        roles = {"default": proposed[0], "tuned": proposed[chosen], "fixed": fixed}
        times = seconds[product]
        figures[str(product)] = {"best": min(times.values()), **{role: times[config] for role, config in roles.items()}}
    spelt = ", ".join(f"{name} {value}" for name, value in fixed)
    return Result(figures, f"Of {len(configs)} configs, the fixed one is {spelt}.")


# Shapes that were never tuned: a server's batch sizes, times the weights of a linear layer or of a plain product.

TUNED_BATCHES = [Product(2**power, 1024, 1024, transposed) for transposed in (False, True) for power in range(8)]
UNSEEN_BATCHES = [
    Product(rows, columns, terms, transposed)
    for transposed in (False, True)
    for columns, terms in ((1024, 1024), (1280, 768))
    for rows in (3, 5, 7, 12, 20, 27, 48, 100)
]


def measure_unseen_shapes(settings: Settings) -> Result:
    """Each shape's best is the fastest of the configs that its heuristic proposes."""
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache")
        with tuning.autotune(cache=cache, seconds_per_config=SECONDS_PER_CONFIG):
            for product in TUNED_BATCHES:
                product.new_call()()
        for product in UNSEEN_BATCHES:
            call = product.new_call()
            proposed, chosen = choice_for(call, "cached", cache)
            times = time_configs(proposed, call, product.calls_per_round, max(1, settings.rounds // 5))
            figures[str(product)] = {
                "best": min(times.values()),
                "default": times[proposed[0]],
                "tuned": times[proposed[chosen]],
            }
    means = {
        role: statistics.geometric_mean(each[role] for each in figures.values())
        for role in ("tuned", "default", "best")
    }
    worst = max(figures, key=lambda shape: figures[shape]["tuned"] / figures[shape]["best"])
    ratio = figures[worst]["tuned"] / figures[worst]["best"]
    note = (
        f"Geometric means over {len(figures)} shapes. The worst is {worst}, at {ratio:.2f} times its best. "
        f"Before any tuning, the mean is {means['default'] / means['best']:.2f} times the best."
    )
    row = {"opmux": means["tuned"], "the best config": means["best"]}
    return Result({"`stdops.mm` on shapes that were not tuned": row}, note)
