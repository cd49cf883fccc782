"""The picture that `opmux tune --plot` draws: each config's time against the size that varies."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..tuning._autotuner import Result
from .common import format_config

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PANEL_INCHES = (11, 4)
_MAX_PANELS = 24
# With matplotlib's ten colours, these tell 50 configs apart.
_MARKERS = "osD^v"


class _Panel(NamedTuple):
    title: str
    size: str
    """The scalar on the horizontal axis."""
    results: list[Result]


def check_can_draw(path: str) -> None:
    try:
        from matplotlib.backend_bases import FigureCanvasBase
    except ImportError:
        raise ValueError("--plot needs matplotlib; install it with `pip install opmux[plot]`") from None
    if _format_of(path) not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"cannot draw {path}: its name must end in a format, such as .png, .svg or .pdf")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise ValueError(f"cannot write {path}: there is no such folder")


def draw(path: str, results: Sequence[Result]) -> None:
    from matplotlib.figure import Figure

    panels = list(_panels(results))
    if len(panels) > _MAX_PANELS:
        message = f"these shapes need {len(panels)} panels, and the limit is {_MAX_PANELS}; vary fewer sizes at once"
        raise ValueError(f"cannot draw {path}: {message}")
    configs = list(dict.fromkeys(format_config(trial.config) for result in results for trial in result.trials))
    figure = Figure(figsize=(_PANEL_INCHES[0], _PANEL_INCHES[1] * len(panels)), layout="constrained")
    for index, panel in enumerate(panels):
        _draw_panel(figure.add_subplot(len(panels), 1, index + 1), panel, configs)
    picture = io.BytesIO()
    figure.savefig(picture, format=_format_of(path))
    Path(path).write_bytes(picture.getvalue())


def _format_of(path: str) -> str:
    return Path(path).suffix[1:].lower()


def _panels(results: Sequence[Result]) -> Iterator[_Panel]:
    """Results share a panel if they differ only in the size, and in what follows from it."""
    for kind, group in _grouped(results, _kind_of).items():
        names = [name for name, value in group[0].scalars.items() if isinstance(value, (int, float))]
        size = max(names, key=lambda name: len(_combinations(group, name)), default="")
        count = len(_combinations(group, size))
        others = [name for name in group[0].scalars if name != size]
        fixed = [n for n in others if len(_combinations(group, n)) == 1 or len(_combinations(group, size, n)) > count]
        for values, members in _grouped(group, lambda result, fixed=fixed: _spell(result, fixed)).items():
            yield _Panel(f"{kind}\n{values}", size, sorted(members, key=lambda result: result.scalars.get(size, 0)))


def _grouped(results: Sequence[Result], key: Any) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def _kind_of(result: Result) -> str:
    dtypes = dict.fromkeys(tensor.partition(" ")[0] for tensor in result.tensors)
    return ", ".join(filter(None, [result.template_name, f"op {result.op_name}", result.arch, *dtypes]))


def _combinations(results: Sequence[Result], *names: str) -> set[str]:
    return {_spell(result, names) for result in results}


def _spell(result: Result, names: Sequence[str]) -> str:
    return ", ".join(f"{name}={result.scalars.get(name)}" for name in names)


def _draw_panel(axes: Axes, panel: _Panel, configs: list[str]) -> None:
    """A config has the same look in every panel, and its line breaks where it was dropped or not proposed."""
    sizes = [result.scalars.get(panel.size, index) for index, result in enumerate(panel.results)]
    times = [{format_config(t.config): t.seconds * 1e6 for t in result.trials if t.seconds} for result in panel.results]
    for index, config in enumerate(configs):
        if any(config in measured for measured in times):
            line = [measured.get(config, math.nan) for measured in times]
            marker = _MARKERS[index // 10 % len(_MARKERS)]
            axes.plot(sizes, line, color=f"C{index % 10}", marker=marker, markersize=4, linewidth=1, label=config)
    best = [(result.trials[result.best].seconds or math.nan) * 1e6 for result in panel.results]
    axes.scatter(sizes, best, s=110, facecolors="none", edgecolors="black", zorder=3, label="the winner")
    if min(sizes) > 0:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
    axes.set(yscale="log", xlabel=panel.size or "call", ylabel="microseconds")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_title(panel.title, fontsize="medium")
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="x-small", frameon=False)
