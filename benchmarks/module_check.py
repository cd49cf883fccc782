"""Whether a compiled module does the work: it gives the right sums, and refuses the tensors that opmux refuses."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from module_operators import Operator


def check_module(framework: str, file: Path, operators: Sequence[Operator]) -> None:
    module, convert = _load(framework, file)
    for op in operators:
        function = getattr(module, op.name)
        x = np.ones((4,) * op.rank, np.float32)
        expected = x * (len(op.inputs) + len(op.optional_inputs)) + op.offset
        if not np.array_equal(_call(op, function, convert, x, x), expected):
            raise SystemExit(f"{framework} gives a wrong result for {op.schema}")
        misfits = {"dtype": x.astype(np.float64), "rank": x[None], "strides": np.repeat(x, 2, axis=-1)[..., ::2]}
        if op.has_out or len(op.inputs) > 1:
            misfits["shape"] = x[1:]
        for fault, misfit in misfits.items():
            try:
                _call(op, function, convert, misfit, x)
            except (RuntimeError, TypeError, ValueError):
                continue
            raise SystemExit(f"{framework} accepts the wrong {fault} for {op.schema}")


def _load(framework: str, file: Path) -> tuple[Any, Any]:
    """The module, and what makes its tensors from arrays."""
    if framework == "torch":
        import torch

        torch.ops.load_library(file)
        return torch.ops.torch_module, torch.from_numpy
    if framework == "tvm-ffi":
        import tvm_ffi

        return tvm_ffi.load_module(file), np.asarray
    sys.path.insert(0, str(file.parent))
    return importlib.import_module(f"{framework}_module"), np.asarray


def _call(op: Operator, function: Any, convert: Any, first: Any, other: Any) -> Any:
    out = np.zeros_like(other)
    tensors = [out] * op.has_out + [first] + [other] * (len(op.inputs) + len(op.optional_inputs) - 1)
    result = function(*map(convert, tensors), *(option.example for option in op.options))
    return out if op.has_out else np.from_dlpack(result)
