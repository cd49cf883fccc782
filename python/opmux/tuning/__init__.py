"""The autotuner, which C++ shares. It times the configs that a heuristic proposes, and keeps the fastest.

The tuner and its cache are in libopmux, and csrc/python/tuning.cpp binds them. This package sets the tuner's mode for a
block, presents its results, and brings it kernels that are written in Python.
"""

from ._autotuner import autotune, cache_path, merge_caches
from ._kernels import run_template

__all__ = ["autotune", "cache_path", "merge_caches", "run_template"]
