"""The cost of `torch.ops` for a registered operator, beside a hand-written TORCH_LIBRARY one with the same kernel."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import torch
from settings import Settings, start_part
from tables import Goal, Row, duration, table, times
from timing import time_statements

import opmux.torch

COLUMNS = ("Work", "opmux", "`TORCH_LIBRARY`", "Its cost over that", "At most", "Aim", "Verdict")
MODES: dict[str, tuple[Callable[[], AbstractContextManager[object]], float, float]] = {
    "inference mode": (torch.inference_mode, 1.3, 1),
    "gradients on": (torch.enable_grad, 2.5, 1.5),
}
COMPILED_GOAL = (1.3, 1)
# A graph's own cost of a call cancels out between a short chain of operators and a long one.
CHAINS = (1, 65)


def operands() -> dict[str, Any]:
    return {name: torch.tensor([1.0, 2, 3, last]) for name, last in zip("abc", (4, 5, 6), strict=True)}


def time_checked(statements: Mapping[str, str], scope: dict[str, Any], rounds: int) -> dict[str, float]:
    for name, statement in statements.items():
        scope["c"].zero_()
        result = eval(statement, dict(scope))
        if (scope["c"] if "out" in statement else result).tolist() != [2, 4, 6, 9]:
            raise SystemExit(f"{name} gives a wrong sum")
    return time_statements(statements, scope, rounds)


def eager_costs(rounds: int) -> dict[str, dict[str, float]]:
    ours, theirs = torch.ops.bench, torch.ops.torch_calls
    scope = operands() | {"add": ours.add.default, "add_out": ours.add.out}
    scope |= {"peer": theirs.add.default, "peer_out": theirs.add_keyword_out.default}
    return {
        "add(a, b)": time_checked({"opmux": "add(a, b)", "peer": "peer(a, b)"}, scope, rounds),
        "add(a, b, out=c)": time_checked(
            {"opmux": "add_out(a, b, out=c)", "peer": "peer_out(a, b, out=c)"}, scope, rounds
        ),
    }


def compiled_chain(add: Any, length: int) -> Any:
    def chain(a: Any, b: Any) -> Any:
        for _ in range(length):
            a = add(a, b)
        return a

    compiled = torch.compile(chain, fullgraph=True, dynamic=False)
    if compiled(torch.zeros(4), torch.ones(4)).tolist() != [length] * 4:
        raise SystemExit(f"a compiled chain of {add} gives a wrong sum")
    return compiled


def compiled_costs(rounds: int) -> dict[str, float]:
    torch.library.register_fake("torch_calls::add", lambda a, b: torch.empty_like(a))
    adders = {"opmux": torch.ops.bench.add.default, "peer": torch.ops.torch_calls.add.default}
    chains = {f"{name}_{length}": compiled_chain(add, length) for name, add in adders.items() for length in CHAINS}
    seconds = time_statements({name: f"{name}(a, b)" for name in chains}, operands() | chains, rounds, calls=20)
    short, long = CHAINS
    return {name: (seconds[f"{name}_{long}"] - seconds[f"{name}_{short}"]) / (long - short) for name in adders}


def row(work: str, costs: Mapping[str, float], limit: float, aim: float) -> Row:
    ratio = costs["opmux"] / costs["peer"]
    verdict = Goal(1 / limit, 1 / aim).verdict(1 / ratio)
    return [work, duration(costs["opmux"]), duration(costs["peer"]), times(ratio), f"{limit:g}x", f"{aim:g}x", verdict]


def measure(settings: Settings) -> list[Row]:
    torch.ops.load_library(settings.build / "lib/libtorch_calls.so")
    opmux.torch.register(importlib.import_module("opmux_calls"))
    rows = []
    for label, (mode, *goal) in MODES.items():
        with mode():
            rows += [row(f"`{call}`, {label}", costs, *goal) for call, costs in eager_costs(settings.rounds).items()]
    return [*rows, row("`add(a, b)`, each of a compiled graph", compiled_costs(settings.rounds), *COMPILED_GOAL)]


if __name__ == "__main__":
    print(table(COLUMNS, measure(start_part())))
