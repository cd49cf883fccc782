"""Builds opmux for this machine's GPU, runs every test that needs one and the GPU benchmarks, and writes one report.

It uses the Python that runs it, installs nothing and needs no network. Time on a GPU is scarce, so a failure stops
nothing that could still run, and whatever has not ended by its deadline is stopped and counts as failed.
"""

import argparse
import contextlib
import ctypes
import importlib.metadata
import importlib.util
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import xml.etree.ElementTree as ET
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1]))

from support.building import ROOT  # noqa: E402
from support.gpu import BUILDS, CUDA, DEVICE_CASES, MISSING, NEEDS_DEVICE, NOT_EMULATED, PROJECT, ROCM  # noqa: E402

# Seconds from the start, for a machine with 16 cores. The whole run ends within eight minutes.
TESTS_DEADLINE = 400
BENCHMARKS_DEADLINE = 470
SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck")
# They test the runtime and not a kernel, and a sanitizer changes what they observe.
NOT_SANITIZED = ("a_failed_launch", "only_the_gpu_that_is_used_gets_a_context", "tuning")
NEEDED_PACKAGES = {"numpy": "numpy", "pybind11": "pybind11", "pytest": "pytest", "yaml": "PyYAML"}
PASSED, FAILED, LACKING, NOT_RUN = "passed", "failed", "lacked a package", "needed a device"


class Outcome(NamedTuple):
    group: str
    name: str
    status: str
    detail: str = ""


def find_gpu():
    """The vendor and the name of the first GPU, or None."""
    with contextlib.suppress(OSError):
        driver, name = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(256)
        if driver.cuInit(0) == 0 and driver.cuDeviceGetName(name, len(name), 0) == 0:
            return CUDA, name.value.decode()
    return (ROCM, "an AMD GPU") if Path("/dev/kfd").exists() else None


def outcomes_of_junit(group, path):
    """A skip is a failure, unless it names a missing package or, on the stand-in, the need for a device."""
    for case in ET.parse(path).iter("testcase"):
        problems = [each.text or each.get("message", "") for each in case if each.tag in ("failure", "error")]
        skip = case.find("skipped")
        reason = "" if skip is None else skip.get("message", "")
        if problems:
            status, detail = FAILED, "\n".join(problems)
        elif skip is None:
            status, detail = PASSED, ""
        elif reason.startswith(MISSING):
            status, detail = LACKING, reason.removeprefix(MISSING)
        else:
            status, detail = (NOT_RUN, "") if reason == NEEDS_DEVICE else (FAILED, f"It was skipped: {reason}")
        yield Outcome(group, case.get("name"), status, detail)


def shortened(output):
    """A compiler and a sanitizer give the cause first, and Python gives it last."""
    lines = output.strip().splitlines()
    return "\n".join(lines if len(lines) <= 80 else [*lines[:30], "...", *lines[-50:]])


def version_of(package):
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return f"{package} {importlib.metadata.version(package)}"


