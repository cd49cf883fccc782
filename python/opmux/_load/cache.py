"""The cache of builds.

Requests that differ only in what their files contain share a workspace, `<name>-<hash of the rest>`, so that an edit
compiles only what it affects:

    lock, inline/, build/       for one process at a time
    results/<inputs>/*.so       each finished binary, named after its contents, under the hash of the request's files
    results/<inputs>/*.json     the hash of each header that went into one

Only the compiler can say which headers a source needs, so a lookup checks the lists of earlier builds, as ccache does.
A result appears by a rename and never changes, so finding one takes no lock, and starts no program.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from .. import _core
from .build import Build
from .request import Request, gpu_compiler, linked_files

# What CMake and the compilers read from the environment.
_VARIABLES = (
    *("CXX", "CXXFLAGS", "LDFLAGS", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "CMAKE_TOOLCHAIN_FILE"),
    *("CUDACXX", "CUDAFLAGS", "CUDAARCHS", "CUDAHOSTCXX", "CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"),
    *("NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"),
    *("HIPCXX", "HIPFLAGS", "ROCM_PATH", "SDKROOT", "MACOSX_DEPLOYMENT_TARGET"),
)

_Hashes = Mapping[str, str | None]
"""For each file, the hash of its contents, or None if that is unknown."""


def find_or_build(request: Request, verbose: bool) -> Path:
    # ninja and the dynamic loader must both see one name for each file in it.
    workspace = _root().resolve() / f"{request.name}-{_hash_of(_configuration(request))}"
    try:
        if binary := _find(workspace, _given_files(request), request):
            return binary
        with _locked(workspace, request.name) as lock:
            # Another process may have built it meanwhile.
            return _find(workspace, _given_files(request), request) or _build(workspace, request, lock, verbose)
    except OSError as error:
        raise _core.Error(f"cannot build {request.name} in {workspace}: {error}") from None


def _root() -> Path:
    if folder := os.environ.get("OPMUX_BUILD_CACHE"):
        return Path(folder)
    if folder := os.fsdecode(_core.user_cache_folder()):
        return Path(folder, "opmux", "builds")
    raise _core.Error("there is no folder for opmux's builds; set OPMUX_BUILD_CACHE or HOME")


def _configuration(request: Request) -> object:
    """All that a build depends on, other than the contents of files."""
    environment = {name: os.environ.get(name) for name in _VARIABLES}
    compilers = [environment["CXX"] or "c++", request.gpu != "NONE" and gpu_compiler(request.gpu)]
    programs = [shutil.which(word) for command in compilers if command for word in command.split()]
    installed = [
        (path, os.stat(path).st_size, os.stat(path).st_mtime_ns) for path in [_core.__file__, *programs] if path
    ]
    # Machines may share a home folder, and have other processors or GPUs.
    is_for_this_machine = request.gpu != "NONE" or "native" in str((request.flags, environment))
    machine = os.uname().machine, is_for_this_machine and os.uname().nodename
    return request.files, request.flags, request.gpu, environment, installed, machine


def _hash_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]


def _hash_of_file(path: str | Path) -> str | None:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:20]
    except OSError:
        return None


def _given_files(request: Request) -> _Hashes:
    files = [path for paths in request.files.values() for path in paths if path not in request.texts]
    return {path: _hash_of_file(path) for path in (*files, *filter(os.path.isfile, linked_files(request.flags)))}


def _results(workspace: Path, given: _Hashes, request: Request) -> Path:
    return workspace / "results" / _hash_of((given, request.texts))


def _find(workspace: Path, given: _Hashes, request: Request) -> Path | None:
    hash_of_file = functools.cache(_hash_of_file)
    for listing in _results(workspace, given, request).glob("*.json"):
        result = _read_json(listing)
        binary = listing.with_name(f"{result.pop('', None)}.so")
        if hash_of_file(binary) == binary.stem and all(hash_of_file(path) == known for path, known in result.items()):
            return binary
    return None


def _build(workspace: Path, request: Request, lock: int, verbose: bool) -> Path:
    # This is the time by the file system's own clock.
    (workspace / "started").touch()
    start = (workspace / "started").stat().st_ctime_ns
    given = _given_files(request)
    build = Build(workspace, request, lock, verbose)
    build.configure()

    # ninja goes by file times, and would miss a file that was replaced with an older one.
    hash_before = functools.cache(_hash_of_file)
    record = build.folder / "hashes.json"
    known = _read_json(record)
    objects = build.dependencies()
    stale = [name for name, paths in objects.items() if any(hash_before(path) != known.get(path) for path in paths)]
    record.unlink(missing_ok=True)
    try:
        build.run(stale)
    finally:  # what a failed build did compile need not be compiled again
        paths = {path for paths in build.dependencies().values() for path in paths}
        used = {path: _hash_unless_edited(path, start, workspace) for path in sorted(paths)}
        _write(record, json.dumps(used).encode())

    contents = build.binary.read_bytes()
    binary = _results(workspace, given, request) / f"{_hash_of_file(build.binary)}.so"
    _write(binary, contents)
    headers = {path: each for path, each in used.items() if not Path(path).is_relative_to(workspace)}
    # After an edit during the build, nobody knows which text the binary is of. It serves this call, and no later one.
    if all(headers.values()) and all(_hash_unless_edited(path, start, workspace) == given[path] for path in given):
        listing = {"": binary.stem, **headers}
        _write(binary.with_name(f"{_hash_of(listing)}.json"), json.dumps(listing).encode())
    return binary


def _hash_unless_edited(path: str, start: int, workspace: Path) -> str | None:
    """None for a file that has changed since the build began, unless the build itself wrote it."""
    found = _hash_of_file(path)
    return found if found and (os.stat(path).st_ctime_ns <= start or Path(path).is_relative_to(workspace)) else None


def _read_json(path: Path) -> dict[str, str | None]:
    """A file that is missing or damaged only costs a build."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _write(path: Path, contents: bytes) -> None:
    """Needs the lock. A process may have the old file mapped, so it is replaced and never overwritten."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".partial").write_bytes(contents)
    path.with_suffix(".partial").replace(path)


@contextlib.contextmanager
def _locked(workspace: Path, name: str) -> Iterator[int]:
    """The build's programs inherit the descriptor. So if this process is killed, the lock lasts until they end too."""
    workspace.mkdir(parents=True, exist_ok=True)
    with (workspace / "lock").open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"opmux: waiting for another build of {name}", file=sys.stderr, flush=True)
            fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield file.fileno()
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)
