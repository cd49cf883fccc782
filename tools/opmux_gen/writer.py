"""Puts generated files on disk, so that none is ever half written and unchanged ones keep their times.

Every changed file is written under a temporary name before any is renamed. So a full disk changes nothing, and a killed
run leaves each file whole; the next run removes the temporary files. Runs into one folder take turns.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import sys
from collections.abc import Callable, Iterator, Mapping

from .model.diagnostics import InputError

_TEMPORARY = ".opmux-tmp"
# A heading, and then a line for each output. Earlier releases put more after an empty line.
_MANIFEST = ".opmux-receipt"


def write_changed(folder: str, files: Mapping[str, str], before_renaming: Callable[[], None] = lambda: None) -> None:
    """Writes those of `files` whose text differs from what is on disk, and renames them in their order."""
    texts = {os.path.join(folder, name): text for name, text in files.items()}
    path = folder
    try:
        with _exclusive(folder, {os.path.dirname(path) for path in texts}):
            changed = []
            for path, text in texts.items():
                if not _holds(path, data := text.encode()):
                    changed.append(path)
                    with open(_temporary(path), "wb") as file:
                        file.write(data)
            before_renaming()
            for path in changed:
                os.replace(_temporary(path), path)
    except OSError as error:
        raise InputError(None, f"cannot write {path}: {error.strerror}") from None


def write_outputs(folder: str, files: Mapping[str, str], notice: str) -> None:
    """As write_changed(), and removes the files that the last run into `folder` wrote and this one does not."""

    def remove_stale() -> None:
        for name in set(_listed_outputs(folder)) - files.keys():
            _remove_generated(folder, name, notice)

    # The manifest is renamed first, so that it lists every output on disk wherever a run is killed.
    manifest = "\n".join(["# The files that opmux wrote here.", *files, ""])
    write_changed(folder, {_MANIFEST: manifest, **files}, remove_stale)


def _listed_outputs(folder: str) -> list[str]:
    try:
        with open(os.path.join(folder, _MANIFEST), encoding="utf-8") as file:
            return file.read().partition("\n\n")[0].splitlines()[1:]
    except (OSError, ValueError):
        return []


def _remove_generated(folder: str, name: str, notice: str) -> None:
    """Spares a file outside the folder, and one without the notice, which a user has taken over."""
    path = os.path.join(folder, name)
    with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
        if not os.path.isabs(name) and os.pardir not in name.split("/") and notice.encode() in file.read(4096):
            os.remove(path)


@contextlib.contextmanager
def _exclusive(top: str, folders: set[str]) -> Iterator[None]:
    """Makes the folders and locks `top`. Under the lock, no other run is using a temporary file."""
    for folder in (top, *folders):
        os.makedirs(folder, exist_ok=True)
    lock = os.open(top, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # some network file systems cannot lock a folder
            _wait_for(lock, top)
        _remove_temporaries(folders)  # first, since they may be what fills the disk
        yield
    finally:
        _remove_temporaries(folders)
        os.close(lock)


def _wait_for(lock: int, folder: str) -> None:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        print(f"opmux: note: waiting for another process, which has locked {folder}", file=sys.stderr, flush=True)
        fcntl.flock(lock, fcntl.LOCK_EX)


def _temporary(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}{_TEMPORARY}")


def _remove_temporaries(folders: set[str]) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            for name in os.listdir(folder):
                if name.startswith(".") and name.endswith(_TEMPORARY):
                    os.remove(os.path.join(folder, name))


def _holds(path: str, data: bytes) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(len(data) + 1) == data
    except OSError:
        return False
