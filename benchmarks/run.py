"""Measures opmux beside its peers. `dev.py bench` installs opmux, configures the C++ half, and then calls this.

Each suite is a function in suites/. It runs in a process of its own, and returns plain numbers. They are printed as
tables, and saved as JSON in the build folder. With --update-docs they also replace the suite's numbers in results.json,
from which report/ renders docs/performance.md, its chart and the README's table.

native/ has opmux's side of the C++ code, and peers/ has the same work in each other framework.
"""

from __future__ import annotations

import argparse
import os
import pkgutil
import platform
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from report import page, tables
from report.results import RESULTS_FILE, Result, Results
from suites.harness import SLOW_PEERS, Settings, in_new_process

CORES = len(os.sched_getaffinity(0))
PEER_PACKAGES = ("numpy", "torch", "jax", "apache-tvm-ffi", "nanobind", "pybind11")
VECTOR_EXTENSIONS = {"avx512f": "AVX-512", "avx2": "AVX2", "sve": "SVE", "asimd": "NEON"}


class Suite(NamedTuple):
    function: str
    cmake_targets: tuple[str, ...] = ()
    kernel_threads: int = 1


BINDINGS = ("opmux_calls", "pybind11_calls", "nanobind_calls", "tvm_ffi_calls", "torch_calls")
SUITES = {
    "calls": Suite("calls:measure_calls", (*BINDINGS, "time_calls")),
    "torch": Suite("calls:measure_torch_ops", ("opmux_calls", "torch_calls")),
    "jax": Suite("jax_calls:measure", ("opmux_calls", "xla_calls")),
    "generation": Suite("generation:measure"),
    "compilation": Suite("compilation:measure"),
    "loading": Suite("loading:measure"),
    "imports": Suite("calls:measure_imports"),
    "scaling": Suite("scaling:measure", ("time_many_operators",)),
    "threads": Suite("threads:measure", ("opmux_calls", "time_threads")),
    "matrices": Suite("matrices:measure_products"),
    "parallel_matrices": Suite("matrices:measure_products", kernel_threads=CORES),
    "tuning": Suite("matrices:measure_tuning"),
    "unseen_shapes": Suite("matrices:measure_unseen_shapes"),
    "tables": Suite("tables:measure", ("time_rows",)),
}


def describe_processor(cpuinfo: str) -> str:
    model = re.search(r"^model name\s*: (.*)", cpuinfo, re.MULTILINE)
    flags = set(cpuinfo.split())
    widest = [name for flag, name in VECTOR_EXTENSIONS.items() if flag in flags][:1]
    virtual = ["virtual machine"] if "hypervisor" in flags else []
    return ", ".join([model[1] if model else platform.machine(), *widest, *virtual])


def describe_machine(build: Path) -> dict[str, str]:
    python = f"{platform.python_implementation()} {platform.python_version()}"
    return {
        "Hardware": f"{CORES} cores of {describe_processor(Path('/proc/cpuinfo').read_text())}",
        "Tools": f"{platform.system()}, {(build / 'compiler.txt').read_text()}, {python}",
        "Peers": ", ".join(f"{package} {version(package)}" for package in PEER_PACKAGES),
    }


def _measure(function: str, settings: Settings) -> Result:
    sys.path.insert(0, str(settings.build / "lib"))
    result: Result = pkgutil.resolve_name(f"suites.{function}")(settings)
    return result


def measure(suite: Suite, settings: Settings) -> Result:
    """Uses a new process, since libraries read their thread count at load, and registering with torch is permanent."""
    for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[name]
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "20"  # or else its idle threads would spin through opmux's turn
    os.environ["OMP_NUM_THREADS"] = str(suite.kernel_threads)
    os.environ["OPMUX_TUNING"] = "off"  # the user's tuning cache must not count
    return in_new_process(_measure, suite.function, settings)


def run_suites(names: Sequence[str], settings: Settings, machine: dict[str, str]) -> Results:
    targets = [target for name in names for target in SUITES[name].cmake_targets]
    if targets and subprocess.run(["cmake", "--build", settings.build, "--target", *targets], check=False).returncode:
        sys.exit("the benchmarks did not build")
    print(f"\n{tables.machine_table(machine)}")
    results = Results(machine, {})
    for name in names:
        print(f"\n## {name}\n", flush=True)
        start = time.monotonic()
        results.suites[name] = measure(SUITES[name], settings)
        results.save(settings.build / RESULTS_FILE.name)
        print(f"{tables.suite_table(name, results.suites[name]).text}\n\n({time.monotonic() - start:.0f} s)")
    return results


def reason_not_to_update(saved: Results, names: Sequence[str], peers: Sequence[str], machine: dict[str, str]) -> str:
    if set(peers) != set(SLOW_PEERS):
        return "the page needs every peer, so --update-docs takes no --peers"
    if saved.machine != machine and set(names) != set(SUITES):
        return "the page's other figures are from other hardware or versions, so --update-docs needs every suite"
    return ""


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"`{text}` is not a positive number")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("build", type=Path, help="the build folder of benchmarks/CMakeLists.txt")
    add("--only", nargs="+", choices=SUITES, default=SUITES, help="the suites to run")
    add("--rounds", type=_positive, default=300, help="for the shortest work; longer work gets fewer")
    add("--peers", nargs="*", choices=SLOW_PEERS, default=SLOW_PEERS, help="generate and compile beside these alone")
    add("--update-docs", action="store_true", help=f"put the figures in {RESULTS_FILE.name}, and render the docs")
    add("--render", action="store_true", help=f"measure nothing, and render the docs from {RESULTS_FILE.name}")
    options = parser.parse_args()

    saved = Results.load(RESULTS_FILE)
    if options.render:
        page.write_docs(saved)
        return
    settings = Settings(options.build.resolve(), options.rounds, tuple(options.peers))
    names, machine = [name for name in SUITES if name in options.only], describe_machine(settings.build)
    if options.update_docs and (reason := reason_not_to_update(saved, names, settings.peers, machine)):
        parser.error(reason)
    page.render(saved)  # so that a lost marker does not cost a whole run
    measured = run_suites(names, settings, machine)
    if options.update_docs:
        updated = Results(machine, saved.suites | measured.suites)
        updated.save(RESULTS_FILE)
        page.write_docs(Results.load(RESULTS_FILE))  # as saved, which rounds the numbers


if __name__ == "__main__":
    main()
