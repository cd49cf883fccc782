"""examples/llm_kernels against torch, and one built module on three libraries' arrays."""

import re

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import opmux
from support.building import ROOT
from support.llm import DTYPES, check_fused_add_rms_norm, check_rotary_embedding, check_silu_and_mul


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("check", [check_silu_and_mul, check_fused_add_rms_norm, check_rotary_embedding])
def test_against_torch(llm, check, dtype):
    check(llm, dtype, "cpu")


def test_a_table_of_frequencies_has_one_for_each_pair(llm):
    with pytest.raises(opmux.Error, match=re.escape("D = 3 (from frequencies)")):
        llm.rotary_embedding(torch.arange(3), torch.zeros(3, 2, 8), frequencies=torch.ones(3))


def test_overlapping_slices_are_refused(llm):
    buffer = torch.zeros(3, 4, 8)
    with pytest.raises(opmux.Error, match="key overlaps query"):
        llm.rotary_embedding(torch.arange(3), buffer[:, :3], buffer[:, 2:])


def test_the_kernels_hold_no_check_guard_switch_or_binding():
    for name in ("arithmetic.h", "kernels.cpp", "kernels.cu"):
        source = ROOT / "examples/llm_kernels" / name
        assert not re.search(r"CHECK|require|throw|assert|Guard|switch|dtype\(|pybind|Python", source.read_text())


LIBRARIES = {"numpy": np.asarray, "torch": torch.from_numpy, "jax": jnp.asarray}


@pytest.mark.parametrize("library", LIBRARIES)
def test_one_module_serves_each_library(declared, llm, library):
    array = LIBRARIES[library]
    a, b = np.arange(6, dtype="float32").reshape(2, 3), np.arange(12, dtype="float32").reshape(3, 4)
    product = declared.mm(array(a), array(b))
    assert type(product) is type(array(a))
    assert np.array_equal(np.asarray(product), a @ b)
    assert np.array_equal(np.asarray(declared.cast(array(a), "float16")), a.astype("float16"))
    with pytest.raises(opmux.Error, match=re.escape("b has shape [2, 3], expected [K, N] with K = 3 (from a)")):
        declared.mm(array(a), array(a))

    out = np.zeros((3, 2), "float32")
    llm.silu_and_mul(out, array(b))
    np.testing.assert_allclose(out, b[:, :2] / (1 + np.exp(-b[:, :2])) * b[:, 2:], rtol=1e-6)


def test_jax_arrays_round_trip_narrow_dtypes_and_are_never_written(declared, llm):
    narrow = declared.cast(jnp.array([1.5, -3], jnp.bfloat16), jnp.float8_e4m3fn)
    assert (narrow.dtype, narrow.astype(jnp.float32).tolist()) == (jnp.float8_e4m3fn, [1.5, -3])
    with pytest.raises(opmux.Error, match="out is read-only"):
        llm.silu_and_mul(jnp.zeros(1), jnp.zeros(2))
