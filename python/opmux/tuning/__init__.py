"""The autotuner, which C++ shares. It times the configs that a heuristic proposes, and keeps the fastest.

The tuner and its cache are in libopmux, and csrc/python/tuning.cpp binds them. This package sets the tuner's mode for a
block, and presents its results.
"""

from ._autotuner import autotune, cache_path, merge_caches

__all__ = ["autotune", "cache_path", "merge_caches"]
