"""The autotuner, which C++ shares. It times the configs that a heuristic proposes, and keeps the fastest."""

from ._autotuner import autotune, cache_path, merge_caches

__all__ = ["autotune", "cache_path", "merge_caches"]
