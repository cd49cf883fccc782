"""A pytest plugin. It makes the fixture `built` give the finished build in OPMUX_TEST_BUILD."""

import os
from pathlib import Path

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef):
    if fixturedef.argname == "built":
        fixturedef.func = lambda: Path(os.environ["OPMUX_TEST_BUILD"])
