"""Patterns for a device's architecture, as in a heuristic row's `arch` and in `dispatch`.

A pattern is a name such as `sm_90`, or one or two bounds such as `>=sm_80 <sm_90`. The runtime matches them.
"""

from __future__ import annotations

import re

CPU_LEVELS = ("baseline", "avx2", "avx512", "neon")
_GPU_NAMES = {"cuda": "sm_[0-9]+[af]?", "rocm": "gfx[0-9a-f]+"}
_PATTERNS = {vendor: re.compile(rf"{name}|[<>]=?{name}(?: [<>]=?{name})?") for vendor, name in _GPU_NAMES.items()}


def vendor_of(pattern: str) -> str | None:
    """The GPU vendor whose devices a pattern describes, if it is a valid pattern for either."""
    return next((vendor for vendor, valid in _PATTERNS.items() if valid.fullmatch(pattern)), None)
