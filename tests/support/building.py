"""Running programs, CMake among them."""

import os
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# For builds that share nothing with others through ccache, where optimising would only cost time.
UNOPTIMISED = "-DCMAKE_CXX_FLAGS_RELEASE=-O0 -DNDEBUG"
# With these settings and variables, builds of the wheel share ccache's results, whatever temporary folder each is in.
WHEEL_SETTINGS = ("--config-setting=build-dir=build", f"--config-setting=cmake.define.{UNOPTIMISED[2:]}")
WHEEL_VARIABLES = {"CCACHE_BASEDIR": tempfile.gettempdir()}


def run(*command, status=0, cwd=None, timeout=1200, first=None, **variables):
    """Returns the finished process, with its output as text. `status=None` accepts any exit status.

    PATH starts with the folder `first` and this environment's tools. `variables` are added to the environment.
    """
    path = os.pathsep.join(str(folder) for folder in (first, Path(sys.executable).parent, os.environ["PATH"]) if folder)
    environment = {**os.environ, "PATH": path}
    environment |= {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True, timeout=timeout, check=False
    )
    assert status in (None, done.returncode), f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


def run_python(code, python=sys.executable, **options):
    return run(python, "-c", textwrap.dedent(code), **options)


def configure(source, folder, *definitions, generator="Ninja", python=sys.executable, **options):
    """Every build is a Release build, so that ccache compiles the runtime once for all of them."""
    defaults = ["-DCMAKE_BUILD_TYPE=Release", *([f"-DPython_EXECUTABLE={python}"] if python else [])]
    return run("cmake", "-S", source, "-B", folder, "-G", generator, *defaults, *definitions, **options)


def build(folder, *targets, **options):
    chosen = ["--target", *targets] if targets else []
    return run("cmake", "--build", folder, "--parallel", os.cpu_count(), *chosen, **options)


def steps(done):
    """The kinds of step that a build ran, under Ninja or Make."""
    return set(re.findall(r"^\[[ \d/%]+\] (\S+)", done.stdout, re.MULTILINE)) - {"Built"}  # Make's "nothing to do"


def complaint(done):
    """Standard error without the line breaks that CMake adds."""
    return " ".join(done.stderr.split())


def write_files(folder, files):
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
