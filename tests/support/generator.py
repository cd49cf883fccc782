"""Running the generator: `generator()` runs it in the test's own process, and COMMAND in a new one."""

import contextlib
import gc
import importlib.util
import io
import sys
from pathlib import Path
from typing import NamedTuple

from opmux_gen.cli import main
from support.building import ROOT

COMMAND = (sys.executable, ROOT / "tools/run_generator.py")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def messages(self):
        """The first line of each error and warning."""
        return [line for line in self.err.splitlines() if not line.startswith(" ")]


def generator(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(argument) for argument in arguments])
        finally:
            gc.enable()
    return Outcome(status, out.getvalue(), err.getvalue())


def contents(folder):
    """The bytes of every file in the folder, hidden ones too."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def native_functions():
    """PyTorch's operator file."""
    return Path(importlib.util.find_spec("torchgen").origin).parent / "packaged/ATen/native/native_functions.yaml"


def write_marked(path, text):
    """Writes the text without its `|`, and returns the start of an error message about the place of that mark."""
    before, _, after = text.partition("|")
    path.write_text(f"{before}{after}\n", encoding="utf-8")
    lines = before.split("\n")
    return f"{path}:{len(lines)}:{len(lines[-1]) + 1}: error: "


def assert_one_error(outcome, start, message):
    assert outcome.status == 1
    [found] = outcome.messages
    assert found.startswith(start)
    assert message in found
