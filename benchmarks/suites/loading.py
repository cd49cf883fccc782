"""From the text of one kernel to its module, with each framework's load_inline.

Each load runs in a new process that has already imported the framework. The first has an empty cache, and no ccache.
"""

from __future__ import annotations

import importlib
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from report.results import Figures, Result
from suites.harness import BENCHMARKS, Settings, in_new_process

OPS = """
- func: add(Tensor a, Tensor b) -> Tensor
  tensors:
    a: &vector {dtype: float32, shape: [N], contiguous: true}
    b: *vector
    return: *vector
  dispatch: {CPU: add_cpu}
"""
KERNEL = """
#include "arithmetic.h"
opmux::Tensor inline_add::kernels::add_cpu(const opmux::Tensor& a, const opmux::Tensor& b) {
  opmux::Tensor sum = add_results(a, b);
  add_floats(sum.mutable_data<float>(), a.data<float>(), b.data<float>(), a.numel());
  return sum;
}
"""
INCLUDES = [str(BENCHMARKS / "native"), str(BENCHMARKS / "peers")]


def _peer_source(framework: str) -> str:
    return f'#include "{framework}_arrays.h"\n#include "add.h"\n'


def _opmux(edit: str) -> Callable[[], Any]:
    load = importlib.import_module("opmux").load_inline
    return partial(load, "inline_add", OPS, KERNEL + edit, flags=[f"-I{folder}" for folder in INCLUDES])


def _tvm_ffi(edit: str) -> Callable[[], Any]:
    load = importlib.import_module("tvm_ffi.cpp").load_inline
    source = _peer_source("tvm_ffi") + edit
    return partial(load, "inline_add", cpp_sources=source, functions="add", extra_include_paths=INCLUDES)


def _torch(edit: str) -> Callable[[], Any]:
    load = importlib.import_module("torch.utils.cpp_extension").load_inline
    source = _peer_source("torch") + edit
    return partial(load, "inline_add", source, functions=["add"], extra_include_paths=INCLUDES)


FRAMEWORKS = {"opmux": _opmux, "tvm-ffi": _tvm_ffi, "torch": _torch}
# In this order, with one cache. Each has the text that it appends to the kernel.
LOADS = {"A first `load_inline`": "", "After an edit to the kernel": "int edited = 1;"}


class Times(NamedTuple):
    wall: float
    cpu: float


def _time_load(framework: str, edit: str, cache: str) -> Times:
    os.environ.update(dict.fromkeys(("OPMUX_BUILD_CACHE", "TVM_FFI_CACHE_DIR", "TORCH_EXTENSIONS_DIR"), cache))
    os.environ["CCACHE_DISABLE"] = "1"
    os.environ.pop("CMAKE_CXX_COMPILER_LAUNCHER", None)
    load = FRAMEWORKS[framework](edit)
    start = Times(time.perf_counter(), sum(os.times()[:4]))
    module = load()
    times = Times(time.perf_counter() - start.wall, sum(os.times()[:4]) - start.cpu)
    a = np.arange(3, dtype=np.float32)
    given = sys.modules["torch"].from_numpy(a) if framework == "torch" else a
    if np.from_dlpack(module.add(given, given)).tolist() != [0, 2, 4]:
        sys.exit(f"{framework} gives a wrong result")
    return times


def measure(settings: Settings) -> Result:
    figures: Figures = {}
    for turn in range(settings.slow_rounds):
        for framework in FRAMEWORKS:
            # torch takes so long that noise matters less.
            if framework not in ("opmux", *settings.peers) or (framework == "torch" and turn > 0):
                continue
            with tempfile.TemporaryDirectory() as cache:
                for work, edit in LOADS.items():
                    times = in_new_process(_time_load, framework, edit, cache)
                    for title, seconds in ((work, times.wall), (f"{work}, CPU time", times.cpu)):
                        best = figures.setdefault(title, {})
                        best[framework] = min(best.get(framework, seconds), seconds)
    return Result(figures)