class Run:
    def __init__(self, vendor, gpu_name, folder, is_stand_in):
        self.vendor, self.gpu_name, self.folder, self.is_stand_in = vendor, gpu_name, folder, is_stand_in
        self.start = time.monotonic()
        self.outcomes = []
        self.benchmarks = "They have not run."
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("OPMUX_")}
        self.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        if is_stand_in:
            self.environment["CUDAARCHS"] = "90"

    def which(self, program):
        return shutil.which(program, path=self.environment["PATH"] + os.pathsep + "/usr/local/cuda/bin")

    def lacking(self):
        """What nothing can be built or run without."""
        packages = [name for module, name in NEEDED_PACKAGES.items() if not importlib.util.find_spec(module)]
        programs = [program for program in ("cmake", "ninja") if not self.which(program)]
        return packages + programs

    def execute(self, *command, deadline=TESTS_DEADLINE, **variables):
        """Returns whether the command succeeded, and its output."""
        seconds = None if self.is_stand_in else self.start + deadline - time.monotonic()
        with tempfile.TemporaryDirectory() as scratch, Path(scratch, "output").open("w+", errors="replace") as output:
            variables["OPMUX_TUNING_CACHE"] = Path(scratch, "cache.txt")
            environment = self.environment | {name: str(value) for name, value in variables.items()}
            try:
                process = subprocess.Popen(
                    command, cwd=scratch, env=environment, stdout=output, stderr=output, start_new_session=True
                )
            except OSError as error:
                return False, str(error)
            try:
                ending = f"\nIt ended with {process.returncode}." if process.wait(seconds) else ""
            except subprocess.TimeoutExpired:
                ending = f"\nIt was stopped at the deadline, {deadline} seconds after the start."
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            output.seek(0)
            return not ending, output.read() + ending

    def check(self, group, name, *command, **variables):
        succeeded, output = self.execute(*command, **variables)
        return [Outcome(group, name, PASSED if succeeded else FAILED, output)]

    def runtime_variables(self):
        # The staged opmux has no generator, which heuristics.load() needs.
        modules = [self.folder / "lib", self.folder / "opmux/stage/Release", ROOT / "tests", ROOT / "tools"]
        variables = {
            "OPMUX_TEST_BUILD": self.folder,
            "TORCHINDUCTOR_CACHE_DIR": self.folder / "inductor",
            "TORCHINDUCTOR_COMPILE_THREADS": 1,
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # Several processes share the GPU.
        }
        if self.is_stand_in:
            modules.insert(0, self.folder / "lib/emulated")
            variables |= {"LD_PRELOAD": self.folder / "lib/libstand_in.so", "OPMUX_TEST_STAND_IN": 1}
        return variables | {"PYTHONPATH": os.pathsep.join(map(str, modules))}

    def torch_folder(self):
        """That of a CUDA build, for the benchmarks' peer."""
        spec = importlib.util.find_spec("torch")
        folder = Path(spec.origin).parent if spec and spec.origin else None
        return folder if folder and (folder / "lib/libc10_cuda.so").exists() and self.vendor is CUDA else None

    def build(self):
        """Returns whether there is a build tree. No architecture is named, so that the default is put to the test."""
        definitions = {
            "CMAKE_BUILD_TYPE": "Release",
            "FOR_HARDWARE": "ON",
            "OPMUX_GPU": self.vendor.name.upper(),
            "Python_EXECUTABLE": sys.executable,
            "TORCH_DIR": self.torch_folder() or "",
            **self.vendor.toolkit_settings(),
        }
        options = [f"-D{name}={value}" for name, value in definitions.items()]
        self.outcomes += self.check(
            "build", "configure", "cmake", "-S", PROJECT, "-B", self.folder, "-GNinja", *options
        )
        if self.outcomes[-1].status == FAILED:
            return False
        targets = ["on_device_test", *(f"{name}_python" for name in ("demo", "llm", "stdops", "launch"))]
        targets += ["torch_launch"] if self.torch_folder() else []
        targets += ["stand_in", "emulated_test", "emulated_modules"] if self.is_stand_in else []
        ninja = ("ninja", "-C", self.folder, "--quiet", "-k0", f"-j{len(os.sched_getaffinity(0))}")
        self.outcomes += self.check("build", "compile", *ninja, *targets)
        return True

    def run_case(self, case):
        if self.is_stand_in and case in NOT_EMULATED:
            return [Outcome("C++", case, NOT_RUN)]
        program = self.folder / "bin" / ("emulated_test" if self.is_stand_in else "on_device_test")
        return self.check("C++", case, program, case, **self.runtime_variables())

    def sanitize(self, tool, case):
        group, sanitizer = f"compute-sanitizer, {tool}", self.which("compute-sanitizer")
        if self.is_stand_in or not sanitizer:
            return [Outcome(group, case, NOT_RUN if self.is_stand_in else LACKING, "compute-sanitizer")]
        options = ("--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no", "--print-limit", "5")
        return self.check(group, case, sanitizer, *options, self.folder / "bin/on_device_test", case)

    def run_file(self, path, *options):
        """Each file has a process of its own, since a fault on a GPU fails all that follows in that process."""
        results = self.folder / f"{path.stem}.xml"
        results.unlink(missing_ok=True)
        command = (sys.executable, "-m", "pytest", "-c", HERE / "pytest.ini", f"--junitxml={results}", *options, path)
        succeeded, output = self.execute(*command, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1, **self.runtime_variables())
        outcomes = list(outcomes_of_junit(path.name, results)) if results.exists() else []
        if not succeeded and all(outcome.status != FAILED for outcome in outcomes):
            outcomes.append(Outcome(path.name, "the process", FAILED, output))
        return outcomes

    def test(self):
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            jobs = [pool.submit(self.run_file, path) for path in sorted(HERE.glob("test_*.py"))]
            jobs += [pool.submit(self.run_case, case) for case in DEVICE_CASES]
            if self.vendor is CUDA:
                cases = [case for case in DEVICE_CASES if case not in NOT_SANITIZED]
                jobs += [pool.submit(self.sanitize, tool, case) for tool in SANITIZER_TOOLS for case in cases]
            self.outcomes += [outcome for job in jobs for outcome in job.result()]

    def measure(self):
        """It runs alone, on an idle GPU."""
        if not (self.torch_folder() if self.vendor is CUDA else importlib.util.find_spec("torch")):
            self.outcomes.append(Outcome("benchmarks", "all", LACKING, "torch, built for GPUs"))
            return
        tables = self.folder / "benchmarks.md"
        tables.unlink(missing_ok=True)
        command = [sys.executable, ROOT / "benchmarks/gpu/measure.py", tables]
        command += ["--peer", self.folder / "lib/libtorch_launch.so"] if self.torch_folder() else []
        command += ["--stand-in"] if self.is_stand_in else []
        self.outcomes += self.check(
            "benchmarks", "all", *command, deadline=BENCHMARKS_DEADLINE, **self.runtime_variables()
        )
        if tables.exists():
            self.benchmarks = tables.read_text().strip()

    def failures(self):
        return [outcome for outcome in self.outcomes if outcome.status == FAILED]

    def summary(self):
        statuses = [PASSED, FAILED, LACKING, *([NOT_RUN] if self.is_stand_in else [])]
        counts = Counter((outcome.group, outcome.status) for outcome in self.outcomes)
        rows = [["", *statuses], ["---"] * (1 + len(statuses))]
        for group in dict.fromkeys(outcome.group for outcome in self.outcomes):
            rows.append([group, *(str(counts[group, status]) for status in statuses)])
        lines = [f"| {' | '.join(row)} |" for row in rows]
        if missing := sorted({outcome.detail for outcome in self.outcomes if outcome.status == LACKING}):
            lines += ["", f"Missing packages: {'; '.join(missing)}."]
        return "\n".join(lines)

    def report(self):
        packages = ("torch", "triton", "jax", "cupy-cuda12x", "cupy-cuda13x")
        software = ", ".join([f"Python {platform.python_version()}", *filter(None, map(version_of, packages))])
        parts = [f"# opmux on {self.gpu_name}", f"{software}. The run took {time.monotonic() - self.start:.0f} s."]
        if self.is_stand_in:
            parts.append("**No GPU was used.** This only rehearses the run, and says nothing of hardware or of speed.")
        parts += ["## Tests", self.summary(), "## Benchmarks", self.benchmarks]
        for failure in self.failures():
            parts += [f"## Failed: {failure.group}, {failure.name}", f"```text\n{shortened(failure.detail)}\n```"]
        return "\n\n".join(parts) + "\n"


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="dev.py gpu", description=__doc__)
    parser.add_argument("--stand-in", action="store_true", help="rehearse without a GPU; it needs nvcc")
    parser.add_argument("--report", type=Path, metavar="FILE", help="by default, report.md in the build folder")
    options = parser.parse_args(arguments)
    gpu = (CUDA, "a stand-in for CUDA") if options.stand_in else find_gpu()
    if not gpu:
        return "no GPU: neither NVIDIA's driver nor AMD's shows one"
    run = Run(*gpu, BUILDS / ("stand-in" if options.stand_in else "hardware"), options.stand_in)
    if lacking := run.lacking():
        return f"{sys.executable} lacks {', '.join(lacking)}; this command installs nothing"
    report = options.report or run.folder / "report.md"
    report.parent.mkdir(parents=True, exist_ok=True)

    def finish(stage):
        report.write_text(run.report())
        print(f"{stage} after {time.monotonic() - run.start:.0f} s, with {len(run.failures())} failed", flush=True)

    finish("started")
    is_built = run.build()
    finish("built")
    if is_built:
        run.test()
        finish("tested")
        run.measure()
        finish("measured")
    print(f"\n{run.report()}\nThis is in {report}.")
    return f"{len(run.failures())} failed" if run.failures() else 0


if __name__ == "__main__":
    sys.exit(main())
