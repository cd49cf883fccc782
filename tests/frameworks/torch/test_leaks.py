"""The leak test's method, for the ways through torch's dispatcher that run Python: autograd, vmap and generators."""

import pytest
import torch
from python.test_leaks import find_leaks, frozen_heap  # noqa: F401 - a fixture

import opmux
import opmux.torch

CALLS = [
    ("torch.autograd.grad(m.mul(leaf, x), leaf, x)", None),
    ("torch.autograd.grad(m.add_all([leaf, x], x), leaf, x)", None),
    ("m.center(leaf)", None),
    ("torch.vmap(m.center)(rows)", None),
    ("ops.noisy(x, generator)", None),
    ("ops.shift_in(state, x)", None),
    ("ops.mul(x, rows)", opmux.Error),
]


@pytest.mark.parametrize(("expression", "raises"), CALLS)
def test_calls(lab, transformed, expression, raises):
    opmux.torch.register(transformed)
    names = {name: torch.ones(2, dtype=torch.float64, requires_grad=name == "leaf") for name in ("x", "state", "leaf")}
    names |= {"rows": torch.ones(3, 2, dtype=torch.float64), "generator": torch.Generator()}
    names |= {"lab": lab, "m": transformed, "ops": torch.ops.transformed, "torch": torch}
    assert find_leaks(expression, raises, names, calls=500) == []
