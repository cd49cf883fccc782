"""Runs CMake and ninja on the project in cmake/load, which uses the installed package as any other project does."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from .. import _core
from .request import Request, is_library

# An editable install keeps these folders beside the compiled module, and apart from the sources.
_PACKAGE = Path(_core.__file__).parent
_PROJECT = _PACKAGE / "share/cmake/load"
_PROGRESS = re.compile(r"(\[\d+/\d+\]) (?:Building \w+ object .*/(?:with_)?(.*)\.o$|(.*))")


class Build:
    """The build folder of a workspace. The caller holds `lock`."""

    def __init__(self, workspace: Path, request: Request, lock: int, verbose: bool) -> None:
        if not _PROJECT.is_dir():
            raise _core.Error("load() needs opmux's CMake package, which this copy of opmux lacks; install it with pip")
        self.folder = workspace / "build"
        self.binary = self.folder / "kernels.so"
        self._inline = workspace / "inline"
        self._request = request
        self._lock = lock
        self._verbose = verbose
        self._cmake, self._ninja = _find_tools("cmake", "ninja")

    def configure(self) -> None:
        """Writes the texts, and runs CMake unless an earlier build has."""
        self._report(f"building {self._request.name} in {self.folder.parent}")
        self._inline.mkdir(exist_ok=True)
        for name, text in self._request.texts.items():
            path, contents = self._inline / name, text.encode(errors="surrogateescape")
            if not path.exists() or path.read_bytes() != contents:
                path.write_bytes(contents)
        definitions = [f"-D{name}={value}" for name, value in self._settings().items()]
        command = [self._cmake, "-S", str(_PROJECT), "-B", str(self.folder), "-G", "Ninja", *definitions]
        # The build refers to these tools by their paths, which may be those of an environment that is gone.
        finished, line = self.folder / "configured", os.fsencode(shlex.join(command))
        if not (finished.exists() and finished.read_bytes() == line):
            if self.folder.exists():
                shutil.rmtree(self.folder)
            self._run(command)
            finished.write_bytes(line)

    def run(self, stale_objects: Iterable[str]) -> None:
        # The generator always runs, which takes a moment, and leaves unchanged files alone.
        for name in (*stale_objects, "kernels_generated/stamp", self.binary.name):
            (self.folder / name).unlink(missing_ok=True)
        jobs = ["-j", count] if (count := os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL")) else []
        options = ["--verbose"] if self._verbose else []
        if warnings := self._run([self._ninja, "-C", str(self.folder), *jobs, *options]):
            print(warnings, file=sys.stderr, flush=True)

    def dependencies(self) -> dict[str, list[str]]:
        """For each object that has been compiled, its source and all its headers."""
        done = subprocess.run([self._ninja, "-t", "deps"], cwd=self.folder, capture_output=True, check=False)
        if done.returncode:
            raise _core.Error(f"ninja cannot read {self.folder}, so remove it:\n{os.fsdecode(done.stderr)}")
        entries = re.findall(r"^(.*): #deps .*\n((?:    .*\n)*)", os.fsdecode(done.stdout), re.MULTILINE)
        return {name: [os.path.join(self.folder, line[4:]) for line in lines.splitlines()] for name, lines in entries}

    def _settings(self) -> dict[str, str]:
        request = self._request
        for_linker = [flag for flag in request.flags if _is_for_linker(flag)]
        for_compiler = [flag for flag in request.flags if not _is_for_linker(flag)]
        for_gpu = [flag for flag in for_compiler if flag.startswith(("-D", "-U", "-I"))]
        lists = {key.upper(): [str(self._inline / file) for file in files] for key, files in request.files.items()}
        # CMake passes on to the shell what starts with a hyphen, and quotes the rest itself.
        lists["LINK_FLAGS"] = [flag if is_library(flag) else flag[:2] + shlex.quote(flag[2:]) for flag in for_linker]
        lists["LIBRARY_FOLDERS"] = [flag[2:] for flag in for_linker if flag.startswith("-L")]
        for item in (str(self.folder), *(item for items in lists.values() for item in items)):
            if ";" in item:
                raise _core.Error(f"CMake cannot take a path with a semicolon: {item}")
        return {
            "CMAKE_MAKE_PROGRAM": self._ninja,
            "Python_EXECUTABLE": sys.executable,
            "opmux_DIR": str(_PACKAGE / "cmake"),
            "OPMUX_GPU": request.gpu,
            "CMAKE_BUILD_TYPE": "Release",
            # These reach the linker too, as -fopenmp must.
            "CMAKE_CXX_FLAGS_RELEASE": _release_flags(for_compiler),
            **{f"CMAKE_{each}_FLAGS_RELEASE": _release_flags(for_gpu) for each in ("CUDA", "HIP")},
            "LOAD_NAME": request.name,
            **{f"LOAD_{key}": ";".join(items) for key, items in lists.items()},
        }

    def _run(self, command: list[str]) -> str:
        """Shows the progress. Returns what the tools said besides, or raises it if they failed."""
        if self._verbose:
            self._report(shlex.join(command))
        said = []
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "NINJA_STATUS": "[%f/%t] "},
            pass_fds=[self._lock],
            errors="replace",
        ) as process:
            try:
                for line in process.stdout or ():
                    step = _PROGRESS.match(line)
                    if self._verbose:
                        print(line, end="", file=sys.stderr, flush=True)
                    elif step:
                        self._report(f"{step[1]} {step[3] or f'Compiling {step[2]}'}")
                    if not (step or line.startswith(("-- ", "ninja: Entering", "ninja: build stopped"))):
                        said.append(line)
            except BaseException:  # such as KeyboardInterrupt; the lock must outlast the tools
                process.terminate()
                process.wait()
                raise
        # ninja repeats a failed step's name and command before its message.
        message = re.sub(r"^FAILED: .*\n.*\n", "", "".join(said), flags=re.MULTILINE).strip()
        if process.returncode:
            cause = message or f"{shlex.join(command)} ended with the status {process.returncode}"
            raise _core.Error(f"{self._request.name} did not build:\n{cause}")
        return "" if self._verbose else message

    def _report(self, text: str) -> None:
        print(f"opmux: {text}", file=sys.stderr, flush=True)


def _release_flags(flags: list[str]) -> str:
    """CMake writes these into ninja's file as they are, where `$` would start a variable."""
    return shlex.join(["-O3", "-DNDEBUG", *flags]).replace("$", "$$")


def _is_for_linker(flag: str) -> bool:
    """These must follow the objects on the link line."""
    return is_library(flag) or flag.startswith(("-l", "-L", "-Wl,"))


def _find_tools(*names: str) -> list[str]:
    """Prefers those of this Python's environment, which need not be on PATH."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    found = {name: shutil.which(name, path=path) for name in names}
    if missing := [name for name, program in found.items() if not program]:
        command = shlex.join([sys.executable, "-m", "pip", "install", *missing])
        raise _core.Error(f"load() needs {' and '.join(missing)}, which the extra opmux[load] brings; run: {command}")
    return [os.path.abspath(program) for program in found.values() if program]
