"""Queries, and kernels written in Python."""

from __future__ import annotations

import sys

from . import _core

TYPE_CHECKING = False  # importing typing would take longer than importing opmux
if TYPE_CHECKING:
    from collections.abc import Callable


def list_operators(namespace: str | None = None) -> list[str]:
    """The full names, such as `demo::add.out`, of all loaded operators or of one namespace's."""
    return [name for name in _core.operator_names("") if namespace in (None, name.partition("::")[0])]


def dispatch_table(op: str | Callable[..., object]) -> list[dict[str, str]]:
    """What a call of one overload runs on each backend: rows of backend, reason, key, kernel and origin."""
    return _core.dispatch_table(op)


def register_kernel(op: str | Callable[..., object], key: str, kernel: Callable[..., object]) -> _core.Registration:
    """Adds a kernel for one overload and one backend or composite key. A second one for both is an error.

    The kernel stays until `remove()` is called on the result, or its `with` block ends.
    """
    return _core.add_kernel(op, key, kernel, False, callers_line())


def override_kernel(op: str | Callable[..., object], key: str, kernel: Callable[..., object]) -> _core.Registration:
    """Hides whatever serves one overload under a key, in all threads and both languages. Use it in a `with`."""
    return _core.add_kernel(op, key, kernel, True, callers_line())


def callers_line() -> str:
    """Of whoever called the function that calls this one."""
    frame = sys._getframe(2)
    return f"{frame.f_code.co_filename}:{frame.f_lineno}".encode(errors="replace").decode()
