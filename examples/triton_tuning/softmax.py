"""Tunes a Triton kernel from a heuristics file. Nothing is built.

python softmax.py                      # on a GPU, with an opmux that was installed for it
TRITON_INTERPRET=1 python softmax.py   # on the CPU, in Triton's interpreter
"""

import os
from pathlib import Path

import torch
import triton
import triton.language as tl

from opmux import heuristics, tuning

heuristics.load(Path(__file__).with_name("heuristics.yaml"))


@triton.jit
def softmax_kernel(out: tl.tensor, x: tl.tensor, columns: tl.tensor, BLOCK: tl.constexpr) -> None:
    """One program for each row. It keeps a running maximum and sum, so that a row may be longer than a block."""
    row = tl.program_id(0).to(tl.int64) * columns
    top = tl.full((), float("-inf"), tl.float32)
    total = tl.zeros((), tl.float32)
    for start in range(0, columns, BLOCK):
        places = start + tl.arange(0, BLOCK)
        values = tl.load(x + row + places, mask=places < columns, other=float("-inf"))
        new_top = tl.maximum(top, tl.max(values))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(values - new_top))
        top = new_top
    for start in range(0, columns, BLOCK):
        places = start + tl.arange(0, BLOCK)
        values = tl.load(x + row + places, mask=places < columns)
        tl.store(out + row + places, tl.exp(values - top) / total, mask=places < columns)


def softmax(x: torch.Tensor) -> torch.Tensor:
    """Over each row of a matrix of finite float32 numbers."""
    x = x.contiguous()
    out = torch.empty_like(x)
    rows, columns = x.shape
    inputs = heuristics.KernelInputs([x], {"ROWS": rows, "COLUMNS": columns})
    launch = softmax_kernel[(rows,)]
    tuning.run_template("triton_tuning::softmax", "softmax", inputs, launch, out, x, columns, mutates=[out])
    return out


def main() -> None:
    device = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"
    with tuning.autotune() as tuner:
        for rows in (1, 3, 4):  # 3 and 4 share a power of two, and so a result
            x = torch.randn(rows, 3000, device=device)
            torch.testing.assert_close(softmax(x), x.softmax(dim=1))
    for result in tuner.results():
        source = "from the cache" if result.from_cache else "timed"
        print(f"{result.scalars}: {result.trials[result.best].config}, {source}")


if __name__ == "__main__":
    main()
