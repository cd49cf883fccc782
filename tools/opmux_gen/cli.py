"""The command line of the commands that need no runtime.

Their code is imported only when one runs, so that `--help`, and `gen` with nothing to do, are quick.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from functools import partial

TYPE_CHECKING = False  # importing typing would add a fifth to such a run
if TYPE_CHECKING:
    Commands = argparse._SubParsersAction[argparse.ArgumentParser]

_MOST_SHARDS = 256
_INPUT_OPTIONS = ("ops", "select", "heuristics", "backend_file")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="opmux")
    add_commands(parser.add_subparsers(required=True, metavar="COMMAND"))
    options = parser.parse_args(argv)
    status: int = options.run(options)
    return status


def add_commands(commands: Commands) -> None:
    """Each command's parser sets `run`, which takes the options and gives the exit status."""
    gen = commands.add_parser("gen", help="generate a library's C++ and Python stub")
    _add_inputs(gen, needs_namespace=True)
    gen.add_argument("--out", required=True, metavar="DIR", help="where the files go; unchanged ones are left alone")
    gen.add_argument("--shards", type=_shard_count, default=1, metavar="N", help="split each registration file into N")
    gen.set_defaults(run=_gen)

    check = commands.add_parser("check", help="report every mistake in a library's files")
    _add_inputs(check, needs_namespace=False)
    check.add_argument("--json", action="store_true", help="print the parsed entries")
    check.set_defaults(run=partial(_run, "check"))

    new = commands.add_parser("new", help="write a project that installs and passes its test")
    new.add_argument("name", metavar="NAME", help="the folder, whose last part names the library")
    new.set_defaults(run=partial(_run, "new"))

    import_ = commands.add_parser("import", help="turn TORCH_LIBRARY code into an operator file")
    import_.add_argument("files", nargs="+", metavar="FILE", help="C++ files")
    import_.add_argument("--out", metavar="FILE", help="a new file, in place of standard output")
    import_.set_defaults(run=partial(_run, "import_"))

    skeleton = commands.add_parser("skeleton", help="print the functions to write; with --gpu, those for the GPU")
    _add_inputs(skeleton, needs_namespace=True)
    skeleton.set_defaults(run=partial(_run, "skeleton"))

    schema = commands.add_parser("schema", help="print the JSON Schema of a kind of YAML file, for editors")
    schema.add_argument("kind", choices=("operators", "heuristics", "backend", "selection"))
    schema.add_argument("--backend-file", action="append", default=[], metavar="FILE", help="also accept its key")
    schema.set_defaults(run=partial(_run, "schema"))


def _add_inputs(parser: argparse.ArgumentParser, needs_namespace: bool) -> None:
    add = parser.add_argument
    add("ops", nargs="+", metavar="OPS", help="operator files")
    add("--namespace", required=needs_namespace, metavar="NS", help="the library's name")
    add("--backends", metavar="KEY,...", help="default: CPU and Meta, and CUDA with a GPU; composites are always built")
    add("--gpu", choices=("none", "cuda", "rocm"), default="none", type=str.lower, help="the GPU vendor")
    add("--select", action="append", default=[], metavar="FILE", help="build only what the files select")
    add("--heuristics", action="append", default=[], metavar="FILE", help="compile in the file's template heuristics")
    add("--backend-file", action="append", default=[], metavar="FILE", help="add a backend, in torchgen's format")
    add("--extends", metavar="NS", help="add backends to the operators of this other library")
    add("--allow-unknown-ops", action="store_true", help="only warn of unknown names in selection and backend files")


def _shard_count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= _MOST_SHARDS):
        raise argparse.ArgumentTypeError(f"`{text}` is not a number from 1 to {_MOST_SHARDS}")
    return int(text)


def _run(command: str, options: argparse.Namespace, **more: object) -> int:
    from . import subcommands

    return subcommands.run(partial(getattr(subcommands, command), **more), options)


def _gen(options: argparse.Namespace) -> int:
    from .receipt import Receipt

    given = {name: value for name, value in vars(options).items() if value is not None and name not in ("run", "out")}
    inputs = {name: given.pop(name) for name in _INPUT_OPTIONS}
    receipt = Receipt(options.out, inputs, given)
    warnings = receipt.warnings_if_current()
    if warnings is None:
        return _run("gen", options, receipt=receipt)
    if warnings:
        sys.stderr.write(warnings)
    return 0
