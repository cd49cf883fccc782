"""Makes a library's operators work on JAX's tracers: under jit, vmap, grad, scan, shard_map and export.

Each call becomes one custom call, which XLA gives to the handler in csrc/jax. _calls chooses the overload, _shapes
gives the results' shapes, _custom_call writes the call and its batching rule, and _gradients attaches its VJP.
"""

from collections.abc import Callable as _Callable
from types import ModuleType as _ModuleType
from typing import Any as _Any

from .. import _core
from . import _calls

__all__ = ["functional", "register"]


def register(module: _ModuleType) -> None:
    """Lets each operator of a generated module take JAX's tracers. Doing it again changes nothing."""
    _calls.register(module)


def functional(op: _core.Function) -> _Callable[..., _Any]:
    """A function that calls `op` on JAX's arrays and changes none of them.

    It returns the operator's results, and then the new value of each other argument that the operator writes.
    """
    return _calls.functional(op)
