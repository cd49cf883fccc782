"""How near the tuner comes to the best config of stdops.mm, and what choosing gains over any one config.

The tuner chooses first. Then every config that the heuristic proposed for any shape is timed on each, apart from it.
"""

from __future__ import annotations

import statistics
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from operands import Case
from settings import start_part
from tables import table
from timing import CLOCK, fastest

import opmux.stdops as stdops
from opmux import heuristics, tuning

COLUMNS = ("M x N x K", "Best, us", "Default / best", "Tuned / best", "Fixed / tuned")

CASES = [
    *(Case(size, size, size) for size in (32, 100, 256, 512)),
    Case(256, 256, 256, dtype="float64"),
    Case(512, 512, 16),
    Case(48, 48, 8192),
    *(Case(rows, 1024, 1024, transposed) for rows in (1, 4, 16) for transposed in (False, True)),
    *(Case(1024, columns, 1024) for columns in (1, 8, 24)),
]

# Five times the default: on a virtual machine, memory has slow spells that outlast a shorter contest.
SECONDS_PER_CONFIG = 0.25

Config = tuple[tuple[str, Any], ...]


class Outcome(NamedTuple):
    case: Case
    default: Config
    tuned: Config
    seconds: dict[Config, float]


def product_of(a: Any, b: Any, out: Any) -> Callable[[], object]:
    return partial(stdops.mm, a, b, out=out)


def tune(call: Callable[[], object]) -> tuple[list[Config], int]:
    """The heuristic's configs, and which of them the tuner chose."""
    with (
        tempfile.TemporaryDirectory() as folder,
        tuning.autotune(cache=Path(folder, "cache"), seconds_per_config=SECONDS_PER_CONFIG) as tuner,
    ):
        call()
        (result,) = tuner.results()
    return [tuple(trial.config.items()) for trial in result.trials], result.best


def time_with(config: Config, call: Callable[[], object], count: int) -> float:
    class Only(heuristics.TemplateConfigHeuristics):
        def _get_template_configs_impl(self, kernel_inputs: Any, op_name: str) -> Any:
            yield dict(config)

    with heuristics.override_template_heuristics("cpu", [("stdops::mm", "mm")], Only):
        call()  # so that the choice is cached
        return timeit.timeit(call, timer=CLOCK, number=count) / count


def measure(rounds: int) -> list[Outcome]:
    # The same arrays serve both, since where they lie in the caches can decide between two configs.
    calls = {case: product_of(*case.operands()) for case in CASES}
    choices = {case: tune(call) for case, call in calls.items()}
    configs = dict.fromkeys(config for proposed, _ in choices.values() for config in proposed)
    outcomes = []
    for case, (proposed, chosen) in choices.items():
        contenders = {config: partial(time_with, config, calls[case], case.calls_per_round) for config in configs}
        # Only those that might be the best need all the rounds.
        rough = fastest(contenders, 10)
        close = {config: contenders[config] for config in configs if rough[config] < 2 * min(rough.values())}
        outcomes.append(Outcome(case, proposed[0], proposed[chosen], rough | fastest(close, rounds)))
    return outcomes


def report(outcomes: list[Outcome]) -> str:
    """The fixed config is the strongest there is: the one with the best mean over these very shapes."""
    fixed = min(outcomes[0].seconds, key=lambda c: statistics.geometric_mean(each.seconds[c] for each in outcomes))
    rows, ratios = [], []
    for case, default, tuned, seconds in outcomes:
        best = min(seconds.values())
        ratios.append((seconds[default] / best, seconds[tuned] / best, seconds[fixed] / seconds[tuned]))
        rows.append([str(case), f"{best * 1e6:,.1f}", *(f"{ratio:.2f}" for ratio in ratios[-1])])
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    rows.append(["Geometric mean", "", *(f"{mean:.2f}" for mean in means)])
    close = sum(to_best <= 1.05 for _, to_best, _ in ratios)
    return (
        f"{table(COLUMNS, rows)}\n\nThe tuner is within 5% of the best on {close} of the {len(outcomes)} shapes. "
        f"Of {len(outcomes[0].seconds)} configs, the fixed one is\n{', '.join(f'{k} {v}' for k, v in fixed)}."
    )


if __name__ == "__main__":
    # Half the rounds, since each one takes every config through every shape.
    print(report(measure(max(1, start_part().rounds // 2))))
