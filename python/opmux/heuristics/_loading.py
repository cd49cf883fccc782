"""Adds a heuristics file at run time. The generator reads and encodes it, just as it does for a build."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from .. import _core, version

if TYPE_CHECKING:
    from opmux_gen.frontend.heuristics.loading import KnownTemplate


def load(path: str | os.PathLike[str]) -> None:
    """Adds the rows of a heuristics file, before those that their keys have already.

    After any mistake it raises opmux.Error, with each one's place, and adds nothing.
    """
    from importlib.util import find_spec

    if not find_spec("opmux_gen"):
        raise _core.Error(
            "load() needs opmux's generator, which a CMake or Bazel build does not copy; "
            "install opmux with pip, or put its folder `tools` on PYTHONPATH and install PyYAML"
        )
    # Importing the generator takes longer than importing opmux.
    from opmux_gen.emit.rows import encode_rows
    from opmux_gen.frontend.heuristics.loading import read_for_loading
    from opmux_gen.frontend.limits import MAX_MESSAGES
    from opmux_gen.model.diagnostics import Diagnostics

    name, diagnostics = os.fsdecode(path), Diagnostics()
    gpu = "cuda" if version.cuda else "rocm" if version.hip else "none"
    with diagnostics.up_to(MAX_MESSAGES):
        templates = read_for_loading(name, _known_template, gpu, _core.heuristics.device_type_names(), diagnostics)
    if diagnostics.has_errors:
        raise _core.Error(diagnostics.report().rstrip())
    _core.heuristics.load_rows("".join(encode_rows(templates)), name.encode(errors="replace").decode())


def _known_template(name: str) -> KnownTemplate | None:
    from opmux_gen.frontend.heuristics.loading import CompiledKernel, KnownTemplate
    from opmux_gen.model.heuristics import METRICS

    if not (facts := _core.heuristics.describe_template(name)):
        return None
    params, nearest, gpu, kernels = facts
    return KnownTemplate(
        tuple(params),
        {scalar: METRICS[metric] for scalar, metric in nearest},
        gpu,
        [CompiledKernel(kernel, device, {tuple(c.values()) for c in configs}) for kernel, device, configs in kernels],
    )
