"""Each suite's figures as a Markdown table, with every ratio beside its goal."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from report.results import GOALS, Figures, Goal, Result

Row = Sequence[str]

SPEED_COLUMNS = ("Work", "opmux", "Peer", "Its cost", "opmux's speed", "Target", "Aim", "Verdict")
COST_COLUMNS = ("Work", "opmux", "Beside", "Its cost", "opmux's cost", "At most", "Aim", "Verdict")
WORK_IN_BYTES = ("Its size, stripped", "Generation, peak memory")


def _three_digits(value: float) -> str:
    return f"{value:,.{(value < 9.995) + (value < 99.95)}f}"


def _in_units(value: float, units: Mapping[str, float]) -> str:
    """Uses the largest unit that is not more than the value, or else the smallest."""
    unit = next((unit for unit, worth in units.items() if value >= worth), list(units)[-1])
    return f"{_three_digits(value / units[unit])} {unit}"


def duration(seconds: float) -> str:
    return _in_units(seconds, {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9})


def size(byte_count: float) -> str:
    return _in_units(byte_count, {"GB": 1e9, "MB": 1e6, "KB": 1e3})


def times(ratio: float) -> str:
    return f"{_three_digits(ratio)}x"


def _cost(work: str, value: float) -> str:
    return size(value) if work in WORK_IN_BYTES else duration(value)


def _bound(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:g}x"


def markdown(columns: Row, rows: Iterable[Row]) -> str:
    lines = (columns, ["---"] * len(columns), *rows)
    return "\n".join("|" + "".join(f" {cell} |" if cell else " |" for cell in line) for line in lines)


def machine_table(machine: Mapping[str, str]) -> str:
    return markdown(list(machine), [list(machine.values())])


class Comparison(NamedTuple):
    work: str
    baseline: str
    ratio: float
    goal: Goal


class Judge:
    """Looks up the goals of one suite, and keeps the comparisons that have one."""

    def __init__(self, suite: str) -> None:
        self._goals = GOALS[suite]
        self.comparisons: list[Comparison] = []

    def goal(self, work: str, baseline: str) -> Goal:
        return self._goals.get(work, {}).get(baseline, Goal())

    def cells(self, work: str, baseline: str, ratio: float) -> list[str]:
        """The ratio, the target, the aim and the verdict."""
        goal = self.goal(work, baseline)
        if goal != Goal():
            self.comparisons.append(Comparison(work, baseline, ratio, goal))
        return [times(ratio), _bound(goal.target), _bound(goal.aim), goal.verdict(ratio)]


def _beside_peers(figures: Figures, judge: Judge) -> str:
    """A row for each peer. Those whose goal is a limit on opmux's cost get a table of their own."""
    speeds: list[Row] = []
    costs: list[Row] = []
    for work, values in figures.items():
        ours = values["opmux"]
        start = [work, _cost(work, ours)]
        if len(values) == 1:
            speeds.append([*start, *[""] * 6])
        for peer, theirs in values.items():
            if peer != "opmux":
                rows, ratio = (
                    (costs, ours / theirs) if judge.goal(work, peer).is_upper_bound else (speeds, theirs / ours)
                )
                rows.append([*start, peer, _cost(work, theirs), *judge.cells(work, peer, ratio)])
                start = ["", ""]
    tables = ((SPEED_COLUMNS, speeds), (COST_COLUMNS, costs))
    return "\n\n".join(markdown(columns, rows) for columns, rows in tables if rows)


def _scaling(figures: Figures, judge: Judge) -> str:
    rows = []
    for work, values in figures.items():
        few, many = values["few"], values["many"]
        ratio, limit, _, verdict = judge.cells(work, "few", many / few)
        counts = f"{values['few operators']:,} to {values['many operators']:,}"
        rows.append([work, counts, _cost(work, few), _cost(work, many), ratio, limit, verdict])
        if work in WORK_IN_BYTES:
            rows.append(["", "", "", size(many), "", "1 GB", judge.cells(work, "1 GB", many / 1e9)[-1]])
    return markdown(("Work", "Operators", "With few", "With many", "Ratio", "At most", "Verdict"), rows)


def _threads(figures: Figures, judge: Judge) -> str:
    rows = []
    for work, seconds in figures.items():
        ratio, target, _, verdict = judge.cells(work, "one", seconds["one"] / seconds["two"])
        rows.append([work, duration(seconds["one"]), ratio, target, verdict])
    return markdown(("Work", "A call on one thread", "Two threads make", "Target", "Verdict"), rows)


def _matrices(figures: Figures, judge: Judge) -> str:
    rows = []
    for shape, values in figures.items():
        ours, theirs = values["opmux"], values["np.matmul"]
        rate = f"{values['operations'] / ours / 1e9:.1f}"
        rows.append([shape, duration(ours), rate, duration(theirs), *judge.cells(shape, "np.matmul", theirs / ours)])
    return markdown(("M x N x K", "opmux", "GFLOP/s", "`np.matmul`", *SPEED_COLUMNS[4:]), rows)


def _tuning(figures: Figures, _: Judge) -> str:
    rows, ratios = [], []
    for shape, seconds in figures.items():
        best, tuned = seconds["best"], seconds["tuned"]
        ratios.append((seconds["default"] / best, tuned / best, seconds["fixed"] / tuned))
        rows.append([shape, duration(best), *(f"{ratio:.2f}" for ratio in ratios[-1])])
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    rows.append(["Geometric mean", "", *(f"{mean:.2f}" for mean in means)])
    table = markdown(("M x N x K", "Best", "Default / best", "Tuned / best", "Fixed / tuned"), rows)
    close = sum(tuned_over_best <= 1.05 for _, tuned_over_best, _ in ratios)
    return f"{table}\n\nThe tuner is within 5% of the best on {close} of the {len(figures)} shapes."


LAYOUTS: dict[str, Callable[[Figures, Judge], str]] = {
    **dict.fromkeys(
        ("calls", "torch", "jax", "generation", "compilation", "loading", "imports", "unseen_shapes", "tables"),
        _beside_peers,
    ),
    "scaling": _scaling,
    "threads": _threads,
    "matrices": _matrices,
    "parallel_matrices": _matrices,
    "tuning": _tuning,
}


class Table(NamedTuple):
    text: str
    comparisons: list[Comparison]
    """The rows that have a goal."""


def suite_table(suite: str, result: Result) -> Table:
    if unmeasured := GOALS[suite].keys() - result.figures.keys():
        raise SystemExit(f"the suite `{suite}` measured nothing for the goals of {sorted(unmeasured)}")
    judge = Judge(suite)
    text = LAYOUTS[suite](result.figures, judge)
    return Table(f"{result.note}\n\n{text}".strip(), judge.comparisons)
