#!/usr/bin/env python3
"""Runs the quickstart, tests, linters, fuzzers or benchmarks, in a virtual environment that it makes in .venv.

Only `gpu` uses the Python that runs this script, and installs nothing.
"""

from __future__ import annotations

import argparse
import hashlib
import itertools
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BUILD = ROOT / "build"
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"


def run(*command: str | Path, **variables: str) -> None:
    environment = {**os.environ, "PATH": f"{PYTHON.parent}{os.pathsep}{os.environ['PATH']}", **variables}
    if shutil.which("ccache"):
        # CMake picks c++. scikit-build-core would call the same compiler g++, and so miss the cache.
        environment.setdefault("CXX", "c++")
        for language in ("CXX", "CUDA", "HIP"):
            environment.setdefault(f"CMAKE_{language}_COMPILER_LAUNCHER", "ccache")
    if status := subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode:
        sys.exit(status)


def prepare(requirements: str) -> None:
    """Installs one list of requirements, unless the lists are as they were the last time."""
    lists = b"".join(path.read_bytes() for path in sorted((ROOT / "requirements").iterdir()))
    stamp = VENV / f"installed-{requirements}-{hashlib.sha256(lists).hexdigest()[:12]}"
    if not (PYTHON.parent / "pip").exists():
        venv.create(VENV, with_pip=True, symlinks=True)
    if not stamp.exists():
        run(PYTHON, "-m", "pip", "install", "--quiet", "-r", f"requirements/{requirements}.txt")
        stamp.touch()


def install_opmux() -> None:
    """Keeps the build folder, so that only what changed is compiled. The GPU tests make builds of their own."""
    settings = [f"--config-settings=build-dir={BUILD / 'wheel'}"]
    run(PYTHON, "-m", "pip", "install", "--quiet", "--no-build-isolation", *settings, ".", OPMUX_GPU="NONE")


def build_project(source: str, folder: Path) -> None:
    definitions = ("-DCMAKE_BUILD_TYPE=Release", f"-DPython_EXECUTABLE={PYTHON}")
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *definitions)
    run("cmake", "--build", folder)


def quickstart(arguments: list[str]) -> None:
    """build examples/quickstart, and run it from C++ and from Python"""
    prepare("build")
    folder = BUILD / "quickstart"
    build_project("examples/quickstart", folder)
    print("\nFrom C++:", flush=True)
    run(folder / "quickstart")
    print("\nFrom Python:", flush=True)
    run(PYTHON, "examples/quickstart/main.py", PYTHONPATH=str(folder))


def python_with_torch(version: str) -> Path:
    """The interpreter of an environment that has this release of torch, and takes all other packages from .venv."""
    folder = BUILD / f"torch-{version}"
    packages = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": ""}).lstrip("/"))
    link = folder / packages / "dev.pth"
    if not link.exists():
        venv.create(folder, with_pip=True, symlinks=True)
        run(folder / "bin" / "python", "-m", "pip", "install", "--quiet", f"torch=={version}")
        link.write_text(f"{VENV / packages}\n")
    return folder / "bin" / "python"


def test(arguments: list[str]) -> None:
    """run the tests; --all adds the matrix of toolchains, --torch VERSION takes another torch, pytest gets the rest"""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--torch")
    if ("-m", "gpu") in itertools.pairwise(
        arguments
    ):  # those tests have a command of their own, which works with no network
        gpu([])
    options, arguments = parser.parse_known_args(arguments or ["--numprocesses=2"])
    prepare("test")
    install_opmux()
    run(python_with_torch(options.torch) if options.torch else PYTHON, "-m", "pytest", *arguments)


def gpu(arguments: list[str]) -> None:
    """build, test and measure on this machine's GPU, with this Python and no network; --stand-in rehearses it"""
    os.execv(sys.executable, [sys.executable, str(ROOT / "tests/gpu/hardware/run.py"), *arguments])


def lint(arguments: list[str]) -> None:
    """run ruff, mypy, clang-format and clang-tidy; --fix reformats, and --quick leaves out clang-tidy"""
    prepare("lint")
    run(PYTHON, "tools/lint.py", *arguments)


def derive(arguments: list[str]) -> None:
    """write the JSON Schemas and the runtime's lists again, from the generator's tables"""
    prepare("build")
    run(PYTHON, "tools/derive.py", *arguments)


def fuzz(arguments: list[str]) -> None:
    """fuzz one parser for ten minutes: schemas, shapes, conditions, formulas, imports, tables or tuning_cache"""
    if arguments[:1] == ["tuning_cache"]:
        run("tests/fuzz/tuning_cache/run", BUILD / "fuzz" / "tuning_cache", *arguments[1:])
    else:
        prepare("fuzz")
        run(PYTHON, "tests/fuzz/run.py", *arguments)


def bench(arguments: list[str]) -> None:
    """measure opmux beside its peers"""
    prepare("bench")
    install_opmux()
    build_project("benchmarks", BUILD / "benchmarks")
    run(PYTHON, "benchmarks/run.py", BUILD / "benchmarks", *arguments)


def main() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036 - an older Python runs this script before anything checks its version
        sys.exit("opmux needs Python 3.10 or later")
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    actions: list[Callable[[list[str]], None]] = [quickstart, test, gpu, lint, derive, fuzz, bench]
    for action in actions:
        commands.add_parser(action.__name__, help=action.__doc__, add_help=action is not gpu).set_defaults(
            action=action
        )
    options, arguments = parser.parse_known_args()
    options.action(arguments)


if __name__ == "__main__":
    main()
