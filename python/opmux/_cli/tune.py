"""`opmux tune`: runs calls over a list of shapes with the autotuner on, and reports."""

from __future__ import annotations

import argparse
import contextlib
import json
import logging
import shutil
import signal
import statistics
import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from .. import _core, tuning
from ..tuning._autotuner import Result, Trial, session
from . import tune_calls, tune_plot, tune_rows
from .common import format_config, format_table, import_library, report_error

_BAR_WIDTH = 24
_ERASE_LINE = "\r\x1b[K"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    # --merge needs neither positional argument. With nargs "?" and "*", no option could stand between them.
    add("module", metavar="MODULE", help="a generated module, such as opmux.stdops").required = False
    add("calls", nargs="+", metavar="CALL", help="such as 'mm(float32[M,K], float32[N,K].T)'").required = False
    add("--shape", action="append", default=[], metavar="M=8,...", help="values for the names in the calls")
    add("--shapes", action="append", default=[], metavar="FILE", help="a CSV file of them, with the names on top")
    add("--device", default="cpu", help="where the tensors are made; default: cpu")
    add("--retune", action="store_true", help="also time what the cache has a result for")
    add("--seconds", type=float, default=0.05, metavar="S", help="about how long to time each config; default: 0.05")
    add("--tolerance", type=float, metavar="T", help="by how much results may differ; default: by dtype")
    add("--cache", metavar="FILE", help="default: OPMUX_TUNING_CACHE, else a file in the user's cache folder")
    add("--rows", metavar="FILE", help="also write the winners to this heuristics file, for the next build")
    add("--plot", metavar="FILE", help="also draw each config's time against the size that varies; needs matplotlib")
    add("--json", action="store_true", help="print JSON instead of tables")
    add("--merge", nargs="+", metavar="FILE", help="tune nothing, but add these caches to the cache")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    # Python's handler would wait for a long call to end. Dying at once is safe, since the cache is written atomically.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        return _merge(options) if options.merge else _tune(options)
    except (_core.Error, ValueError, OSError) as error:
        report_error(error)
        return 1


def _merge(options: argparse.Namespace) -> int:
    if options.module or options.rows or options.plot or options.shape or options.shapes or options.json:
        raise ValueError("--merge takes only caches, and --cache")
    count = tuning.merge_caches(options.merge, options.cache)
    print(f"{options.cache or tuning.cache_path()} has {count} result{'' if count == 1 else 's'}")
    return 0


def _tune(options: argparse.Namespace) -> int:
    if not options.calls:
        raise ValueError("a MODULE and a CALL are needed, as in: opmux.stdops 'mm(float32[8,64], float32[64,64])'")
    # Read every file first, so that a mistake in one shows before any time is spent on tuning.
    shapes = tune_calls.read_shapes(options.shape, options.shapes, options.calls)
    calls = tune_calls.expand(import_library(options.module), options.calls, shapes)
    if options.rows:
        tune_rows.read_rows(options.rows)
    if options.plot:
        tune_plot.check_can_draw(options.plot)
    tuning.merge_caches([], options.cache)

    outcomes, failures = _run_calls(calls, options)
    # With `nearest`, one result may serve several calls.
    results = list({_inputs_of(result): result for _, found in outcomes for result in found}.values())
    if options.json:
        print(json.dumps(_to_json(outcomes), indent=2, default=str))
    elif results:
        print(_summary(results, options.cache or tuning.cache_path()))
    if options.rows and results:
        for note in tune_rows.write_rows(options.rows, results):
            print(note, file=sys.stderr)
    if options.plot and results:
        tune_plot.draw(options.plot, results)
        print(f"the times are drawn in {options.plot}", file=sys.stderr)
    return int(failures > 0)


def _inputs_of(result: Result) -> str:
    return repr((result.template_name, result.device_type, result.op_name, result.tensors, result.scalars))


def _run_calls(calls: list[tune_calls.Call], options: argparse.Namespace) -> tuple[list[tuple[str, list[Result]]], int]:
    """Returns each call's text and results, and the number of failures. A failure does not stop the other calls."""
    outcomes = []
    warnings = _collect_warnings()
    # One session serves all calls, since each new one would read the whole cache.
    with session("retune" if options.retune else "on", options.cache, options.seconds, options.tolerance) as tuner:
        for done, call in enumerate(calls):
            _core.tuning.forget_results()
            try:
                with _progress(done, len(calls), call.text):
                    call.run(options.device)
            except (RuntimeError, TypeError, ValueError, OverflowError, MemoryError) as error:
                report_error(f"{call.text}: {error}")
                continue
            # The tuner warns only once, so an earlier call's warning, such as of a full disk, may explain this one too.
            if warnings and not tuner.results():
                report_error(f"{call.text}: nothing was tuned; see the warning above")
                continue
            outcomes.append((call.text, tuner.results()))
            if not options.json:
                print(_describe(*outcomes[-1]), end="\n\n", flush=True)
    return outcomes, len(calls) - len(outcomes)


@contextlib.contextmanager
def _progress(done: int, total: int, text: str) -> Iterator[None]:
    """Shows a progress bar while the block runs, or prints a line if standard error is not a terminal."""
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


def _collect_warnings() -> list[str]:
    """Prints the tuner's warnings from now on, and adds them to the list."""
    warnings: list[str] = []

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            warnings.append(record.getMessage())
            print(f"{_ERASE_LINE if sys.stderr.isatty() else ''}opmux: warning: {warnings[-1]}", file=sys.stderr)

    logging.getLogger("opmux.tuning").addHandler(Handler())
    return warnings


def _describe(call: str, results: Sequence[Result]) -> str:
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


def _summary(results: Sequence[Result], cache: str) -> str:
    lines = [f"{len(results)} result{' is' if len(results) == 1 else 's are'} in {cache}"]
    if gains := [result.gain for result in results if result.gain]:
        mean = statistics.geometric_mean(gains)
        lines.append(f"gain over the default: {mean:.2f}x in the geometric mean, and {max(gains):.2f}x at most")
    return "\n".join(lines)


def _to_json(outcomes: Sequence[tuple[str, Sequence[Result]]]) -> list[dict[str, Any]]:
    return [{"call": call, "results": list(map(_result_json, results))} for call, results in outcomes]


def _result_json(result: Result) -> dict[str, Any]:
    return result._asdict() | {"trials": [trial._asdict() for trial in result.trials], "gain": result.gain}
