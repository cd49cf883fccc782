"""Moves JAX to the new build that opmux.load gives a module."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import ModuleType

import jax
from jax.extend.backend import backends

from .. import _core
from .._transforms.backward import operators_for
from ._calls import registered


@contextlib.contextmanager
def following(module: ModuleType) -> Iterator[None]:
    """Programs that have been started end on the old build, and all later ones run the new one."""
    if not (old_names := operators_for(module)):
        yield
        return
    was_registered = registered.issuperset(old_names)
    _finish_started_programs()
    try:
        yield
    finally:
        if was_registered:
            registered.update(operators_for(module))
        _core.jax.forget_operators()
        jax.clear_caches()  # they hold the old shapes, defaults and formulas


def _finish_started_programs() -> None:
    jax.effects_barrier()
    for array in (array for platform in backends() for array in jax.live_arrays(platform)):
        with contextlib.suppress(Exception):  # a failed program's error is for whoever reads its result
            array.block_until_ready()
