"""The `opmux` command with all of its subcommands. The package _opmux_command starts it."""

from __future__ import annotations

import argparse
import os

from opmux_gen.cli import add_commands

from . import _core, _inspect, _tune


def main() -> int:
    parser = argparse.ArgumentParser(prog="opmux", description="Operators described once in YAML, for every backend.")
    parser.add_argument("--version", action="version", version=f"opmux {_core.VERSION}")
    for folder, holds in (("include", "the C++ headers"), ("cmake", "the CMake package")):
        parser.add_argument(
            f"--{folder}-dir", dest="folder", action="store_const", const=folder, help=f"print the folder of {holds}"
        )
    commands = parser.add_subparsers(metavar="COMMAND")
    add_commands(commands)
    _inspect.add_arguments(commands.add_parser("inspect", help="show which kernel serves each operator and backend"))
    _tune.add_arguments(commands.add_parser("tune", help="time a library's configs on a list of shapes"))

    options = parser.parse_args()
    if options.folder:
        # Beside the compiled module, which in an editable install is not beside this file.
        print(os.path.join(os.path.dirname(_core.__file__), options.folder))
        return 0
    if "run" not in options:
        parser.error("a command is needed")
    status: int = options.run(options)
    return status
