"""`opmux inspect MODULE`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterable

from . import _core, _inspect_heuristics, _ops
from ._commands import format_table, import_library, report_error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("module", metavar="MODULE", help="a generated module, or a package that imports some")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    _inspect_heuristics.add_arguments(parser)
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    try:
        print(_explain(options) if options.explain else _list(options))
    except (_core.Error, TypeError, ValueError) as error:
        report_error(error)
        return 1
    return 0


def _explain(options: argparse.Namespace) -> str:
    import_library(options.module)
    explanation = _inspect_heuristics.explain(options)
    return json.dumps(_inspect_heuristics.explanation_json(explanation), indent=2) if options.json else str(explanation)


def _list(options: argparse.Namespace) -> str:
    if options.tensor or options.scalar or options.arch:
        raise ValueError("--tensor, --scalar and --arch describe the inputs of --explain, which is missing")
    names = _import_operators(options.module)
    heuristics = _inspect_heuristics.listing_json()
    if not names and not heuristics:
        raise ValueError(f"importing `{options.module}` defines no operator")
    if options.json:
        operators = [{"name": n, "schema": _core.schema(n), "backends": _core.dispatch_table(n)} for n in names]
        return json.dumps({"operators": operators, "heuristics": heuristics}, indent=2)
    tables = [_operator_table(names)] if names else []
    if heuristics:
        rows = [[field or "*" for field in heuristic.values()] for heuristic in heuristics]
        tables.append(format_table([[name.upper() for name in heuristics[0]], *rows]))
    return "\n\n".join(tables)


def _import_operators(module: str) -> list[str]:
    """Those that the import defines, and those that the module exposes."""
    known_before = set(_core.operator_names(""))
    exposed = set(_ops.exposed_by(import_library(module)))
    return [name for name in _core.operator_names("") if name not in known_before or name.partition(".")[0] in exposed]


def _operator_table(names: Iterable[str]) -> str:
    rows = [("OPERATOR", "BACKEND", "WHY", "KERNEL", "ORIGIN")]
    for name in names:
        for index, row in enumerate(_core.dispatch_table(name)):
            why = row["key"] if row["reason"] == "composite" else row["reason"]
            rows.append((name if index == 0 else "", row["backend"], why, row["kernel"], row["origin"]))
    return format_table(rows)
