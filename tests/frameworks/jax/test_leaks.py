"""The leak test's method, for JAX's arrays and for XLA's handler."""

import jax
import jax.numpy as jnp
import pytest
from python.test_leaks import find_leaks, frozen_heap, refuse  # noqa: F401 - a fixture

import opmux
from opmux.jax import functional

CALLS = [
    ("lab.twice(x)", None),
    ("lab.flipped(x)", None),
    ("lab.negate_(x)", opmux.Error),
    ("wait(mul(y, y))", None),
    ("wait(plus_minus(y, y))", None),
    ("wait(shift_in(y, y))", None),
    ("wait(add_all([y, y], y))", None),
    ("wait(gradient(y))", None),
]


@pytest.fixture(scope="module")
def compiled(m):
    names = {name: jax.jit(getattr(m.transformed, name)) for name in ("mul", "plus_minus", "add_all", "exponential")}
    names["shift_in"] = jax.jit(functional(m.transformed.shift_in))
    names["gradient"] = jax.jit(jax.grad(lambda y: m.transformed.exponential(y).sum()))
    return names | {"lab": m.lab, "wait": jax.block_until_ready}


@pytest.fixture
def names(compiled):
    return compiled | {"x": jnp.ones(2, "float32"), "y": jnp.ones(2, "float64")}


@pytest.mark.parametrize(("expression", "raises"), CALLS)
def test_calls(names, expression, raises):
    assert find_leaks(expression, raises, names, calls=1000) == []


@pytest.mark.parametrize(("kernel", "raises"), [(lambda x: x, None), (refuse, (ValueError, RuntimeError))])
def test_a_python_kernel_under_jit(names, kernel, raises):
    with opmux.override_kernel("transformed::exponential", "CPU", kernel):
        assert find_leaks("wait(exponential(y))", raises, names | {"kernel": kernel}, calls=300) == []
