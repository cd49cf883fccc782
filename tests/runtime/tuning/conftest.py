import functools
import importlib

import pytest

from opmux import tuning
from support.building import run_python


@pytest.fixture
def tunable(built):
    """Variant 2 is the fast one, and 0 is the default."""
    module = importlib.import_module("tunable")
    module.behave(["slow", "slow", "fast", "slow"])
    module.take_runs()
    return module


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Also that of any process that the test starts."""
    monkeypatch.setenv("OPMUX_TUNING_CACHE", str(tmp_path / "cache.txt"))
    return tmp_path / "cache.txt"


@pytest.fixture
def autotune(cache):
    """With the fewest runs."""
    return functools.partial(tuning.autotune, seconds_per_config=0)


@pytest.fixture
def runs_of(tunable):
    """The variants that a call runs."""

    def call(function, *arguments, **keywords):
        tunable.take_runs()
        function(*arguments, **keywords)
        return tunable.take_runs()

    return call


@pytest.fixture
def in_new_process(built, cache):
    """Calls `twice` once, after `setup`, and prints the variants that ran."""

    def call(setup="pass", **options):
        code = f"import opmux, tunable; {setup}; tunable.twice(opmux.empty(4, 'int8')); print(tunable.take_runs())"
        return run_python(code, PYTHONPATH=built / "lib", **options)

    return call
