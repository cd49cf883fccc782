"""The top conftest.py of the released tree. It leaves out the Python tests that left_out.txt names."""

import importlib
import importlib.util
import re
import types
from pathlib import Path

import pytest

TESTS = Path(__file__).parent / "tests"
LEFT_OUT = (TESTS.parent / "left_out.txt").read_text().splitlines()
# Files of mostly public tests import these private modules at their top. The tests that use them are left out.
PRIVATE_IMPORTS = (
    "opmux._autotuner",
    "opmux._tune_rows",
    "opmux_gen.frontend.limits",
    "opmux_gen.frontend.yaml_reader",
    "opmux_gen.subcommands",
)

# A file is left out before it is imported, since the import may fail.
collect_ignore = [TESTS / name for name in LEFT_OUT if "::" not in name]


def refuse(name):
    raise pytest.UsageError(f"left_out.txt: {name} names no test")


def pytest_sessionstart():
    for path in collect_ignore:
        if not (path.is_file() and "def test_" in path.read_text()):
            refuse(path.relative_to(TESTS))
    for module in PRIVATE_IMPORTS:
        if not importlib.util.find_spec(module):
            package, _, name = module.rpartition(".")
            setattr(importlib.import_module(package), name, types.ModuleType(module))


def pytest_collection_modifyitems(config, items):
    """A name without parameters covers all of them, and `*` matches any text."""
    whole_files = {item.path for item in items} if not any("::" in argument for argument in config.args) else set()
    left_out = set()
    for name in LEFT_OUT:
        file, _, test = name.partition("::")
        pattern = re.compile(re.escape(test).replace(r"\*", ".*") + r"(\[.*)?", re.S)
        matches = {item for item in items if item.path == TESTS / file and pattern.fullmatch(item.name)}
        if test and not matches and (TESTS / file in whole_files or not (TESTS / file).exists()):
            refuse(name)
        left_out |= matches
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]
