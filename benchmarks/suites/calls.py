"""The cost of reaching a kernel: a call from Python or C++, a call through `torch.ops`, and the import before them.

Tensors hold four floats, so the kernel itself costs almost nothing. Every check of opmux's is on.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import tvm_ffi
from report.results import Figures, Result
from suites.harness import CALLS_PER_ROUND, Settings, fastest, output_of, read_timings, time_statements
from torch._inductor.template_heuristics import registry as inductor

import opmux.stdops as stdops
import opmux.torch
from opmux import heuristics

# Direct calls


def time_calls(
    calls: Mapping[str, tuple[Any, str]],
    scope: Mapping[str, object],
    rounds: int,
    calls_per_round: int = CALLS_PER_ROUND,
) -> dict[str, float]:
    """`calls` gives each implementation's function, and the text of its arguments."""
    functions = {f"f{index}": function for index, (function, _) in enumerate(calls.values())}
    statements = {name: f"f{index}({arguments})" for index, (name, (_, arguments)) in enumerate(calls.items())}
    return time_statements(statements, {**scope, **functions}, rounds, calls_per_round)


def operands(library: Any) -> dict[str, Any]:
    lasts = {"a": 4, "b": 5, "c": 6}
    return {name: library.asarray([1, 2, 3, last], dtype=library.float32) for name, last in lasts.items()}


def time_checked_sums(
    calls: Mapping[str, tuple[Any, str]], scope: dict[str, Any], has_out: bool, rounds: int
) -> dict[str, float]:
    for name, (add, arguments) in calls.items():
        scope["c"][:] = 0
        result = eval(f"add({arguments})", {"add": add, **scope})
        if np.from_dlpack(scope["c"] if has_out else result).tolist() != [2, 4, 6, 9]:
            raise SystemExit(f"{name} gives a wrong sum")
    return time_calls(calls, scope, rounds)


def time_sums(adders: Mapping[str, Any], library: Any, has_out: bool, rounds: int) -> dict[str, float]:
    # The peers' bindings get `out` by position, which is their fastest way.
    calls = {
        name: (add, "a, b" + (", out=c" if name == "opmux" or add is library.add else ", c") * has_out)
        for name, add in adders.items()
    }
    return time_checked_sums(calls, operands(library), has_out, rounds)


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


def sums(settings: Settings) -> Figures:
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


def heuristic_hits(rounds: int) -> Figures:
    """Looks up a heuristic that is written in Python."""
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


def measure_calls(settings: Settings) -> Result:
    figures = sums(settings) | heuristic_hits(settings.rounds)
    figures |= read_timings(output_of(settings.build / "bin/time_calls", settings.rounds))
    figures["C++ kernel template call, cached choice"]["a typed call"] = figures["C++ typed call, empty kernel"][
        "opmux"
    ]
    return Result(figures)


# Calls through torch.ops, beside a hand-written operator with the same kernel

HAND_WRITTEN = "`TORCH_LIBRARY`"
GRAD_MODES: dict[str, Callable[[], AbstractContextManager[object]]] = {
    "inference mode": torch.inference_mode,
    "gradients on": torch.enable_grad,
}
# The graph's own overhead cancels out between a short chain of operators and a long one.
CHAIN_LENGTHS = (1, 65)


def compiled_chain(add: Any, length: int) -> Any:
    def chain(a: Any, b: Any) -> Any:
        for _ in range(length):
            a = add(a, b)
        return a

    compiled = torch.compile(chain, fullgraph=True, dynamic=False)
    if compiled(torch.zeros(4), torch.ones(4)).tolist() != [length] * 4:
        raise SystemExit(f"a compiled chain of {add} gives a wrong sum")
    return compiled


def time_in_compiled_graph(adders: Mapping[str, Any], rounds: int) -> dict[str, float]:
    short, long = CHAIN_LENGTHS
    chains = {f"{name} {n}": (compiled_chain(add, n), "a, b") for name, add in adders.items() for n in CHAIN_LENGTHS}
    seconds = time_calls(chains, operands(torch), rounds, calls_per_round=20)
    return {name: (seconds[f"{name} {long}"] - seconds[f"{name} {short}"]) / (long - short) for name in adders}


def measure_torch_ops(settings: Settings) -> Result:
    torch.ops.load_library(settings.build / "lib/libtorch_calls.so")
    opmux.torch.register(importlib.import_module("opmux_calls"))
    ours, theirs = torch.ops.bench, torch.ops.torch_calls
    adders = {"opmux": ours.add.default, HAND_WRITTEN: theirs.add.default}
    out_adders = {"opmux": ours.add.out, HAND_WRITTEN: theirs.add_keyword_out.default}
    figures = {}
    for label, mode in GRAD_MODES.items():
        for arguments, functions in (("a, b", adders), ("a, b, out=c", out_adders)):
            calls = {name: (add, arguments) for name, add in functions.items()}
            with mode():
                seconds = time_checked_sums(calls, operands(torch), functions is out_adders, settings.rounds)
            figures[f"`add({arguments})`, {label}"] = seconds
    torch.library.register_fake("torch_calls::add", lambda a, b: torch.empty_like(a))
    figures["`add(a, b)`, each of a compiled graph"] = time_in_compiled_graph(adders, settings.rounds)
    return Result(figures)


# Imports, each in a fresh Python

# tvm-ffi imports these if they are installed, and needs none of them.
OPTIONAL_PACKAGES = ("torch", "numpy", "ml_dtypes")

IMPORT_PROGRAM = """
import sys, time
sys.modules.update(dict.fromkeys({hidden}))
start = time.process_time()
import {module}
print(time.process_time() - start)
"""


def import_seconds(module: str) -> float:
    hidden = () if module == "torch" else OPTIONAL_PACKAGES
    return float(output_of(sys.executable, "-I", "-c", IMPORT_PROGRAM.format(module=module, hidden=hidden)))


def measure_imports(settings: Settings) -> Result:
    modules = {"opmux": "opmux", "stdops": "opmux.stdops", "tvm-ffi": "tvm_ffi"}
    seconds = fastest(
        {name: partial(import_seconds, each) for name, each in modules.items()}, settings.slow_rounds * 10
    )
    seconds |= fastest({"torch": partial(import_seconds, "torch")}, settings.slow_rounds)
    with_library = {"opmux": seconds.pop("stdops"), "tvm-ffi": seconds["tvm-ffi"]}
    return Result({"`import opmux`": seconds, "`import opmux.stdops`": with_library})
