import importlib.util
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from support.building import ROOT, WHEEL_SETTINGS, WHEEL_VARIABLES, build, configure, run

SOURCES = ("cmake", "csrc", "python", "tools", "CMakeLists.txt", "pyproject.toml", "README.md", "LICENSE", ".gitignore")


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """A copy of opmux that tests may edit, under another name and with spaces in its path."""
    folder = tmp_path_factory.mktemp("with spaces ") / "third party" / "op mux"
    folder.mkdir(parents=True)
    for name in SOURCES:
        if (ROOT / name).is_dir():  # another worker may be writing bytecode there
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder / name)
    return folder


@pytest.fixture(scope="session")
def python_with(tmp_path_factory):
    """Makes an environment, with spaces in its path, that has only the named packages of the running one."""

    def make(*packages):
        folder = tmp_path_factory.mktemp("env") / "an environment"
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        site_packages = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": folder}))
        for package in packages:
            (site_packages / package).symlink_to(Path(importlib.util.find_spec(package).origin).parent)
        return folder / "bin" / "python"

    return make


@pytest.fixture(scope="session")
def wheelhouse(checkout, tmp_path_factory):
    """opmux's wheel, built from its sdist so that a file missing from either shows, and what it needs from an index."""
    folder = tmp_path_factory.mktemp("wheelhouse")
    command = (sys.executable, "-m", "build", "--no-isolation", *WHEEL_SETTINGS, "--outdir", folder, checkout)
    run(*command, **WHEEL_VARIABLES)
    run(sys.executable, "-m", "pip", "download", "--dest", folder, "PyYAML", "scikit-build-core")
    return folder


@pytest.fixture(scope="session")
def pip_install(wheelhouse):
    """Installs into another environment, from the wheelhouse alone."""

    def install(python, *arguments, **options):
        pip = (sys.executable, "-m", "pip", "--python", python)
        return run(*pip, "install", "--no-index", "--find-links", wheelhouse, *arguments, **options)

    return install


@pytest.fixture(scope="session")
def wheel_python(python_with, pip_install):
    """The interpreter of an environment that has opmux's wheel and PyYAML, and so no pybind11."""
    python = python_with()
    pip_install(python, "opmux")
    return python


@pytest.fixture(scope="session")
def wheel_cmake_dir(wheel_python):
    return Path(run(wheel_python.with_name("opmux"), "--cmake-dir").stdout.strip())


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """What `cmake --install` writes, moved to a path with spaces."""
    folder, built = tmp_path_factory.mktemp("prefix"), ROOT / "build" / "top_level"
    configure(ROOT, built)
    build(built)
    run("cmake", "--install", built, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved prefix")
