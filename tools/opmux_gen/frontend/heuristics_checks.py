"""Checks a template's rows against one another, and against its kernels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from ..model.diagnostics import Diagnostics
from ..model.heuristics import Config, Row, TemplateKernel


def check_repeats(rows: list[Row], diagnostics: Diagnostics) -> None:
    """Among the rows that one build would hold, whichever vendor it is for."""
    for vendor in ("cuda", "rocm"):
        by_content: dict[object, Row] = {}
        by_key: dict[tuple[str, str], Row] = {}
        for row in (row for row in rows if row.gpu in ("", vendor)):
            twin = by_content.setdefault(_content(row), row)
            first = by_key.setdefault((row.device, row.op), row)
            if twin is not row:
                diagnostics.error(row.location, f"the row is repeated; it first stands at {twin.location}")
            elif first is not row and (row.cpp_class or first.cpp_class):
                message = f"a row with `class` must be the only one for its device and op; see {first.location}"
                diagnostics.error(row.location, message)


def _content(row: Row) -> object:
    """Without what makes no difference: the place, the order of lists and the spelling of the condition."""
    conditions = frozenset(row.archs), frozenset(row.dtypes), row.when and row.when.expression
    proposal = frozenset(row.configs), row.cpp_class and row.cpp_class.name
    return row.device, row.op, row.gpu, row.is_tuned, conditions, proposal


def check_kernels_have_configs(kernels: Sequence[TemplateKernel], rows: list[Row], diagnostics: Diagnostics) -> None:
    for function, device, _ in kernels:
        if not any(row.configs and row.device in ("", device) for row in rows):
            message = f"no row has `configs` for the device `{device}`, so `{function.name}` would have no instance"
            diagnostics.error(function.location, message)


def check_tuned_rows(name: str, kernels: Sequence[TemplateKernel], rows: list[Row], diagnostics: Diagnostics) -> None:
    """A tuned row only picks among the author's configs. It must not keep alive one that the author has withdrawn."""
    own = [row for row in rows if not row.is_tuned]

    @cache
    def offered(device: str, gpu: str) -> set[Config]:
        peers = (row for row in own if row.device in ("", device) and (not row.gpu or gpu in ("", row.gpu)))
        return {config for row in peers for config in row.configs}

    for row in (row for row in rows if row.is_tuned):
        if not any(kernel.device == row.device for kernel in kernels):
            problem = f"`{name}` has no kernel for the device `{row.device or '*'}`"
        elif not set(row.configs) <= offered(row.device, row.gpu):
            problem = f"no other row of `{name}` has its config"
        else:
            continue
        diagnostics.error(row.location, f"the tuned row names no compiled kernel: {problem}; remove the row")
