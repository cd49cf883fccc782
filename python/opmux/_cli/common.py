"""Helpers that the subcommands share."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from opmux_gen.emit.heuristics_yaml import spell_value


def import_library(name: str) -> ModuleType:
    sys.path.insert(0, os.getcwd())  # as `python -m` does
    try:
        return importlib.import_module(name)
    except (ImportError, TypeError, ValueError) as error:
        raise ValueError(f"cannot import `{name}`: {error}") from None


def report_error(error: object) -> None:
    print(f"opmux: error: {error}", file=sys.stderr)


def format_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def format_config(config: Mapping[str, Any]) -> str:
    """Spells a config as in a heuristics file."""
    return "{" + ", ".join(f"{name}: {spell_value(value)}" for name, value in config.items()) + "}"
