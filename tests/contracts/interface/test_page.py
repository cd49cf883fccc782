"""docs/interface.md lists all that is public."""

import re
from pathlib import Path

import pytest

from support.building import ROOT

HERE = Path(__file__).parent
LISTED = set(re.findall(r"`(?:gpu/)?([\w.]+)`", (ROOT / "docs" / "interface.md").read_text()))


def text_of(folder, pattern):
    return "\n".join(path.read_text() for path in (ROOT / folder).glob(pattern))


NAMES = {
    "headers": lambda: [
        path.name for path in (ROOT / "csrc/include/opmux").rglob("*.h") if path.parent.name != "detail"
    ],
    "C++ symbols": lambda: re.findall(r"^opmux::(?!detail)(\w+)", (HERE / "symbols.txt").read_text(), re.M),
    "C++ types": lambda: re.findall(r"^(?!detail)(\w+)\W", (HERE / "layouts.txt").read_text(), re.M),
    "Python": lambda: re.findall(r"^(?:class )?opmux(?:\.\w+)*\.(\w+)", (HERE / "python_names.txt").read_text(), re.M),
    "CMake": lambda: re.findall(r"(?:function|macro|option)\((opmux\w+|OPMUX\w+)", text_of(".", "cmake/*.cmake")),
    "Bazel and the environment": lambda: re.findall(r"\b(?:opmux|OPMUX)_\w+", (HERE / "build_names.txt").read_text()),
}


@pytest.mark.parametrize("kind", NAMES)
def test_the_page_lists(kind):
    names = set(NAMES[kind]()) - {"gpu"}
    assert names
    assert names <= LISTED
