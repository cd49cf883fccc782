"""The commands that need no runtime, and the generator's entry point.

`gen` loads the YAML into a model (frontend/), checks that its names are valid C++ (lower/), turns it into text (emit/)
and writes the files that changed (writer.py). A command reports mistakes to a Diagnostics, which prints them all at the
end and decides the exit status.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from functools import wraps

from .emit.cpp.text import NOTICE
from .emit.outputs import emit_library
from .frontend.backends import BackendFileReader
from .frontend.limits import MAX_MESSAGES
from .frontend.loader import Request, load_library
from .json_schema import FILE_KINDS
from .lower.clashes import check_names, is_valid_namespace
from .model.backend import KNOWN_KEYS, BackendFile, BackendIndex
from .model.diagnostics import Diagnostics, InputError, Location, Source
from .model.heuristics import Heuristics
from .model.library import Library
from .writer import write_changed, write_outputs

_MOST_SHARDS = 256


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="opmux")
    add_commands(parser.add_subparsers(required=True, metavar="COMMAND"))
    options = parser.parse_args(argv)
    status: int = options.run(options)
    return status


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Each command's parser sets `run`, a function from the options to the exit status."""
    gen = commands.add_parser("gen", help="generate a library's C++ and Python stub")
    _add_inputs(gen, needs_namespace=True)
    gen.add_argument("--out", required=True, metavar="DIR", help="where the files go; unchanged ones are left alone")
    gen.add_argument("--shards", type=_shard_count, default=1, metavar="N", help="split each registration file into N")
    # Private to the CMake and Bazel rules. emit_library() describes the first two.
    gen.add_argument("--translation-units", type=int, nargs="?", const=0, help=argparse.SUPPRESS)
    gen.add_argument("--source-folder", default="", help=argparse.SUPPRESS)
    gen.add_argument("--list-outputs", dest="run", action="store_const", const=_list_outputs, help=argparse.SUPPRESS)
    gen.set_defaults(run=_gen)

    check = commands.add_parser("check", help="report the mistakes in a library's files")
    _add_inputs(check, needs_namespace=False)
    check.add_argument("--json", action="store_true", help="print the parsed entries")
    check.add_argument("--instances", action="store_true", help="print how many instances each kernel compiles")
    check.set_defaults(run=_check, gpu=None)

    new = commands.add_parser("new", help="write a project that installs and passes its test")
    new.add_argument("name", metavar="NAME", help="the folder, whose last part names the library")
    new.set_defaults(run=_new)

    import_ = commands.add_parser("import", help="turn TORCH_LIBRARY or pybind11 code into an operator file")
    import_.add_argument(
        "files", nargs="+", metavar="FILE", help="the C++ files that bind functions, and that declare them"
    )
    import_.add_argument("--out", metavar="FILE", help="a new file, in place of standard output")
    import_.set_defaults(run=_import)

    table = commands.add_parser("import-table", help="turn tables of tuned configs into a heuristics file")
    add = table.add_argument
    add("files", nargs="+", metavar="FILE", help="JSON files of vLLM or SGLang, or CSV files")
    add("--template", required=True, metavar="NAME", help="the template that the rows are for")
    add("--out", metavar="FILE", help="a new file, in place of standard output")
    add("--device", default="cuda", type=str.lower, help="the rows' device; default: cuda, which is also AMD's")
    add = table.add_argument_group("for CSV files").add_argument
    add("--at", type=_words, default=[], metavar="M,N,...", help="the columns that make a point")
    add("--params", type=_words, default=[], metavar="A,B,...", help="the columns that make a config")
    add(
        "--nearest", type=_words, default=[], metavar="M[=up],...", help="those of --at in which the nearest row serves"
    )
    add("--column", action="append", default=[], metavar="OLD=NEW", help="rename a column, or make it a row's arch")
    table.set_defaults(run=_import_table)

    skeleton = commands.add_parser("skeleton", help="print the functions to write; with --gpu, those for the GPU")
    _add_inputs(skeleton, needs_namespace=True)
    skeleton.set_defaults(run=_skeleton)

    schema = commands.add_parser("schema", help="print the JSON Schema of a kind of YAML file, for editors")
    schema.add_argument("kind", choices=FILE_KINDS)
    schema.add_argument("--backend-file", action="append", default=[], metavar="FILE", help="also accept its key")
    schema.set_defaults(run=_schema)


def _add_inputs(parser: argparse.ArgumentParser, needs_namespace: bool) -> None:
    add = parser.add_argument
    add("ops", nargs="+", metavar="OPS", help="operator files")
    add("--namespace", required=needs_namespace, metavar="NS", help="the library's name")
    backends_help = "default: CPU and Meta, and CUDA with a GPU; composites are always built"
    add("--backends", type=_words, metavar="KEY,...", help=backends_help)
    add("--gpu", choices=("none", "cuda", "rocm"), default="none", type=str.lower, help="the GPU vendor")
    add("--select", action="append", default=[], metavar="FILE", help="build only what the files select")
    add("--heuristics", action="append", default=[], metavar="FILE", help="compile in the file's template heuristics")
    add("--backend-file", action="append", default=[], metavar="FILE", help="add a backend, in torchgen's format")
    add("--extends", metavar="NS", help="add backends to the operators of this other library")
    add("--allow-unknown-ops", action="store_true", help="only warn of unknown names in selection and backend files")


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _shard_count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= _MOST_SHARDS):
        raise argparse.ArgumentTypeError(f"`{text}` is not a number from 1 to {_MOST_SHARDS}")
    return int(text)


