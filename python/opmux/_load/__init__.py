"""opmux.load and opmux.load_inline, which build a library at run time and return its module.

A call becomes a Request (request.py). The cache (cache.py) has a binary for it, or has CMake and ninja make one
(build.py). That binary then takes the place of the library's earlier build in this process (libraries.py).
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from types import ModuleType

from . import cache, libraries
from .request import Request

_Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_Texts = str | Iterable[str]


def load(
    name: str,
    ops: _Paths,
    sources: _Paths,
    gpu_sources: _Paths = (),
    heuristics: _Paths = (),
    flags: _Texts = (),
    gpu: str | None = None,
    verbose: bool = False,
) -> ModuleType:
    """Builds the library `name` from operator files and kernels, unless it is cached, and returns its module.

    After an edit, loading it again replaces its operators in this process. A mistake in any file raises opmux.Error
    with the generator's or the compiler's message, and changes nothing.
    """
    files = {"ops": ops, "sources": sources, "gpu_sources": gpu_sources, "heuristics": heuristics}
    return _load(Request.of_files(name, files, flags, gpu), verbose)


def load_inline(
    name: str,
    ops: _Texts,
    sources: _Texts,
    gpu_sources: _Texts = (),
    heuristics: _Texts = (),
    flags: _Texts = (),
    gpu: str | None = None,
    verbose: bool = False,
) -> ModuleType:
    """Like load(), with the text of each file in place of its path. A source need not include <name/kernels.h>."""
    texts = {"ops": ops, "sources": sources, "gpu_sources": gpu_sources, "heuristics": heuristics}
    return _load(Request.of_texts(name, texts, flags, gpu), verbose)


def _load(request: Request, verbose: bool) -> ModuleType:
    libraries.check_replaceable(request.name)  # before a build that would be in vain
    return libraries.activate(request.name, cache.find_or_build(request, verbose))
