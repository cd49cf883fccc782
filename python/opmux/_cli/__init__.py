"""The `opmux` command.

The generator supplies most subcommands. This package adds the two that need the runtime, `inspect` and `tune`. The
console script is in _opmux_command, which runs `gen` and `check` without importing this package.
"""

from __future__ import annotations

import argparse
import os

from opmux_gen.cli import add_commands

from .. import _core
from . import inspect, tune


def main() -> int:
    parser = argparse.ArgumentParser(prog="opmux", description="Operators described once in YAML, for every backend.")
    parser.add_argument("--version", action="version", version=f"opmux {_core.VERSION}")
    for folder, holds in (("include", "the C++ headers"), ("cmake", "the CMake package")):
        parser.add_argument(
            f"--{folder}-dir", dest="folder", action="store_const", const=folder, help=f"print the folder of {holds}"
        )
    commands = parser.add_subparsers(metavar="COMMAND")
    add_commands(commands)
    inspect.add_arguments(commands.add_parser("inspect", help="show which kernel serves each operator and backend"))
    tune.add_arguments(commands.add_parser("tune", help="time a library's configs on a list of shapes"))

    options = parser.parse_args()
    if options.folder:
        # The folders are beside the compiled module, which an editable install keeps apart from the sources.
        print(os.path.join(os.path.dirname(_core.__file__), options.folder))
        return 0
    if "run" not in options:
        parser.error("a command is needed")
    status: int = options.run(options)
    return status
