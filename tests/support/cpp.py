"""The C++ test programs of tests/CMakeLists.txt."""

import re

from .building import ROOT, run


def cases_in(source):
    """The names of the TEST cases in a C++ file."""
    return re.findall(r"^TEST\((\w+)\)", source.read_text(), re.MULTILINE)


CASES = [(source.stem, case) for source in sorted(ROOT.glob("tests/runtime/*/*_test.cpp")) for case in cases_in(source)]


def check_case(*command, folder, **variables):
    """Each case has a process, a working folder and a tuning cache of its own. It must print no error."""
    assert run(*command, cwd=folder, timeout=600, OPMUX_TUNING_CACHE=folder / "cache.txt", **variables).stderr == ""
