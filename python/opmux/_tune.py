"""`opmux tune`: runs calls over a list of shapes with the autotuner on, and reports."""

from __future__ import annotations

import argparse
import json
import signal
import sys
from typing import TYPE_CHECKING

from . import _core
from ._commands import import_library, report_error

if TYPE_CHECKING:
    from ._autotuner import Result
    from ._tune_calls import Call


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    # --merge needs neither. With nargs "?" and "*", argparse would refuse an option between the two.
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
    add("--json", action="store_true", help="print JSON instead of tables")
    add("--merge", nargs="+", metavar="FILE", help="tune nothing, but add these caches to the cache")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    # Python would wait for the end of a call. Every finished result is in the cache, and no write can be torn.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        return _merge(options) if options.merge else _tune(options)
    except (_core.Error, ValueError, OSError) as error:
        report_error(error)
        return 1


# The imports below are late so that other commands need not load them.


def _merge(options: argparse.Namespace) -> int:
    from . import tuning

    if options.module or options.rows or options.shape or options.shapes or options.json:
        raise ValueError("--merge takes only caches, and --cache")
    count = tuning.merge_caches(options.merge, options.cache)
    print(f"{options.cache or tuning.cache_path()} has {count} result{'' if count == 1 else 's'}")
    return 0


def _tune(options: argparse.Namespace) -> int:
    from . import _tune_calls, _tune_report, _tune_rows, tuning

    if not options.calls:
        raise ValueError("a MODULE and a CALL are needed, as in: opmux.stdops 'mm(float32[8,64], float32[64,64])'")
    # All that can be wrong with the files is found before any time is spent.
    shapes = _tune_calls.read_shapes(options.shape, options.shapes)
    calls = _tune_calls.expand(import_library(options.module), options.calls, shapes)
    if options.rows:
        _tune_rows.read_rows(options.rows)
    tuning.merge_caches([], options.cache)

    outcomes, failures = _run_calls(calls, options)
    results = [result for _, found in outcomes for result in found]
    if options.json:
        print(json.dumps(_tune_report.to_json(outcomes), indent=2, default=str))
    elif results:
        print(_tune_report.summary(results, options.cache or tuning.cache_path()))
    if options.rows and results:
        for note in _tune_rows.write_rows(options.rows, results):
            print(note, file=sys.stderr)
    return int(failures > 0)


def _run_calls(calls: list[Call], options: argparse.Namespace) -> tuple[list[tuple[str, list[Result]]], int]:
    """Each call's text and results, and how many calls failed. One that fails does not stop the rest."""
    from ._tune_report import collect_warnings, describe, progress
    from .tuning import autotune

    outcomes = []
    warnings = collect_warnings()
    for done, call in enumerate(calls):
        settings = {"cache": options.cache, "seconds_per_config": options.seconds, "tolerance": options.tolerance}
        with autotune("retune" if options.retune else "on", **settings) as tuner:
            try:
                with progress(done, len(calls), call.text):
                    call.run(options.device)
            except (RuntimeError, TypeError, ValueError, OverflowError, MemoryError) as error:
                report_error(f"{call.text}: {error}")
                continue
        # A warning is given only once, but its cause, such as a full disk, may last.
        if warnings and not tuner.results():
            report_error(f"{call.text}: nothing was tuned; see the warning above")
            continue
        outcomes.append((call.text, tuner.results()))
        if not options.json:
            print(describe(*outcomes[-1]), end="\n\n", flush=True)
    return outcomes, len(calls) - len(outcomes)
