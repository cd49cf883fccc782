"""The cost of a call, from Python and from C++. Tensors hold four floats, and every check of opmux's is on."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
import tvm_ffi
from processes import output_of
from settings import Settings, start_part
from tables import PEER_COLUMNS, Goal, Row, peer_rows, table
from timing import read_timings, time_statements
from torch._inductor.template_heuristics import registry as inductor

import opmux.stdops as stdops
import opmux.torch
from opmux import heuristics

GOALS = {
    "`stdops.add(a, b, out=c)`, NumPy": {"`np.add`": Goal(3, 5)},
    "`stdops.add(a, b)`, NumPy": {"`np.add`": Goal(2, 3)},
    "`stdops.add(a, b, out=c)`, torch": {"`torch.add`": Goal(1.8, 2.5)},
    "`stdops.add(a, b)`, torch": {"`torch.add`": Goal(1.1, 1.7)},
    "`get_template_heuristic`, hit": {"Inductor": Goal(4, 6)},
    "C++ typed call, empty kernel": {"c10": Goal(3, 4)},
    "C++ boxed call, empty kernel": {"c10": Goal(3), "tvm-ffi": Goal(aim=1)},
}

Timings = dict[str, dict[str, float]]


def time_calls(calls: Mapping[str, tuple[Any, str]], scope: Mapping[str, object], rounds: int) -> dict[str, float]:
    """Each contender is a function, and the text of its arguments."""
    functions = {f"f{index}": function for index, (function, _) in enumerate(calls.values())}
    statements = {name: f"f{index}({arguments})" for index, (name, (_, arguments)) in enumerate(calls.items())}
    return time_statements(statements, {**scope, **functions}, rounds)


def time_sums(adders: Mapping[str, Any], library: Any, has_out: bool, rounds: int) -> dict[str, float]:
    a, b, c = (library.asarray([1, 2, 3, last], dtype=library.float32) for last in (4, 5, 6))
    scope = {"a": a, "b": b, "c": c}
    # The peers' bindings get `out` by position, which is their fastest way.
    calls = {
        name: (add, "a, b" + (", out=c" if name == "opmux" or add is library.add else ", c") * has_out)
        for name, add in adders.items()
    }
    for name, (add, arguments) in calls.items():
        c[:] = 0
        result = eval(f"add({arguments})", {"add": add, **scope})
        if np.from_dlpack(c if has_out else result).tolist() != [2, 4, 6, 9]:
            raise SystemExit(f"{name} gives a wrong sum")
    return time_calls(calls, scope, rounds)


def bound_adders(folder: Path, name: str) -> dict[str, Any]:
    """`add` or `add_out` of one kernel, as each framework binds it."""
    torch.ops.load_library(folder / "libtorch_calls.so")
    from_tvm_ffi = tvm_ffi.load_module(folder / "libtvm_ffi_calls.so")[name]
    from_tvm_ffi.release_gil = False  # as opmux does for small tensors
    return {
        "opmux": importlib.import_module("opmux_calls").add,
        "pybind11": getattr(importlib.import_module("pybind11_calls"), name),
        "nanobind": getattr(importlib.import_module("nanobind_calls"), name),
        "tvm-ffi": from_tvm_ffi,
        "`torch.ops`": getattr(torch.ops.torch_calls, name).default,
    }


def sums(settings: Settings) -> Timings:
    general, bound = {}, {}
    for library, label, peer, unfit in (
        (np, "NumPy", "`np.add`", {"`torch.ops`"}),
        (torch, "torch", "`torch.add`", {"pybind11", "nanobind"}),
    ):
        if library is torch:
            opmux.torch.register(stdops)  # so that each call also asks whether it may skip torch's dispatcher
        for call, has_out in (("add(a, b, out=c)", True), ("add(a, b)", False)):
            adders = {"opmux": stdops.add, peer: library.add}
            general[f"`stdops.{call}`, {label}"] = time_sums(adders, library, has_out, settings.rounds)
            adders = bound_adders(settings.build / "lib", "add_out" if has_out else "add")
            adders = {name: add for name, add in adders.items() if name not in unfit}
            bound[f"`{call}`, one kernel, {label}"] = time_sums(adders, library, has_out, settings.rounds)
    return general | bound


def heuristic_hits(rounds: int) -> Timings:
    """Of a heuristic that is written in Python."""
    key = ("bench::mm", "cuda", "addmm")
    plain = importlib.import_module("pybind11_calls")
    registries: dict[str, Any] = {"opmux": heuristics, "Inductor": inductor}
    with heuristics.snapshot_registry():
        for registry in registries.values():
            registry.register_template_heuristic(*key[:2])(type("Tiles", (registry.TemplateConfigHeuristics,), {}))
        plain.set_instance(*key, inductor.get_template_heuristic(*key))
        lookups = {name: each.get_template_heuristic for name, each in (registries | {"pybind11": plain}).items()}
        for name, lookup in lookups.items():
            if type(lookup(*key)).__name__ != "Tiles":
                raise SystemExit(f"{name} did not find the heuristic")
        calls = {name: (lookup, ", ".join(map(repr, key))) for name, lookup in lookups.items()}
        return {"`get_template_heuristic`, hit": time_calls(calls, {}, rounds)}


def measure(settings: Settings) -> list[Row]:
    timings = sums(settings) | heuristic_hits(settings.rounds)
    timings |= read_timings(output_of(settings.build / "bin/time_calls", settings.rounds))
    if unmeasured := GOALS.keys() - timings.keys():
        raise SystemExit(f"nothing was measured for {unmeasured}")
    return [row for work, costs in timings.items() for row in peer_rows(work, costs, GOALS.get(work))]


if __name__ == "__main__":
    print(table(PEER_COLUMNS, measure(start_part())))
