"""The dispatcher from Python: listing operators, registering kernels, and recording calls for a selective build."""

from __future__ import annotations

import os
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
    """The file and line of the caller's caller, to record as the origin of a registration."""
    frame = sys._getframe(2)
    return f"{frame.f_code.co_filename}:{frame.f_lineno}".encode(errors="replace").decode()


class Recording:
    """The result of `opmux.record()`."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self._path = None if path is None else os.path.abspath(path)
        self._recorder = _core.Recorder()

    def operators(self) -> list[str]:
        """The names called so far, sorted."""
        return self._recorder.operators()

    def write(self, path: str | os.PathLike[str]) -> None:
        """Replaces the file, in one step, by a selection of those operators."""
        self._recorder.write(os.fsencode(path))

    def __enter__(self) -> Recording:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: object) -> None:
        self._recorder.stop()
        # A run that failed saw only some of the calls, and must not replace a complete selection.
        succeeded = error is None or (isinstance(error, SystemExit) and not error.code)
        if self._path is not None and succeeded:
            self.write(self._path)


def record(path: str | os.PathLike[str] | None = None) -> Recording:
    """`with opmux.record("select.yaml"):` writes a selection file of the operators that the block calls."""
    return Recording(path)
