"""What each command of cli.py does. Each imports what only it needs, since imports are much of a short run."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from .model.diagnostics import Diagnostics, InputError

if TYPE_CHECKING:
    from .model.library import Library
    from .receipt import Receipt


def run(command: Callable[[Namespace, Diagnostics], None], options: Namespace) -> int:
    """Reports every mistake, and gives the exit status."""
    gc.disable()  # the model only grows, and collecting would walk it again and again
    atexit.register(gc.freeze)  # nor need Python walk it at exit
    if isinstance(sys.stdout, io.TextIOWrapper):  # source files and JSON are UTF-8 in any locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    diagnostics = Diagnostics()
    with diagnostics:
        command(options, diagnostics)
    if report := _report(diagnostics):
        sys.stderr.write(report)
    return int(diagnostics.has_errors)


def _report(diagnostics: Diagnostics) -> str:
    return "".join(f"{diagnostic}\n" for diagnostic in diagnostics.in_file_order())


def _print(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again at exit
        raise InputError(None, f"cannot write the output: {error.strerror}") from None


def _load(options: Namespace, diagnostics: Diagnostics) -> Library | None:
    """None after any error."""
    from .frontend.loader import Request, load_library
    from .lower.clashes import check_names, is_valid_namespace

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
        backends=None if options.backends is None else options.backends.replace(",", " ").split(),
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


def gen(options: Namespace, diagnostics: Diagnostics, receipt: Receipt) -> None:
    from .emit.outputs import emit_library
    from .emit.cpp.text import NOTICE
    from .writer import remove_generated, write_changed

    if library := _load(options, diagnostics):
        files = emit_library(library, options.shards)
        remove_generated(options.out, set(receipt.earlier_outputs()) - files.keys(), NOTICE)
        receipt.withdraw()
        write_changed(options.out, files | receipt.file(files, _report(diagnostics)))


def check(options: Namespace, diagnostics: Diagnostics) -> None:
    library = _load(options, diagnostics)
    if library and options.json:
        from .emit.summary import emit_summary

        _print(emit_summary(library) + "\n")


def skeleton(options: Namespace, diagnostics: Diagnostics) -> None:
    from .emit.skeleton import emit_skeleton, names_gpu_kernels

    if library := _load(options, diagnostics):
        _print(emit_skeleton(library, for_gpu=options.gpu != "none"))
        if options.gpu == "none" and names_gpu_kernels(library):
            print("opmux: note: there are also GPU kernels; `--gpu cuda` or `--gpu rocm` prints those", file=sys.stderr)


def new(options: Namespace, diagnostics: Diagnostics) -> None:
    from .commands.new_project import new_project

    new_project(options.name)


def import_(options: Namespace, diagnostics: Diagnostics) -> None:
    from .commands.import_operators import import_operators

    import_operators(options.files, options.out, diagnostics)


def schema(options: Namespace, diagnostics: Diagnostics) -> None:
    from .frontend.backend_file import BackendFileReader
    from .json_schema.documents import json_schema

    keys = [BackendFileReader(path, diagnostics).key for path in options.backend_file]
    if not diagnostics.has_errors:
        _print(json_schema(options.kind, keys))
