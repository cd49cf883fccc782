"""The functions of opmux.tuning, and their results."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from .. import _core

_Path = str | os.PathLike[str]
# In the order of opmux::TuningMode.
_MODES = ("off", "cached", "on", "retune")


class Trial(NamedTuple):
    config: dict[str, Any]
    seconds: float | None
    """The time of the template's fastest run, or None for a config that was dropped."""
    problem: str
    """Why the config was dropped."""


class Result(NamedTuple):
    template_name: str
    device_type: str
    op_name: str
    arch: str
    tensors: list[str]
    """The tensors of the kernel inputs, each with its shape and strides: "float32 [8, 4] [4, 1]"."""
    scalars: dict[str, Any]
    trials: list[Trial]
    """In the heuristic's order, so the first is the default."""
    best: int
    """The index of the winner."""
    from_cache: bool

    @property
    def gain(self) -> float | None:
        """How many times as fast as the default the winner is. None if the default was dropped."""
        default, best = self.trials[0].seconds, self.trials[self.best].seconds
        return default / best if default and best else None


class Autotuner:
    """The object that `with autotune()` yields."""

    def __init__(self, native: _core._Autotuner) -> None:
        self._native = native

    def results(self) -> list[Result]:
        """The results that the block has measured or read from the cache, each once, in order of first use."""
        found = [Result(**fields) for fields in self._native.results()]
        return [result._replace(trials=list(map(Trial._make, result.trials))) for result in found]


@contextlib.contextmanager
def autotune(
    mode: Literal["off", "cached", "on", "retune"] = "on",
    *,
    cache: _Path | None = None,
    seconds_per_config: float = 0.05,
    tolerance: float | None = None,
) -> Iterator[Autotuner]:
    """Sets the mode for a `with` block, on all threads and in both languages.

    "on" times the calls that have no stored result, and "retune" each call once. "cached" only uses stored results,
    and "off" not even those. `tolerance` is by how much, relatively, a floating-point result may differ from the first
    config's; by default, its dtype decides.
    """
    calls_before = _core.tuning.count_template_calls()
    with session(mode, cache, seconds_per_config, tolerance) as tuner:
        yield tuner
    if mode in ("on", "retune") and _core.tuning.count_template_calls() == calls_before:
        _warn_of_idle_block()


@contextlib.contextmanager
def session(mode: str, cache: _Path | None, seconds_per_config: float, tolerance: float | None) -> Iterator[Autotuner]:
    if mode not in _MODES:
        raise ValueError(f"mode is {mode!r}, but must be one of {', '.join(map(repr, _MODES))}")
    for name, amount in (("seconds_per_config", seconds_per_config), ("tolerance", tolerance or 0)):
        if not isinstance(amount, (int, float)):
            raise TypeError(f"{name} must be a number, not {type(amount).__name__}")
    running = _core.tuning.start(_MODES.index(mode), _encode(cache or ""), seconds_per_config, tolerance)
    try:
        yield Autotuner(running)
    finally:
        running.stop()


@functools.cache  # so it warns once
def _warn_of_idle_block() -> None:
    logging.getLogger("opmux.tuning").warning(
        "nothing was tuned, since no kernel template ran; call a Python kernel through opmux.tuning.run_template"
    )


def cache_path() -> str:
    """OPMUX_TUNING_CACHE, else a file in the user's cache folder. Empty if the user has none."""
    return os.fsdecode(_core.tuning.cache_path())


def merge_caches(sources: Iterable[_Path], target: _Path | None = None) -> int:
    """Adds the results in some cache files to another, by default the user's. Returns the number of results in it.

    Of two results for one key, the newer stays. If any file is damaged or of a newer format, nothing changes.
    """
    if isinstance(sources, (str, os.PathLike)):
        raise TypeError("sources must be a list of paths, not one path")
    return _core.tuning.merge([_encode(source) for source in sources], _encode(target or cache_path()))


def _encode(path: _Path) -> bytes:
    if b"\0" in (encoded := os.fsencode(path)):
        raise ValueError(f"the path {path!r} has a null character")
    return encoded
