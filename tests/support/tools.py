"""Programs that not every machine has. `.ci/run install` installs them all, some into build/tools."""

import os
import shutil

import pytest

from .building import ROOT, run


def find_tool(*names, folder=None):
    """The first of `names` that runs, from build/tools/<folder> or else from PATH. Skips the test if there is none."""
    for name in names:
        places = [ROOT / "build" / "tools" / (folder or name) / "bin", *([] if folder else [os.environ["PATH"]])]
        found = shutil.which(name, path=os.pathsep.join(map(str, places)))
        if found and run(found, "--version", status=None).returncode == 0:  # pyenv has shims that only fail
            return found
    pytest.skip(f"{folder or names[0]} is not installed; `.ci/run install` installs it")


def clang():
    return find_tool("clang++", "clang++-15")


def oldest_cmake():
    """The folder to put first on PATH."""
    return os.path.dirname(find_tool("cmake", folder="cmake3.21"))
