"""Eager calls on JAX's arrays. JAX shows no stream, so each side must wait for the other."""

import demo
import numpy as np
import pytest
import stdops

from support.gpu import IS_STAND_IN

SIDE, LENGTH = (64, 1 << 10) if IS_STAND_IN else (4096, 1 << 24)


@pytest.fixture(scope="module")
def slow_one(jax):
    """Gives a 1 that takes the GPU tens of milliseconds, and returns at once."""

    @jax.jit
    def multiply(matrix):
        for _ in range(100):
            matrix = matrix @ matrix / SIDE
        return matrix[0, 0]

    ones = jax.numpy.ones((SIDE, SIDE))
    assert multiply(ones) == 1
    return lambda: multiply(ones)


def full(jax, value):
    return jax.numpy.full(LENGTH, value, "float32")


def test_a_kernel_waits_for_its_input_and_jax_for_the_result(jax, slow_one):
    for value in (1, 2, 3):
        x = full(jax, value) * slow_one()
        result = demo.add(x, x)
        assert isinstance(result, jax.Array)
        assert result.devices() == x.devices()
        np.testing.assert_array_equal(result * 2, 4 * value)


def test_a_dropped_result_outlives_the_computation_that_reads_it(jax, slow_one):
    """There are enough bytes in these results that opmux takes some back on the way."""
    x, other = jax.block_until_ready([full(jax, 1), full(jax, 50)])
    for _ in range(6):
        delay = slow_one()
        product = demo.add(x, x) * delay
        demo.add(other, other)  # It would get the dropped result's memory, and overwrite it.
        np.testing.assert_array_equal(product, 2)


def test_a_dropped_input_outlives_the_kernel_that_reads_it(jax):
    ones = jax.block_until_ready(jax.numpy.ones((SIDE, SIDE)))
    for value in (1, 2, 3):
        for _ in range(3):
            stdops.mm(ones, ones)  # keeps opmux's stream busy
        result = demo.add(full(jax, value), full(jax, value))
        others = [full(jax, 50), full(jax, 50)]  # They would get the dropped inputs' memory.
        np.testing.assert_array_equal(result, 2 * value)
        del others
