R"""(The loader, which finds the opmux package for a generated module and checks that the two fit together.

It runs before opmux is known to be installed, so it is no part of that package, and each module carries a copy.
module_entry.cpp includes it and calls import_runtime(). opmux_install_python_module() writes it into an __init__.py
that calls replace_package(). It runs at every import, so it imports other modules only where it needs them.

The first and last lines make this file a C++ raw string literal too, so that C++ can include it with no build step.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


def import_runtime(module: "ModuleType", libopmux: str, version: str, abi: int) -> None:
    """Imports the installed opmux or, if there is none, a private copy. `libopmux` is the loaded library's path."""
    opmux = _import_installed() or _import_private_copy(module, libopmux)
    if opmux is None:
        raise _missing_runtime(module.__name__, version)
    _check_abi(module.__name__, opmux, version, abi)


def replace_package(name: str, folder: str, version: str, abi: int) -> None:
    """Loads the compiled module in `folder` in place of the package `name`.

    It imports opmux first. That loads libopmux from wherever it is installed, and refuses another ABI with a sentence,
    where the dynamic loader could only say that a file or a symbol is missing.
    """
    from importlib.machinery import PathFinder

    if opmux := _import_installed():
        _check_abi(name, opmux, version, abi)
    spec = PathFinder.find_spec(name, [folder])
    if not (spec and spec.loader):
        raise ImportError(f"{name} was built for another Python than {sys.executable}; rebuild it")
    try:
        module = spec.loader.create_module(spec)  # importing importlib.util would take longer than all the rest
    except ImportError as error:
        if f"libopmux_{abi}." in str(error):
            raise _missing_runtime(name, version) from error
        raise
    assert module
    vars(module).update(__spec__=spec, __loader__=spec.loader, __package__=spec.parent, __file__=spec.origin)
    sys.modules[name] = module
    spec.loader.exec_module(module)


def _import_installed() -> "ModuleType | None":
    try:
        import opmux
    except ModuleNotFoundError as error:
        if error.name != "opmux":
            raise
        return None
    return opmux if _is_real_package(opmux) else None


def _is_real_package(module: "ModuleType | None") -> bool:
    """A folder that is merely named opmux, as a subproject's build folder is, imports as a package with no file."""
    return bool(getattr(module, "__file__", None))


def _import_private_copy(module: "ModuleType", libopmux: str) -> "ModuleType | None":
    from importlib import _bootstrap
    from importlib.machinery import PathFinder
    from importlib.util import spec_from_file_location

    lib = os.path.dirname(libopmux)
    # Bazel stages a copy beside the module, a CMake subproject around libopmux, and an install prefix beside libopmux.
    folders = [f"{module.__file__}.staged/opmux", os.path.dirname(lib), os.path.join(lib, "opmux")]
    core = PathFinder.find_spec("_core", folders)
    if not (core and core.origin):
        return None
    spec = spec_from_file_location("opmux", os.path.join(os.path.dirname(core.origin), "__init__.py"))
    # These are the import statement's own two steps, so another thread that imports opmux waits for the whole package.
    # The public way is a finder in sys.meta_path, but removing that could make another thread's import skip a finder.
    with _bootstrap._ModuleLockManager("opmux"):  # type: ignore[attr-defined]
        if not _is_real_package(sys.modules.get("opmux")):
            _bootstrap._load_unlocked(spec)  # type: ignore[attr-defined]
        return sys.modules["opmux"]


def _check_abi(name: str, opmux: "ModuleType", version: str, abi: int) -> None:
    if abi != opmux._core.ABI:
        raise ImportError(
            f"{name} was built for opmux {version} (ABI {abi}), but {opmux.__file__} is opmux "
            f"{opmux._core.VERSION} (ABI {opmux._core.ABI}); rebuild {name}, or install a matching opmux"
        )


def _missing_runtime(name: str, version: str) -> ImportError:
    return ImportError(f"{name} needs the package opmux {version}; install it")


# )"""
