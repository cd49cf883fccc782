"""Figures as Markdown tables, each ratio beside what is asked of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

Row = Sequence[str]

PEER_COLUMNS = ("Work", "opmux", "Peer", "Its cost", "Ratio", "Target", "Aim", "Verdict")


class Goal(NamedTuple):
    """Least ratios of a peer's cost to opmux's. A target must be reached, and an aim is what to tune toward."""

    target: float | None = None
    aim: float | None = None

    def verdict(self, ratio: float) -> str:
        if self.target is not None and ratio < self.target:
            return "**missed**"
        if self.aim is not None and ratio >= self.aim:
            return "aim met"
        if self.target is not None:
            return "met"
        return "" if self.aim is None else "aim missed"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def _three_digits(value: float) -> str:
    return f"{value:,.{(value < 9.995) + (value < 99.95)}f}"


def _in_units(value: float, units: Mapping[str, float]) -> str:
    """In the largest unit of which there is one, or else the smallest."""
    unit = next((unit for unit, worth in units.items() if value >= worth), list(units)[-1])
    return f"{_three_digits(value / units[unit])} {unit}"


def duration(seconds: float) -> str:
    return _in_units(seconds, {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9})


def size(byte_count: float) -> str:
    return _in_units(byte_count, {"GB": 1e9, "MB": 1e6, "KB": 1e3})


def times(ratio: float) -> str:
    return f"{_three_digits(ratio)}x"


def peer_rows(
    work: str,
    costs: Mapping[str, float],
    goals: Mapping[str, Goal] | None = None,
    show: Callable[[float], str] = duration,
) -> list[Row]:
    """One for each peer in `costs`, which has opmux too. Only the first names the work."""
    ours = costs["opmux"]
    rows = []
    for peer, theirs in costs.items():
        if peer != "opmux":
            goal = (goals or {}).get(peer, Goal())
            asked = ["" if ratio is None else f"{ratio:g}x" for ratio in goal]
            rows.append(["", "", peer, show(theirs), times(theirs / ours), *asked, goal.verdict(theirs / ours)])
    first, *rest = rows or [[""] * len(PEER_COLUMNS)]
    return [[work, show(ours), *first[2:]], *rest]


def table(columns: Row, rows: Iterable[Row]) -> str:
    lines = (columns, ["---"] * len(columns), *rows)
    return "\n".join("|" + "".join(f" {cell} |" if cell else " |" for cell in line) for line in lines)


class Standing(NamedTuple):
    work: str
    peer: str
    ratio: float
    goal: Goal


def read_standings(markdown: str) -> list[Standing]:
    """The rows that have a target or an aim, in all tables of `peer_rows`."""
    standings, work, is_inside = [], "", False
    for line in markdown.splitlines():
        cells = tuple(cell.strip() for cell in line.split("|")[1:-1])
        if not cells or cells == PEER_COLUMNS:
            is_inside = bool(cells)
        elif is_inside and cells[0] != "---":
            name, _, peer, _, ratio, target, aim, _ = cells
            work = name or work
            if target or aim:
                goal = Goal(*(_read_ratio(cell) if cell else None for cell in (target, aim)))
                standings.append(Standing(work, peer, _read_ratio(ratio), goal))
    return standings


def _read_ratio(cell: str) -> float:
    return float(cell.removesuffix("x").replace(",", ""))
