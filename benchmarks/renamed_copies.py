"""A large operator file, made of copies of PyTorch's in which every operator and kernel has a new name."""

from __future__ import annotations

import re
from collections.abc import Iterator

# `__iand__` is an in-place form only under that very name.
_AUGMENTED = re.compile(r"\b__(i?)(and|or|xor|lshift|rshift)__")

_OPERATOR = re.compile(r"^(- func: | +structured_delegate: )(_*)", re.MULTILINE)
_AUTOGEN = re.compile(r"^( +autogen: )(.*)", re.MULTILINE)
_KERNEL = re.compile(r"^( {4}(?:CPU|CUDA|Meta|Composite\w+|\w+, [\w, ]+): )(_*)", re.MULTILINE)


def renamed_copies(text: str, count: int) -> Iterator[str]:
    text = _AUGMENTED.sub(lambda found: f"augmented_{found[2]}{'_' * len(found[1])}", text)
    return (_renamed(text, f"v{index}_") for index in range(count))


def _renamed(text: str, prefix: str) -> str:
    def each_name(found: re.Match[str]) -> str:
        return found[1] + re.sub(r"(^|, *)(_*)", rf"\1\2{prefix}", found[2])

    for pattern in (_OPERATOR, _KERNEL):
        text = pattern.sub(rf"\1\2{prefix}", text)
    return _AUTOGEN.sub(each_name, text)
