"""What `opmux tune` prints."""

from __future__ import annotations

import contextlib
import logging
import shutil
import statistics
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ._autotuner import Result, Trial
from ._commands import format_table

_BAR_WIDTH = 24
_ERASE_LINE = "\r\x1b[K"


@contextlib.contextmanager
def progress(done: int, total: int, text: str) -> Iterator[None]:
    """On a terminal the bar is there while the block runs. A log gets a line."""
    bar = f"[{'#' * (_BAR_WIDTH * done // total):-<{_BAR_WIDTH}}] {done + 1}/{total} {text}"
    if not sys.stderr.isatty():
        print(bar, file=sys.stderr, flush=True)
        yield
        return
    print(bar[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        print(_ERASE_LINE, end="", file=sys.stderr, flush=True)


def collect_warnings() -> list[str]:
    """Prints the tuner's warnings from now on, and adds them to the list."""
    warnings: list[str] = []

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            warnings.append(record.getMessage())
            print(f"{_ERASE_LINE if sys.stderr.isatty() else ''}opmux: warning: {warnings[-1]}", file=sys.stderr)

    logging.getLogger("opmux.tuning").addHandler(Handler())
    return warnings


def format_config(config: Mapping[str, object]) -> str:
    """As in a heuristics file. A template's parameters are integers and booleans."""
    return "{" + ", ".join(f"{name}: {str(value).lower()}" for name, value in config.items()) + "}"


def describe(call: str, results: Sequence[Result]) -> str:
    if not results:
        return f"{call}\n  nothing was tuned: it runs no template that has two configs or more for these inputs"
    return "\n".join([call, *(textwrap.indent(_describe_result(result), "  ") for result in results)])


def _describe_result(result: Result) -> str:
    facts = [result.template_name, result.device_type, result.arch, f"op {result.op_name}"]
    facts += [f"{name}={value}" for name, value in result.scalars.items()]
    heading = ", ".join(filter(None, facts)) + (" (from the cache)" if result.from_cache else "")
    rows = [
        (format_config(trial.config), _format_time(trial), _remark(result, index))
        for index, trial in enumerate(result.trials)
    ]
    return f"{heading}\n{textwrap.indent(format_table(rows), '  ')}"


def _format_time(trial: Trial) -> str:
    if trial.seconds is None:
        return f"{'-':>10}"
    scale, unit = (1e6, "us") if trial.seconds < 1e-3 else (1e3, "ms") if trial.seconds < 1 else (1, "s")
    return f"{trial.seconds * scale:7.2f} {unit}"


def _remark(result: Result, index: int) -> str:
    gain = f", {result.gain:.2f}x the default's speed" if result.gain and index else ""
    remarks = ["default" if index == 0 else "", f"best{gain}" if index == result.best else ""]
    return ", ".join(filter(None, [*remarks, " ".join(result.trials[index].problem.split())]))


def summary(results: Sequence[Result], cache: str) -> str:
    lines = [f"{len(results)} result{' is' if len(results) == 1 else 's are'} in {cache}"]
    if gains := [result.gain for result in results if result.gain]:
        mean = statistics.geometric_mean(gains)
        lines.append(f"gain over the default: {mean:.2f}x in the geometric mean, and {max(gains):.2f}x at most")
    return "\n".join(lines)


def to_json(outcomes: Sequence[tuple[str, Sequence[Result]]]) -> list[dict[str, Any]]:
    return [{"call": call, "results": list(map(_result_json, results))} for call, results in outcomes]


def _result_json(result: Result) -> dict[str, Any]:
    return result._asdict() | {"trials": [trial._asdict() for trial in result.trials], "gain": result.gain}
