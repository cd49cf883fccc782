"""Prints opmux beside its peers, all measured in this run. `dev.py bench` installs opmux, and then calls this."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from machine import core_count, describe_machine
from page import read_block, with_block
from processes import HERE
from settings import SLOW_PEERS, Settings, add_settings, settings_from
from tables import read_standings

PAGE = HERE.parent / "docs/performance.md"
CHART = PAGE.with_suffix(".svg")


class Part(NamedTuple):
    script: str
    targets: tuple[str, ...] = ()
    kernel_threads: tuple[int, ...] = (1,)
    """It runs once for each of these, since thread counts are read at the start of a process."""


BINDINGS = ("opmux_calls", "pybind11_calls", "nanobind_calls", "tvm_ffi_calls", "torch_calls")
PARTS = {
    "calls": Part("calls.py", (*BINDINGS, "time_calls")),
    "torch": Part("torch_operators.py", ("opmux_calls", "torch_calls")),
    "generation": Part("generation.py"),
    "compilation": Part("compilation.py"),
    "imports": Part("imports.py"),
    "scaling": Part("scaling.py", ("time_many_operators",)),
    "threads": Part("threads.py", ("opmux_calls", "time_threads")),
    "matrices": Part("matrices.py", kernel_threads=tuple(sorted({1, core_count()}))),
    "tuning": Part("tuned_choices.py"),
}


def environment(kernel_threads: int) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    return variables | {
        "OMP_NUM_THREADS": str(kernel_threads),
        "OPENBLAS_THREAD_TIMEOUT": "20",  # else its idle threads would spin through opmux's turn
        "OPMUX_TUNING": "off",  # what the user has tuned must not count
    }


def build(names: Sequence[str], settings: Settings) -> None:
    targets = [target for name in names for target in PARTS[name].targets]
    if targets and subprocess.run(["cmake", "--build", settings.build, "--target", *targets], check=False).returncode:
        sys.exit("the benchmarks did not build")


def run_part(name: str, settings: Settings) -> str:
    print(f"\n## {name}\n", flush=True)
    start = time.monotonic()
    command = [sys.executable, str(HERE / PARTS[name].script), *settings.as_arguments()]
    reports = []
    for threads in PARTS[name].kernel_threads:
        done = subprocess.run(command, env=environment(threads), stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            sys.exit(f"the part `{name}` failed")
        print(done.stdout, flush=True)
        reports.append(done.stdout)
    print(f"({time.monotonic() - start:.0f} s)", flush=True)
    return "\n".join(reports)


def reason_not_to_update(page: str, names: Sequence[str], settings: Settings, machine: str) -> str | None:
    if set(settings.peers) != set(SLOW_PEERS):
        return "the page needs every peer, so --update-docs takes no --peers"
    for name in names:
        read_block(page, name)  # a lost marker should not cost a whole run
    if read_block(page, "machine") != machine and set(names) != set(PARTS):
        return "the page's other figures are from other hardware or versions, so --update-docs needs every part"
    return None


def update_docs(blocks: Mapping[str, str]) -> None:
    from chart import chart_svg  # nothing else needs matplotlib

    page = PAGE.read_text(encoding="utf-8")
    for name, text in blocks.items():
        page = with_block(page, name, text)
    chart = chart_svg(read_standings(page))
    PAGE.write_text(page, encoding="utf-8")
    CHART.write_text(chart, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_settings(parser)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    parser.add_argument("--update-docs", action="store_true", help=f"put the figures in {PAGE.name} and its chart")
    options = parser.parse_args()
    settings, names = settings_from(options), [name for name in PARTS if name in options.only]
    machine = describe_machine(settings.build)
    if options.update_docs and (why := reason_not_to_update(PAGE.read_text("utf-8"), names, settings, machine)):
        parser.error(why)

    build(names, settings)
    print(f"\n{machine}")
    blocks = {name: run_part(name, settings) for name in names}
    if options.update_docs:
        update_docs({"machine": machine, **blocks})


if __name__ == "__main__":
    main()
