"""The chart of docs/performance.md: a bar for each speed that has a goal, with marks for the target and the aim."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from report.tables import Comparison, times

# The background is the page's own, so each colour must show on white and on black.
INK = "#7a828c"
MET = "#2f8fd8"
MISSED = "#e0702a"

MARKS: dict[str, Any] = {
    "target": {"marker": "|", "markersize": 17},
    "aim": {"marker": "o", "markersize": 7, "fillstyle": "none"},
}

STYLE: dict[Any, Any] = {
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "text.color": INK,
    "xtick.color": INK,
    "ytick.color": INK,
    "axes.edgecolor": INK,
    "axes.labelcolor": INK,
    "savefig.bbox": "tight",
    "svg.fonttype": "none",
    "svg.hashsalt": "opmux",  # or else the identifiers are random
}


def _draw(comparisons: Sequence[Comparison]) -> Any:
    figure = Figure(figsize=(8.6, 1.1 + 0.33 * len(comparisons)), layout="constrained")
    axes = figure.add_subplot(xscale="log")
    for place, (_, _, ratio, goal) in enumerate(comparisons):
        colour = MET if ratio >= (goal.target or goal.aim or 0) else MISSED
        axes.barh(place, ratio - 1, left=1, height=0.5, color=colour, alpha=0.45)
        column = axes.get_yaxis_transform()
        axes.text(1.1, place, times(ratio), transform=column, ha="right", va="center", color=colour, weight="bold")
    for name, mark in MARKS.items():
        goals = [getattr(each.goal, name) or float("nan") for each in comparisons]
        axes.plot(goals, range(len(goals)), linestyle="", color=INK, markeredgewidth=2, label=name, **mark)
    _label(axes, comparisons)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def _label(axes: Any, comparisons: Sequence[Comparison]) -> None:
    values = [1, *(value for each in comparisons for value in (each.ratio, each.goal.target, each.goal.aim) if value)]
    low, high = min(values) / 1.15, max(values) * 1.15
    ticks = [tick for power in range(-2, 4) for step in (1, 2, 5) if low <= (tick := step * 10.0**power) <= high]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set_yticks(
        range(len(comparisons)), [f"{each.work} vs {each.baseline}".replace("`", "") for each in comparisons]
    )
    axes.set(xlim=(low, high), ylim=(len(comparisons) - 0.4, -0.6), xlabel="The peer's time over opmux's")
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.minorticks_off()
    axes.tick_params(axis="y", length=0)
    axes.spines[["left", "top", "right"]].set_visible(False)


def chart_svg(comparisons: Sequence[Comparison]) -> str:
    text = io.StringIO()
    with matplotlib.rc_context(STYLE):
        _draw(comparisons).savefig(text, format="svg", transparent=True, metadata={"Date": None, "Creator": None})
    return "".join(f"{line.rstrip()}\n" for line in text.getvalue().splitlines())
