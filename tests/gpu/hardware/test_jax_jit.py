"""Operators inside XLA's programs, where they must launch on XLA's stream."""

import demo
import llm
import numpy as np
import pytest
import stdops

from support.gpu import IS_STAND_IN

SIDE = 32 if IS_STAND_IN else 2048


@pytest.fixture(scope="module", autouse=True)
def _registered(jax):
    import opmux.jax

    for module in (demo, llm, stdops):
        opmux.jax.register(module)


def integers(*shape):
    return np.random.default_rng(shape).integers(1, 5, shape).astype(np.float32)


def test_a_kernel_is_ordered_among_xlas_own(jax):
    @jax.jit
    def compute(ones, x):
        for _ in range(50):  # A kernel on another stream would not wait for these.
            ones = ones @ ones / SIDE
        x = x * ones[0, 0]
        return stdops.mm(stdops.add(x, x, alpha=2), x) + 1

    ones = jax.numpy.ones((SIDE, SIDE))
    for step in range(20):  # XLA may record the program as a graph after the first calls.
        x = integers(48, 48) + step
        np.testing.assert_array_equal(compute(ones, x), 3 * x @ x + 1)


def test_a_loop_and_vmap(jax):
    x = integers(3, 300)
    add_often = jax.jit(lambda row: jax.lax.fori_loop(0, 100, lambda _, total: demo.add(total, row), row))
    np.testing.assert_array_equal(jax.vmap(add_often)(x), 101 * x)


@pytest.mark.parametrize("width", [301, 512])
def test_the_norm_and_its_gradients(jax, width):
    """The backward kernel takes a temporary from XLA, and the gradient of `add` has a kernel of its own."""

    def own_norm(x, weight, epsilon):
        return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + epsilon) * weight

    def results(norm, add):
        def forward_and_backward(x, other, weight, grad):
            y, backward = jax.vjp(lambda x, other, weight: norm(add(x, other), weight, 0.1), x, other, weight)
            return y, *backward(grad)

        x, other, grad = np.random.default_rng(0).normal(size=(3, 2, 35, width)).astype(np.float32)
        return jax.jit(forward_and_backward)(x, other, integers(width), grad)

    ours = results(llm.rms_norm, lambda x, other: stdops.add(x, other, alpha=3))
    for actual, expected in zip(ours, results(own_norm, lambda x, other: x + 3 * other), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def test_an_operator_that_writes_leaves_its_inputs_alone(jax):
    import opmux.jax

    x, residual, weight = map(jax.numpy.asarray, (integers(4, 512), integers(4, 512) + 1, integers(512)))
    normalised, total = jax.jit(opmux.jax.functional(llm.fused_add_rms_norm))(x, residual, weight)
    expected = 2 * integers(4, 512) + 1
    np.testing.assert_array_equal(total, expected)
    rms = np.sqrt((expected**2).mean(-1, keepdims=True))
    np.testing.assert_allclose(normalised, expected / rms * integers(512), rtol=1e-5)
    np.testing.assert_array_equal(x, integers(4, 512))
