"""The leak test's method, for the casters of <opmux/pybind11.h> and for a load that finds its build in the cache."""

import importlib

import numpy as np
import pytest
from python.test_leaks import KINDS, find_leaks, frozen_heap  # noqa: F401 - a fixture

import opmux

BOUND_CALLS = [
    ("casters.add(x, y)", None),
    ("(casters.same(x), casters.tail(x), casters.fill(x, 1.5), casters.describe(x))", None),
    ("casters.clones([x, y], x)", None),
    ("casters.around(x, lambda: casters.pick(x, y))", None),
    ("(fir.Plan(x).run(y), fir.Plan(x).taps)", None),
    ("casters.fill_and_fail(x)", opmux.Error),
    ("casters.add(x, None)", TypeError),
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("expression", "raises"), BOUND_CALLS)
def test_bound_functions(lab, kind, expression, raises):
    names = {name: importlib.import_module(name) for name in ("lab", "casters", "fir")}
    names |= {name: KINDS[kind](np.ones(3, np.float32)) for name in "xy"}
    assert find_leaks(expression, raises, names, calls=1000) == []


@pytest.mark.slow
def test_loading_what_is_unchanged(lab):
    """A build that is replaced does stay in memory, since a thread may be running it."""
    names = {"lab": lab, "opmux": opmux, "source": "int64_t unchanged::kernels::one() { return 1; }"}
    assert find_leaks("opmux.load_inline('unchanged', '- func: one() -> int', source).one()", None, names, 40) == []
