"""Does what a reader of a page would: saves its files, and types its commands into one shell."""

import doctest
import os
import re
import shlex
import sys
import sysconfig
from pathlib import Path

from contracts.docs.pages import blocks_of

from support.building import ROOT, run, write_files

# Before each command. The scripts of these three would start the interpreter of the tests, not the reader's.
SHELL = """
    pip() { python -m pip "$@"; }; pytest() { python -m pytest "$@"; }; opmux() { python -m opmux "$@"; }
    if [[ -e $SHELL_STATE ]]; then source "$SHELL_STATE"; fi
    trap '{ export -p; printf "cd %q" "$PWD"; } > "$SHELL_STATE"' EXIT
    set -eo pipefail
    exec 2>&1
"""
# What differs between two runs of a `timed` block, or between two machines.
TIMED = re.compile(r" *\d+\.\d+( [nmu]?s\b)?|(?<= )/\S+|\b(baseline|avx2|avx512|neon)\b")
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def commands(block):
    """Each command, with the output that the page shows for it or None."""
    line = r"((?:.*\\\n)*.+)\n"
    if block.language == "sh":
        return [(command, None) for command in re.findall(line, block.text)]
    assert block.text.startswith("$ "), f"{block}: a console block starts with `$ `"
    return re.findall(rf"\$ {line}((?:(?!\$ ).*\n)*)", block.text)


class Reader:
    """Has an environment of its own, which sees the packages of the running one and no package index."""

    def __init__(self, folder, *modules):
        self.home = folder / "home"
        self.home.mkdir(exist_ok=True)
        run(sys.executable, "-m", "venv", "--without-pip", folder / "environment")
        paths = (os.environ.get("PYTHONPATH"), *modules, sysconfig.get_path("purelib"))
        self.options = {
            "cwd": self.home,
            "first": folder / "environment/bin",
            "SHELL_STATE": folder / "state",
            "PYTHONPATH": os.pathsep.join(str(path) for path in paths if path),
            "PIP_NO_INDEX": 1,
            "OPMUX_TUNING_CACHE": folder / "tuning-1.txt",
            "TORCHINDUCTOR_CACHE_DIR": folder / "inductor",
            # These only save time.
            "CMAKE_ARGS": "-DCMAKE_CXX_FLAGS_RELEASE=-O0",
            "TORCHINDUCTOR_COMPILE_THREADS": 1,
            "TORCHINDUCTOR_VEC_ISA_OK": 0,
        }

    def follow(self, page):
        blocks = list(blocks_of(page))
        for block in blocks:
            if block.kind == "file":
                write_files(self.type("pwd").stdout.strip(), {block.path: block.text})
            elif block.kind in ("sh", "console"):
                for command, shown in commands(block):
                    self.check(block, command, shown)
        if any(block.kind in ("python", "pycon") for block in blocks):
            script = shlex.join(("python", str(Path(__file__).with_name("python_session.py")), str(page)))
            self.type(f"PYTHONPATH={shlex.quote(str(ROOT / 'tests'))}:$PYTHONPATH {script}")

    def type(self, command, status=0):
        return run("bash", "-c", SHELL + command, status=status, **self.options)

    def check(self, block, command, shown):
        # opmux is there already. tests/builds/cmake installs it from its source.
        command = command.replace("path/to/opmux", "opmux")
        printed = self.type(command, status=int("error: " in (shown or ""))).stdout
        if shown is not None:
            expected, found = (TIMED.sub("#", text) if "timed" in block.words else text for text in (shown, printed))
            assert doctest.OutputChecker().check_output(expected, found, LOOSELY), (
                f"{block}: `{command}` printed\n{printed}"
            )
