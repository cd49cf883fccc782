"""The GPU benchmarks, each as a ratio to a peer in the same run. `python3 dev.py gpu` builds and runs them.

Each checks its result before it is timed. The tables are written as Markdown, one by one, so that a failure loses none
that came before it.
"""

from __future__ import annotations

import argparse
import statistics
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import launch
import llm
import stdops
import torch

import opmux.torch
from opmux import tuning

LAUNCH_TARGET = 1.1
BANDWIDTH_TARGET = 0.8
# Fewer than the driver queues, so that the host never waits for the GPU.
LAUNCHES_PER_ROUND = 200


class Settings(NamedTuple):
    peer: Path | None
    is_stand_in: bool

    @property
    def rounds(self) -> int:
        return 1 if self.is_stand_in else 30

    def random(self, *shape: int, dtype: Any) -> Any:
        """The stand-in runs no kernel of torch's, so there the arithmetic is small, and on the CPU."""
        if self.is_stand_in:
            return torch.randn([max(size // 256, 1) for size in shape], dtype=dtype)
        return torch.randn(shape, dtype=dtype, device="cuda")


class Table(NamedTuple):
    title: str
    columns: list[str]
    """The first names the work, and the rest are figures."""
    rows: Callable[[Settings], Iterator[list[str]]]


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} us"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def device_seconds(work: Callable[[], object], settings: Settings) -> float:
    """The median time between two events. Clearing a buffer first empties the L2 cache and hides the launch."""
    buffer = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
    pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(settings.rounds)]
    work()
    for start, stop in pairs:
        buffer.zero_()
        start.record()
        work()
        stop.record()
    torch.cuda.synchronize()
    return max(float(statistics.median(start.elapsed_time(stop) for start, stop in pairs)) / 1e3, 1e-9)


def host_seconds(statements: dict[str, tuple[Callable[[], object], int]], settings: Settings) -> dict[str, float]:
    """The host's least time for one launch. Each statement comes with the number of launches that it makes."""
    best = dict.fromkeys(statements, float("inf"))
    for _ in range(10 * settings.rounds):
        for name, (statement, launches) in statements.items():
            torch.cuda.synchronize()
            seconds = timeit.Timer(statement, timer=time.perf_counter).timeit(LAUNCHES_PER_ROUND // launches)
            best[name] = min(best[name], seconds / LAUNCHES_PER_ROUND)
    return best


def launch_rows(settings: Settings) -> Iterator[list[str]]:
    opmux.torch.register(launch)
    libraries = {"torch.ops": torch.ops.launch, "direct": launch}
    if settings.peer:
        torch.ops.load_library(str(settings.peer))
        libraries["peer"] = torch.ops.torch_launch
    for is_inference in (False, True):
        with torch.inference_mode(is_inference):
            a, b, out = (torch.arange(16.0).cuda() for _ in range(3))
            for name, arguments in (("add_out", (a, b, out)), ("add", (a, b))):
                statements: dict[str, tuple[Callable[[], object], int]] = {}
                for way, library in libraries.items():
                    function = getattr(library, name) if way == "direct" else getattr(library, name).default
                    out.copy_(a)
                    result = function(*arguments)
                    assert settings.is_stand_in or torch.equal(out if result is None else result, a + b)
                    statements[way] = (partial(function, *arguments), 1)
                statements["bare"] = (partial(launch.bare_launches, a, b, out, LAUNCHES_PER_ROUND), LAUNCHES_PER_ROUND)
                seconds = host_seconds(statements, settings)
                row = [f"`{name}`{', in inference mode' if is_inference else ''}"]
                row += [microseconds(seconds[way]) for way in ("bare", "direct", "torch.ops")]
                if settings.peer:
                    ratio = seconds["torch.ops"] / seconds["peer"]
                    yield [*row, microseconds(seconds["peer"]), f"{ratio:.2f}", verdict(ratio <= LAUNCH_TARGET)]
                else:
                    yield [*row, "built only for CUDA", "", ""]


def bandwidth_row(name: str, work: Callable[[], object], moved: int, settings: Settings) -> list[str]:
    """`moved` counts the bytes read and written. The peer is a copy that moves as many."""
    source = torch.randint(256, (moved // 2,), dtype=torch.uint8, device="cpu" if settings.is_stand_in else "cuda")
    ours, copy = (device_seconds(each, settings) for each in (work, partial(torch.empty_like(source).copy_, source)))
    rates = [f"{moved / seconds / 1e9:.0f} GB/s" for seconds in (ours, copy)]
    return [name, *rates, f"{copy / ours:.0%}", verdict(copy / ours >= BANDWIDTH_TARGET)]


def bandwidth_rows(settings: Settings) -> Iterator[list[str]]:
    functional, tokens = torch.nn.functional, 8192
    for width in (4096, 8192):
        x, residual = (settings.random(tokens, width, dtype=torch.bfloat16) for _ in range(2))
        weight = settings.random(width, dtype=torch.bfloat16)
        expected = functional.rms_norm((x + residual).float(), weight.shape, weight.float(), 1e-6).to(x.dtype)
        plain = partial(llm.rms_norm, x, weight)
        torch.testing.assert_close(
            plain(), functional.rms_norm(x.float(), weight.shape, weight.float(), 1e-6).to(x.dtype)
        )
        yield bandwidth_row(f"`rms_norm`, {tokens} x {width}", plain, 2 * x.nbytes, settings)
        norm = partial(llm.fused_add_rms_norm, x, residual, weight)
        norm()
        torch.testing.assert_close(x, expected)
        yield bandwidth_row(f"`fused_add_rms_norm`, {tokens} x {width}", norm, 4 * x.nbytes, settings)
    for width in (4096, 14336):
        x, out = (settings.random(tokens, columns, dtype=torch.bfloat16) for columns in (2 * width, width))
        activation = partial(llm.silu_and_mul, out, x)
        activation()
        gate, up = x.float().chunk(2, -1)
        torch.testing.assert_close(out, (functional.silu(gate) * up).to(x.dtype))
        yield bandwidth_row(f"`silu_and_mul`, {tokens} x {width}", activation, 3 * out.nbytes, settings)


def matrix_rows(settings: Settings) -> Iterator[list[str]]:
    torch.set_float32_matmul_precision("highest")  # no TF32, as in stdops
    for dtype in (torch.float32, torch.bfloat16):
        for rows, depth, columns in ((16, 4096, 4096), (1024, 1024, 1024), (4096, 4096, 4096)):
            a, b = settings.random(rows, depth, dtype=dtype), settings.random(depth, columns, dtype=dtype)
            out = stdops.mm(a, b)
            exact = a.double() @ b.double()
            assert (out - exact).norm() / exact.norm() < (1e-5 if dtype == torch.float32 else 1e-2)
            ours, peer = (device_seconds(partial(mm, a, b, out=out), settings) for mm in (stdops.mm, torch.mm))
            # With a cache of its own, the result serves no later shape.
            with TemporaryDirectory() as folder, tuning.autotune(cache=Path(folder, "cache.txt")) as tuner:
                stdops.mm(a, b, out=out)
            default = tuner.results()[-1].trials[0].seconds or float("nan")
            name = f"{str(dtype).removeprefix('torch.')}, {rows} x {depth} x {columns}"
            yield [name, microseconds(ours), microseconds(peer), f"{ours / peer:.2f}", f"{default / ours:.2f}"]


TABLES = [
    Table(
        "The host's time for a launch from Python",
        ["", "Bare, from C++", "Direct", "`torch.ops`", "`TORCH_LIBRARY`", "Ratio", f"Target: {LAUNCH_TARGET}"],
        launch_rows,
    ),
    Table(
        "Bandwidth, in bfloat16",
        ["", "Kernel", "Device copy", "Share", f"Target: {BANDWIDTH_TARGET:.0%}"],
        bandwidth_rows,
    ),
    Table(
        "Matrix products, untuned",
        ["", "`stdops.mm`", "cuBLAS or rocBLAS", "Ratio", "The tuner's time over the events'"],
        matrix_rows,
    ),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--peer", type=Path, help="the library that was built from torch_launch.cpp")
    parser.add_argument("--stand-in", action="store_true", help="only rehearse, and show no figure")
    options = parser.parse_args()
    settings = Settings(options.peer, options.stand_in)
    with options.output.open("w", buffering=1) as output:
        for table in TABLES:
            output.write(f"\n### {table.title}\n\n| {' | '.join(table.columns)} |\n|{' --- |' * len(table.columns)}\n")
            for name, *figures in table.rows(settings):
                shown = ["-"] * len(figures) if settings.is_stand_in else figures
                output.write(f"| {' | '.join([name, *shown])} |\n")


if __name__ == "__main__":
    main()
