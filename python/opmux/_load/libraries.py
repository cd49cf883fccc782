"""The libraries that load() has put into this process, and how a new build takes the place of an old one.

A binary can never be unloaded, since a thread may be running its code. So the old build is only retired: the registries
forget it, and the new one registers under the same names.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from .. import _core, _ops


class _Active(NamedTuple):
    binary: Path
    library: _core.LoadedLibrary


_modules: dict[str, ModuleType] = {}
_active: dict[str, _Active] = {}
_opened: set[Path] = set()
_lock = threading.Lock()


def check_replaceable(name: str) -> None:
    """Other C++ code may call a library that was linked or imported, and would go on running its old kernels."""
    with _lock:
        if name not in _active and _core.has_library(name):
            raise _core.Error(f"this process has a library {name} that load() did not build; choose another name")


def activate(name: str, binary: Path) -> ModuleType:
    """There is one module for each name. As with importlib.reload(), it gets the contents of the new build."""
    with _lock:
        earlier = _active.get(name)
        module = _modules.setdefault(name, ModuleType(name, f"The operators of the library {name}."))
        if earlier and earlier.binary == binary:
            return module
        with _following("jax", module), _following("torch", module):
            if earlier:  # first, since a static initialiser in the new binary may register kernels
                _active.pop(name).library.retire()
                _ops.forget_build(earlier.library.describe()[-1])
            try:
                _active[name] = _register(binary)
            except (OSError, _core.Error) as error:
                raise _core.Error(f"{name} was built, but cannot be loaded: {error}") from None
            finally:
                if earlier and name not in _active:
                    _active[name] = _register(earlier.binary)
                if name in _active:
                    _update(module, earlier, _active[name])
        return module


def _register(binary: Path) -> _Active:
    with _unopened(binary) as path:
        ctypes.CDLL(path)
        library = _core.LoadedLibrary(os.fsencode(path))
    try:
        library.register()
    except _core.Error:
        library.retire()  # its operators may be in, and only its heuristics refused
        raise
    return _Active(binary, library)


def _update(module: ModuleType, earlier: _Active | None, active: _Active) -> None:
    """Until now the functions have kept their old operators, so that other threads could go on calling them."""
    attributes, cuda, hip, fingerprint = active.library.describe()
    names = active.library.operator_names()
    if earlier:
        names += earlier.library.operator_names()
        for attribute in earlier.library.describe()[0].keys() - attributes.keys():
            vars(module).pop(attribute, None)
    _ops.look_up_again(name.partition(".")[0] for name in names)
    module.__file__ = str(active.binary)
    _ops.populate_module(module, module.__name__, attributes, cuda, hip, fingerprint, active.binary.stem)


@contextlib.contextmanager
def _unopened(binary: Path) -> Iterator[str]:
    """The binary, or a copy if it has been opened before. The dynamic loader would hand back the retired image."""
    if binary not in _opened:
        _opened.add(binary)
        yield str(binary)
        return
    with tempfile.TemporaryDirectory(dir=binary.parent if os.access(binary.parent, os.W_OK) else None) as folder:
        yield shutil.copy(binary, os.path.join(folder, binary.name))


def _following(framework: str, module: ModuleType) -> contextlib.AbstractContextManager[None]:
    if f"opmux.{framework}._calls" not in sys.modules:
        return contextlib.nullcontext()
    return importlib.import_module(f"opmux.{framework}._reload").following(module)  # type: ignore[no-any-return]