def _command(function: Callable[[argparse.Namespace, Diagnostics], None]) -> Callable[[argparse.Namespace], int]:
    """Makes a command print its diagnostics, and return the exit status."""

    @wraps(function)
    def run(options: argparse.Namespace) -> int:
        gc.disable()  # the model only grows, so a collection would walk it and free nothing
        atexit.register(gc.freeze)  # the same goes for the collection at exit
        if isinstance(sys.stdout, io.TextIOWrapper):  # source files and JSON are UTF-8 in any locale
            sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
        diagnostics = Diagnostics()
        with diagnostics.up_to(MAX_MESSAGES):
            function(options, diagnostics)
        if report := diagnostics.report():  # a build tool may have closed standard error
            sys.stderr.write(report)
        return int(diagnostics.has_errors)

    return run


@_command
def _gen(options: argparse.Namespace, diagnostics: Diagnostics) -> None:
    if library := _load(options, diagnostics):
        write_outputs(options.out, _emit(library, options), NOTICE)


@_command
def _list_outputs(options: argparse.Namespace, diagnostics: Diagnostics) -> None:
    """Prints the names that `gen` would write. It reads no input, but emits a library in which each one is empty."""
    # An unread backend file may add any key. `gen` refuses one that it does not add.
    named = options.backends if options.backend_file and options.backends else ()
    unread_keys = [key for key in named if key.isidentifier() and key not in KNOWN_KEYS]
    request = Request([], options.namespace, options.backends, options.gpu, extends=options.extends, keys=unread_keys)
    library = load_library(request, diagnostics)
    for path in options.backend_file:
        file = BackendFile(os.path.basename(path), Location(Source(path, "")), "", "", False, ())
        library = library._replace(backends=(*library.backends, BackendIndex("Unknown", {}, file=file)))
    library = library._replace(heuristics=Heuristics((), ()) if options.heuristics else None)
    _print("\n".join(_emit(library, options)) + "\n")


# Every build runs `gen`, so the other commands import their own code and do not slow it down.


@_command
def _check(options: argparse.Namespace, diagnostics: Diagnostics) -> None:
    from .emit.summary import emit_instance_counts, emit_summary

    options.gpu = options.gpu or ("cuda" if options.instances else "none")  # instances matter most on a GPU
    library = _load(options, diagnostics)
    if library and options.instances:
        _print(emit_instance_counts(library, options.json) + "\n")
    elif library and options.json:
        _print(emit_summary(library) + "\n")


@_command
def _skeleton(options: argparse.Namespace, diagnostics: Diagnostics) -> None:
    from .emit.cpp.skeleton import emit_skeleton, names_gpu_kernels

    if library := _load(options, diagnostics):
        _print(emit_skeleton(library, for_gpu=options.gpu != "none"))
        if options.gpu == "none" and names_gpu_kernels(library):
            print("opmux: note: there are also GPU kernels; `--gpu cuda` or `--gpu rocm` prints those", file=sys.stderr)


@_command
def _new(options: argparse.Namespace, diagnostics: Diagnostics) -> None:
    from .commands.new_project import new_project

    new_project(options.name)


@_command
def _import(options: argparse.Namespace, diagnostics: Diagnostics) -> None:
    from .commands.import_operators import import_operators

    _write_new(options.out, lambda: import_operators(options.files, diagnostics))


@_command
def _import_table(options: argparse.Namespace, diagnostics: Diagnostics) -> None:
    from .commands.import_table import import_tables

    _write_new(options.out, lambda: import_tables(options, diagnostics))


@_command
def _schema(options: argparse.Namespace, diagnostics: Diagnostics) -> None:
    from .json_schema.documents import json_schema

    keys = [BackendFileReader(path, diagnostics).key for path in options.backend_file]
    if not diagnostics.has_errors:
        _print(json_schema(options.kind, keys))


def _load(options: argparse.Namespace, diagnostics: Diagnostics) -> Library | None:
    """The library that the options describe, or None after any error."""
    for name in (options.namespace, options.extends):
        if name is not None and not is_valid_namespace(name):
            diagnostics.error(None, f"`{name}` cannot name a library; it must be an identifier that is free in C++")
    if options.extends and options.extends == options.namespace:
        diagnostics.error(None, "a library that extends another needs a name of its own")
    if diagnostics.has_errors:
        return None
    request = Request(
        options.ops,
        options.namespace,
        backends=options.backends,
        gpu=options.gpu,
        selection_files=options.select,
        backend_files=options.backend_file,
        allow_unknown_ops=options.allow_unknown_ops,
        extends=options.extends,
        heuristics_files=options.heuristics,
    )
    library = load_library(request, diagnostics)
    check_names(library, diagnostics)
    return None if diagnostics.has_errors else library


def _emit(library: Library, options: argparse.Namespace) -> dict[str, str]:
    return emit_library(library, options.shards, options.source_folder, options.translation_units)


def _write_new(path: str | None, make_text: Callable[[], str | None]) -> None:
    """To a file that must not exist yet, or to standard output. With no text, nothing is written."""
    if path and os.path.lexists(path):
        raise InputError(None, f"{path} exists already; choose another file, or remove it")
    text = make_text()
    if text and path:
        write_changed(os.path.dirname(path) or os.curdir, {os.path.basename(path): text})
    elif text:
        _print(text)


def _print(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would flush again at exit, and fail
        raise InputError(None, f"cannot write the output: {error.strerror}") from None
