"""What a direct call on JAX's arrays returns, where JAX cannot take the kernel's result as it is."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opmux
from opmux_gen.model.dtypes import DTYPES


def result_for_jax(lab, result):
    with opmux.override_kernel(lab.duplicate, "CPU", lambda x: result):
        return lab.duplicate(jnp.ones(1, "float32"))


@pytest.mark.parametrize("value", [np.int64(2**40 + 5), np.uint64(2**63), np.float64(0.1), np.complex128(0.1j)])
@pytest.mark.parametrize("has_64_bits", [False, True])
def test_64_bits_are_never_narrowed(lab, value, has_64_bits):
    jax.config.update("jax_enable_x64", has_64_bits)
    result = result_for_jax(lab, np.array([value]))
    assert isinstance(result, jax.Array if has_64_bits else opmux.Tensor)
    np.testing.assert_array_equal(np.asarray(result), np.array([value]), strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_dtype_is_kept(lab, dtype):
    result = result_for_jax(lab, opmux.empty(2, dtype))
    assert str(result.dtype) == dtype
    assert isinstance(result, opmux.Tensor) == (dtype in ("complex32", "float4_e2m1fn_x2"))


MATRIX = np.arange(12, dtype=np.float32).reshape(3, 4)
VIEWS = {
    "gaps": MATRIX[:, ::2],
    "reversed": MATRIX[::-1],
    "transposed": MATRIX.T,
    "repeated": np.lib.stride_tricks.as_strided(MATRIX, (2, 4), (0, 4)),
    "one row": MATRIX[::5],
    "empty": MATRIX[:0, ::2],
    "unaligned": MATRIX.ravel()[1:],
}


@pytest.mark.parametrize("view", VIEWS)
def test_any_layout_becomes_a_jax_array(lab, view):
    result = result_for_jax(lab, VIEWS[view])
    assert isinstance(result, jax.Array)
    np.testing.assert_array_equal(result + 0, VIEWS[view], strict=True)
