"""The checked arguments of a load, in the one form that files and texts share."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from .. import _core

_SUFFIXES = {"ops": ".yaml", "heuristics": ".yaml", "sources": ".cpp", "gpu_sources": ".cu"}
_FOLDER_FLAGS = ("-I", "-L", "-isystem", "-iquote")
_JOINABLE_FLAGS = (*_FOLDER_FLAGS, "-D", "-U", "-l")
_LIBRARY = re.compile(r"[^-].*\.(?:a|o|dylib|so(?:\.\d+)*)")


class Request(NamedTuple):
    name: str
    files: dict[str, list[str]]
    """For each argument, such as `ops`: absolute paths, or names in `texts`."""
    texts: dict[str, str]
    """The files that a build must first write."""
    flags: list[str]
    gpu: str

    @classmethod
    def of_files(cls, name: str, arguments: Mapping[str, Any], flags: object, gpu: object) -> Request:
        files = {key: [_existing_file(key, path) for path in _items(key, value)] for key, value in arguments.items()}
        return cls._checked(name, files, {}, flags, gpu)

    @classmethod
    def of_texts(cls, name: str, arguments: Mapping[str, Any], flags: object, gpu: object) -> Request:
        files: dict[str, list[str]] = {key: [] for key in arguments}
        texts = {}
        for key, value in arguments.items():
            for index, text in enumerate(_strings(key, value)):
                file = f"{key}{index or ''}{_SUFFIXES[key]}"
                texts[file] = textwrap.dedent(text) if file.endswith(".yaml") else text
                if not file.endswith(".yaml"):  # a file of its own, so that messages count the text's own lines
                    texts[f"with_{file}"] = f'#include <{name}/kernels.h>\n#include "{file}"\n'
                    file = f"with_{file}"
                files[key].append(file)
        return cls._checked(name, files, texts, flags, gpu)

    @classmethod
    def _checked(
        cls, name: str, files: dict[str, list[str]], texts: dict[str, str], flags: object, gpu: object
    ) -> Request:
        if not isinstance(name, str):
            raise TypeError(f"name must be str, not {type(name).__name__}")
        if not (name.isascii() and name.isidentifier()):
            raise _core.Error(f"`{name}` cannot name a library; it must be an identifier")
        if not files["ops"]:
            raise _core.Error("ops must have at least one operator file")
        return cls(name, files, texts, _flags(flags), _vendor(gpu, bool(files["gpu_sources"])))


def _items(argument: str, value: object) -> list[Any]:
    if isinstance(value, (str, bytes, os.PathLike)):
        return [value]
    if not isinstance(value, Iterable):
        raise TypeError(f"{argument} must be a str or a list, not {type(value).__name__}")
    return list(value)


def _strings(argument: str, value: object) -> list[str]:
    items = _items(argument, value)
    for item in items:
        if not isinstance(item, str):
            raise TypeError(f"{argument} must be text, not {type(item).__name__}")
    return items


def _existing_file(argument: str, given: Any) -> str:
    if not isinstance(given, (str, bytes, os.PathLike)):
        raise TypeError(f"{argument} must be paths, not {type(given).__name__}")
    path = os.path.abspath(os.fsdecode(given))
    if "\n" in path:
        raise _core.Error(f"{argument} must be paths; load_inline() takes text")
    if not os.path.isfile(path):
        raise _core.Error(f"{argument}: there is no file {path}")
    if argument == "sources" and path.endswith((".c", ".cu", ".hip")):  # CMake would pass over it without a word
        remedy = (
            "compile it yourself, and give the object in flags" if path.endswith(".c") else "give it in gpu_sources"
        )
        raise _core.Error(f"sources: {path} is not C++; {remedy}")
    return path


def _flags(given: object) -> list[str]:
    """Joins a pair such as `-I include` into one flag, and makes paths absolute, since the build runs elsewhere."""
    try:
        words = iter(shlex.split(given) if isinstance(given, str) else _strings("flags", given))
    except ValueError as error:
        raise _core.Error(f"flags cannot be split into words: {error}") from None
    flags: list[str] = []
    for word in words:
        flag = word + next(words, "") if word in _JOINABLE_FLAGS else word
        if option := next(filter(flag.startswith, _FOLDER_FLAGS), None):
            flag = option + os.path.abspath(flag.removeprefix(option))
        is_path = is_library(flag) or (flags[-1:] == ["-include"] and os.path.isfile(flag))
        flags.append(os.path.abspath(flag) if is_path else flag)
    return flags


def is_library(flag: str) -> bool:
    return bool(_LIBRARY.fullmatch(flag))


def linked_files(flags: list[str]) -> Iterator[str]:
    """The files whose code the flags may put into the binary. Not all of them exist."""
    folders = [flag[2:] for flag in flags if flag.startswith("-L")]
    for flag in flags:
        for word in flag.split(",") if flag.startswith("-Wl,") else [flag]:
            if is_library(word):
                yield word
            elif word.startswith("-l"):
                name = word[3:] if word.startswith("-l:") else f"lib{word[2:]}.a"
                yield from (os.path.join(folder, name) for folder in folders)


def _vendor(given: object, has_gpu_sources: bool) -> str:
    if given is None and has_gpu_sources:
        given = os.environ.get("OPMUX_GPU") or _installed_vendor()
    vendor = "NONE" if given is None else str(given).upper()
    if vendor not in ("NONE", "CUDA", "ROCM"):
        raise _core.Error(f'gpu must be "cuda", "rocm", "none" or None, not {given!r}')
    return vendor


def _installed_vendor() -> str | None:
    return next((vendor for vendor in ("CUDA", "ROCM") if gpu_compiler(vendor)), None)


def gpu_compiler(vendor: str) -> str | None:
    """A program of the vendor's toolkit, from the places where CMake will look for it."""
    variable, program, root, default = {
        "CUDA": ("CUDACXX", "nvcc", "CUDA_HOME", "/usr/local/cuda"),
        "ROCM": ("HIPCXX", "hipconfig", "ROCM_PATH", "/opt/rocm"),
    }[vendor]
    folders = [os.path.join(os.environ.get(root, default), "bin"), *os.get_exec_path()]
    return os.environ.get(variable) or shutil.which(program, path=os.pathsep.join(folders))
