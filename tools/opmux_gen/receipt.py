"""The receipt that `opmux gen` leaves among its outputs, by which the next run knows that it has nothing to do.

It lists the outputs, keeps the warnings, and has one hash of those, the inputs, the options and the generator's code.
It holds no folder's name, and so is the same bytes anywhere. This module is all that such a run imports: keep it light.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence

NAME = ".opmux-receipt"
_MOST_INPUT_BYTES = 64 << 20  # beyond the reader's limit, so that it can refuse such a file at once


class Receipt:
    def __init__(self, out: str, inputs: Mapping[str, Sequence[str]], settings: Mapping[str, object]) -> None:
        """`inputs` are the paths that each option names, and `settings` are the other options."""
        self._out = out
        self._paths = [path for paths in inputs.values() for path in paths]
        counts = {option: len(paths) for option, paths in inputs.items()}
        self._options = ascii(sorted({**settings, **counts}.items())).encode()
        self._cause = self._hash_of_cause()

    def warnings_if_current(self) -> str | None:
        """None if anything has changed since the receipt was written."""
        if self._cause is None:
            return None
        try:
            digest, _, body = _read(os.path.join(self._out, NAME)).decode().partition("\n")
            names, _, warnings = body.partition("\n\n")
            outputs = (_read(os.path.join(self._out, name)) for name in names.split("\n"))
            is_current = digest == _hash([self._cause, body.encode()], outputs).decode()
        except (OSError, ValueError):
            return None
        return warnings.format(*self._paths) if is_current else None

    def earlier_outputs(self) -> list[str]:
        try:
            return _read(os.path.join(self._out, NAME)).decode().partition("\n\n")[0].split("\n")[1:]
        except (OSError, ValueError):
            return []

    def withdraw(self) -> None:
        """Before writing, so that a run that is killed leaves the next one to clean up."""
        with contextlib.suppress(OSError):
            os.remove(os.path.join(self._out, NAME))

    def file(self, outputs: Mapping[str, str], warnings: str) -> dict[str, str]:
        """By its name. There is none if an input has been edited during the run."""
        if self._cause is None or self._cause != self._hash_of_cause():
            return {}
        body = "\n".join([*outputs, "", self._without_paths(warnings)])
        digest = _hash([self._cause, body.encode()], (text.encode() for text in outputs.values()))
        return {NAME: f"{digest.decode()}\n{body}"}

    def _without_paths(self, warnings: str) -> str:
        """A format string, with a field wherever a location names an input."""
        paths = "|".join(map(re.escape, sorted(self._paths, key=len, reverse=True)))
        pieces = re.split(rf"({paths})(?=:\d+:\d)", warnings)
        pieces[::2] = [text.replace("{", "{{").replace("}", "}}") for text in pieces[::2]]
        pieces[1::2] = [f"{{{self._paths.index(path)}}}" for path in pieces[1::2]]
        return "".join(pieces).encode(errors="backslashreplace").decode()

    def _hash_of_cause(self) -> bytes | None:
        """None unless all of it can be read twice, which a pipe cannot."""
        code = _own_code()
        paths = [*code, *self._paths]
        try:
            if not (code and all(os.path.isfile(p) and os.path.getsize(p) <= _MOST_INPUT_BYTES for p in paths)):
                return None
            return _hash([self._options], [os.fsencode(os.path.basename(path)) for path in paths], map(_read, paths))
        except OSError:
            return None


def _own_code() -> list[str]:
    found = []
    for folder, subfolders, names in os.walk(os.path.dirname(__file__)):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        found += [os.path.join(folder, name) for name in names if name.endswith(".py")]
    return sorted(found)


def _hash(*groups: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for group in groups:
        for data in group:
            digest.update(b"%d:" % len(data))
            digest.update(data)
    return digest.hexdigest().encode()


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()
