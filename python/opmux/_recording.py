"""Notes which operators a program calls, for a selective build."""

from __future__ import annotations

import os

from . import _core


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
