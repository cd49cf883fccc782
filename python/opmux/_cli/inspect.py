"""`opmux inspect`: lists a module's kernels, heuristics and declarations, or explains one heuristic lookup."""

from __future__ import annotations

import argparse
import contextlib
import json
import re
import textwrap
from collections.abc import Iterable
from typing import Any

from .. import _core, _ops, heuristics
from ..heuristics._registry import Explanation, RegisteredHeuristic
from .common import format_table, import_library, report_error

_TENSOR = re.compile(r"(\w+)\[\s*((?:\d+\s*(?:,\s*|(?=\])))*)\]", re.ASCII)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("module", metavar="MODULE", help="a generated module, or a package that imports some")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add = parser.add_argument_group("explaining a heuristic's choice").add_argument
    add("--explain", nargs=3, metavar=("TEMPLATE", "DEVICE", "OP"), help="show how this lookup goes")
    add("--tensor", action="append", default=[], type=_tensor, help="an input, such as 'float16[16,4096]'")
    add("--scalar", action="append", default=[], type=_scalar, help="an input, such as M=16")
    add("--arch", help="such as sm_90 or avx2; default: the device's own")
    add("--model", help="such as 'NVIDIA H200'; default: the device's own")
    parser.set_defaults(run=_run)


def _tensor(text: str) -> tuple[str, list[int]]:
    found = _TENSOR.fullmatch(text.strip())
    if not found or not _core.heuristics.dtype_name(found[1]):
        raise argparse.ArgumentTypeError(f"`{text}` is not a dtype and a shape, such as float16[16,4096]")
    return found[1], [int(size) for size in re.findall(r"\d+", found[2])]


def _scalar(text: str) -> tuple[str, float | str]:
    name, has_value, value = (part.strip() for part in text.partition("="))
    if name and value.lower() in ("true", "false"):
        return name, value.lower() == "true"
    for number in (int, float) if name else ():
        with contextlib.suppress(ValueError):
            return name, number(value)
    if name and has_value:
        return name, value
    raise argparse.ArgumentTypeError(f"`{text}` is not a name and a number or a text, such as M=16")


def _run(options: argparse.Namespace) -> int:
    try:
        print(_explain(options) if options.explain else _list(options))
    except (_core.Error, TypeError, ValueError) as error:
        report_error(error)
        return 1
    return 0


def _list(options: argparse.Namespace) -> str:
    if options.tensor or options.scalar or options.arch or options.model:
        raise ValueError("--tensor, --scalar, --arch and --model describe the inputs of --explain, which is missing")
    names = _import_operators(options.module)
    records = list(map(_record_json, heuristics.list_template_heuristics()))
    if not names and not records:
        raise ValueError(f"importing `{options.module}` defines no operator")
    if options.json:
        return json.dumps({"operators": list(map(_operator_json, names)), "heuristics": records}, indent=2)
    tables = [_operator_table(names)] if names else []
    if records:
        rows = [[field or "*" for field in record.values()] for record in records]
        tables.append(format_table([[name.upper() for name in records[0]], *rows]))
    declared = ((name, _core.declaration(name)) for name in names)
    return "\n\n".join([*tables, *(f"{name}\n{textwrap.indent(text, '  ')}" for name, text in declared if text)])


def _operator_json(name: str) -> dict[str, Any]:
    described = {"name": name, "schema": _core.schema(name), "backends": _core.dispatch_table(name)}
    return described | {"declaration": text.splitlines()} if (text := _core.declaration(name)) else described


def _import_operators(module: str) -> list[str]:
    """Imports a module, and returns the operators that the import defined or that the module exposes."""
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


def _explain(options: argparse.Namespace) -> str:
    import_library(options.module)
    template, device, op = options.explain
    tensors = [_example_tensor(dtype, shape, device) for dtype, shape in options.tensor]
    # Inputs without tensors would report the CPU's architecture, so an empty tensor on the device is asked instead.
    own = heuristics.KernelInputs([_example_tensor("uint8", [0], device)])
    arch, model = options.arch or own.arch() or "unknown", options.model or own.model() or "unknown"
    inputs = heuristics.KernelInputs(tensors, dict(options.scalar), arch=arch, model=model)
    explanation = heuristics.explain(template, device, op, inputs)
    return json.dumps(_explanation_json(explanation), indent=2) if options.json else str(explanation)


def _example_tensor(dtype: str, shape: list[int], device: str) -> _core.Tensor:
    """Falls back to a meta tensor if this machine lacks the device or the memory."""
    try:
        return _core.empty(shape, dtype, device)
    except (_core.Error, TypeError, MemoryError):
        return _core.empty(shape, dtype, "meta")


def _explanation_json(explanation: Explanation) -> dict[str, Any]:
    return {
        "keys_tried": explanation.keys_tried,
        "winner": explanation.winner and _record_json(explanation.winner),
        "rows": [row._asdict() for row in explanation.rows],
        "configs": explanation.configs,
        "problem": explanation.problem,
    }


def _record_json(record: RegisteredHeuristic) -> dict[str, Any]:
    template, device, op = record.key
    return {
        "template": template,
        "device": device,
        "op": op,
        "class": record.heuristic.__name__,
        "origin": record.origin,
    }
