"""The heuristics' part of `opmux inspect`."""

from __future__ import annotations

import argparse
import contextlib
import re
from typing import TYPE_CHECKING, Any

from . import _core

if TYPE_CHECKING:
    from ._heuristic_queries import Explanation, RegisteredHeuristic

_TENSOR = re.compile(r"(\w+)\[\s*((?:\d+\s*(?:,\s*|(?=\])))*)\]", re.ASCII)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("explaining a heuristic's choice").add_argument
    add("--explain", nargs=3, metavar=("TEMPLATE", "DEVICE", "OP"), help="show how this lookup goes")
    add("--tensor", action="append", default=[], type=_tensor, help="an input, such as 'float16[16,4096]'")
    add("--scalar", action="append", default=[], type=_scalar, help="an input, such as M=16")
    add("--arch", help="such as sm_90 or avx2; default: the device's own")


def _tensor(text: str) -> tuple[str, list[int]]:
    found = _TENSOR.fullmatch(text.strip())
    if not found or not _core.heuristics.dtype_name(found[1]):
        raise argparse.ArgumentTypeError(f"`{text}` is not a dtype and a shape, such as float16[16,4096]")
    return found[1], [int(size) for size in re.findall(r"\d+", found[2])]


def _scalar(text: str) -> tuple[str, float]:
    name, _, value = (part.strip() for part in text.partition("="))
    if name and value.lower() in ("true", "false"):
        return name, value.lower() == "true"
    for number in (int, float) if name else ():
        with contextlib.suppress(ValueError):
            return name, number(value)
    raise argparse.ArgumentTypeError(f"`{text}` is not a name and a number, such as M=16")


def explain(options: argparse.Namespace) -> Explanation:
    from . import heuristics

    template, device, op = options.explain
    tensors = [_stand_in(dtype, shape, device) for dtype, shape in options.tensor]
    # With no tensor the inputs count as the CPU's, whose arch says nothing about another device.
    arch = options.arch or heuristics.KernelInputs([_stand_in("uint8", [0], device)]).arch() or "unknown"
    return heuristics.explain(template, device, op, heuristics.KernelInputs(tensors, dict(options.scalar), arch=arch))


def _stand_in(dtype: str, shape: list[int], device: str) -> _core.Tensor:
    """A shape without data does for a device that this machine lacks, or that has no room."""
    try:
        return _core.empty(shape, dtype, device)
    except (_core.Error, TypeError, MemoryError):
        return _core.empty(shape, dtype, "meta")


def explanation_json(explanation: Explanation) -> dict[str, Any]:
    return {
        "keys_tried": explanation.keys_tried,
        "winner": explanation.winner and _record_json(explanation.winner),
        "rows": [row._asdict() for row in explanation.rows],
        "configs": explanation.configs,
        "problem": explanation.problem,
    }


def listing_json() -> list[dict[str, Any]]:
    from . import heuristics

    return [_record_json(record) for record in heuristics.list_template_heuristics()]


def _record_json(record: RegisteredHeuristic) -> dict[str, Any]:
    template, device, op = record.key
    return {
        "template": template,
        "device": device,
        "op": op,
        "class": record.heuristic.__name__,
        "origin": record.origin,
    }
