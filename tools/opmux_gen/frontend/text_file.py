"""Reads a file as text, whatever the locale."""

from __future__ import annotations

import json
import os

from ..model.diagnostics import InputError, Location, Source


def read_source(path: str, max_bytes: int, errors: str = "strict") -> Source:
    """Takes UTF-8, UTF-16 and UTF-32, and any line ends. `errors` is as for `bytes.decode`."""
    start = Location(Source(path, ""))
    try:
        with open(path, "rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(start, f"cannot read the file: {error.strerror}") from None
    if len(data) > max_bytes:
        raise InputError(start, f"the file is larger than the limit of {max_bytes >> 20} MiB")
    encoding = json.detect_encoding(data)  # YAML 1.2 has JSON's rule
    try:
        return Source(path, _with_newlines(data.decode(encoding, errors)))
    except UnicodeDecodeError as error:
        source = Source(path, _with_newlines(data.decode(encoding, "replace")))
        at = source.locate(source.text.index("\ufffd"))
        raise InputError(at, f"the file is not valid {error.encoding.upper()}; save it as UTF-8") from None


def file_name(path: str) -> str:
    """For generated code, which must not depend on the folder or on the locale."""
    return os.fsencode(os.path.basename(path)).decode(errors="replace")


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
