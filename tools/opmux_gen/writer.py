"""Puts generated files on disk, so that none is ever half written."""

from __future__ import annotations

import contextlib
import fcntl
import os
import sys
from collections.abc import Iterable, Iterator, Mapping

from .model.diagnostics import InputError

_TEMPORARY = ".opmux-tmp"


def write_changed(folder: str, files: Mapping[str, str]) -> None:
    """Leaves unchanged files alone, so that nothing recompiles for them.

    All files are written under other names before any is renamed, in their order. So a full disk changes nothing, and
    a killed run leaves each file whole. The next run removes its temporary files.
    """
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
            for path in changed:
                os.replace(_temporary(path), path)
    except OSError as error:
        raise InputError(None, f"cannot write {path}: {error.strerror}") from None


def remove_generated(folder: str, names: Iterable[str], notice: str) -> None:
    """Spares a file that lies outside the folder, or that has lost the notice, and so is somebody's own."""
    for name in names:
        path = os.path.join(folder, name)
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if not os.path.isabs(name) and os.pardir not in name.split("/") and notice.encode() in file.read(4096):
                os.remove(path)


@contextlib.contextmanager
def _exclusive(top: str, folders: set[str]) -> Iterator[None]:
    """Makes the folders. Runs take turns, so whatever temporary file is there at the end is nobody's."""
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
