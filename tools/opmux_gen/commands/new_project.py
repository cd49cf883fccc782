"""`opmux new`. The files are those of project/, with `.in` taken off their names and the @NAMES@ in them filled in."""

from __future__ import annotations

import importlib.metadata
import keyword
import os
import re
import shlex
import sys
from pathlib import Path

from ..json_schema.documents import json_schema
from ..lower.c_library import MATH
from ..lower.clashes import is_valid_namespace
from ..model.diagnostics import InputError
from ..writer import write_changed

_TEMPLATE = Path(__file__).parent / "project"
# Modules that the project imports, or that its own would hide or be hidden by.
_TAKEN = {*sys.stdlib_module_names, "numpy", "opmux_gen", "pytest", "stdops", "test", "tests", "torch", "yaml"}


def new_project(folder: str) -> None:
    name = os.path.basename(os.path.abspath(folder))
    _check_name(name)
    _check_unused(folder)
    files = {f"schemas/{kind}.json": json_schema(kind) for kind in ("operators", "heuristics")}
    for path in _TEMPLATE.rglob("*.in"):
        relative = str(path.relative_to(_TEMPLATE).with_suffix("")).replace("gitignore", ".gitignore")
        files[relative] = path.read_text(encoding="utf-8").replace("@NAME@", name).replace("@OPMUX@", _requirement())
    write_changed(folder, files)
    steps = files["README.md"].split("```")[1].splitlines()[1:]
    print(f"Wrote the library {name}. To install and test it:\n", f"cd {shlex.quote(folder)}", *steps, sep="\n  ")


def _requirement() -> str:
    """Only releases with this one's major and minor version have its ABI."""
    try:
        return f"opmux~={importlib.metadata.version('opmux')}"
    except importlib.metadata.PackageNotFoundError:  # run from a source tree
        return "opmux"


def _check_name(name: str) -> None:
    """It names a C++ namespace, a Python module and a distribution."""
    if not re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", name, re.ASCII):
        mended = re.sub(r"\W+", "_", name, flags=re.ASCII).lstrip("_0123456789").rstrip("_")
        example = f", such as `{mended}`" if mended else ""
        raise InputError(None, f"`{name}` cannot name a library; use an identifier with no `_` at either end{example}")
    if not is_valid_namespace(name) or name in MATH or keyword.iskeyword(name) or name in _TAKEN:
        raise InputError(None, f"`{name}` cannot name a library, since C++ or Python uses that name")


def _check_unused(folder: str) -> None:
    try:
        is_used = os.path.lexists(folder) and any(entry != ".git" for entry in os.listdir(folder))
    except OSError as error:
        raise InputError(None, f"cannot write into {folder}: {error.strerror}") from None
    if is_used:
        raise InputError(None, f"{folder} exists and is not empty; choose another name")
