"""Numbers, as defaults, sizes, conditions and configs spell them."""

from __future__ import annotations

import math
import re

from ..model.diagnostics import InputError
from .nodes import Scalar

UNSIGNED = re.compile(r"0[xX][0-9a-fA-F]+|(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_LONGEST = 400  # enough for any double; int() takes quadratic time


def parse_number(text: str, scalar: Scalar, position: int = 0) -> int | float | None:
    """None if `text`, which stands at that position of the scalar, is no number."""
    digits = text[1:] if text.startswith(("-", "+")) else text
    if not UNSIGNED.fullmatch(digits):
        return None
    is_hex = digits.startswith(("0x", "0X"))
    if not is_hex and any(mark in digits for mark in ".eE"):
        if math.isfinite(real := float(text)):
            return real
    elif len(text) <= _LONGEST and -(1 << 63) <= (whole := int(text, 16 if is_hex else 10)) < 1 << 63:
        return whole
    raise InputError(scalar.locate(position), f"`{text[:60]}` is outside 64 bits")
