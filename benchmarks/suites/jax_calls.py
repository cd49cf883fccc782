"""The cost of an operator under `jax.jit`, beside a hand-written handler with the same kernel."""

from __future__ import annotations

import ctypes
import importlib
from typing import Any

import jax
import jax.numpy as jnp
from report.results import Result
from suites.harness import Settings, time_statements

import opmux.jax

# The program's own overhead cancels out between a short chain of operators and a long one.
SHORT, LONG = 1, 65


def jitted_chain(add: Any, length: int) -> Any:
    def chain(a: Any, b: Any) -> Any:
        for _ in range(length):
            a = add(a, b)
        return a

    jitted = jax.jit(chain)
    if jitted(jnp.zeros(4), jnp.ones(4)).tolist() != [length] * 4:
        raise SystemExit(f"a jitted chain of {add} gives a wrong sum")
    return jitted


def measure(settings: Settings) -> Result:
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # the clock counts only this thread
    module = importlib.import_module("opmux_calls")
    opmux.jax.register(module)
    handler = ctypes.CDLL(str(settings.build / "lib/libxla_calls.so")).xla_add
    jax.ffi.register_ffi_target("xla_add", jax.ffi.pycapsule(handler))
    adders = {"opmux": module.add, "an FFI handler": jax.ffi.ffi_call("xla_add", jax.ShapeDtypeStruct((4,), "float32"))}
    chains = {f"{name} {n}": jitted_chain(add, n) for name, add in adders.items() for n in (SHORT, LONG)}
    statements = {name: f"chains[{name!r}](a, a).block_until_ready()" for name in chains}
    seconds = time_statements(statements, {"chains": chains, "a": jnp.ones(4)}, settings.rounds, calls=50)
    each = {name: (seconds[f"{name} {LONG}"] - seconds[f"{name} {SHORT}"]) / (LONG - SHORT) for name in adders}
    return Result({"`add(a, b)`, each of a jitted program": each})
