"""examples/llm_kernels against torch, and one built module on three libraries' arrays."""

import math
import re

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import opmux
from support.building import ROOT
from support.llm import CHECKS, DTYPES, attended, attention_arguments


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("check", CHECKS)
def test_against_torch(llm, check, dtype):
    check(llm, dtype, "cpu")


def test_a_table_of_frequencies_has_one_for_each_pair(llm):
    with pytest.raises(opmux.Error, match=re.escape("D = 3 (from frequencies)")):
        llm.rotary_embedding(torch.arange(3), torch.zeros(3, 2, 8), frequencies=torch.ones(3))


def test_overlapping_slices_are_refused(llm):
    buffer = torch.zeros(3, 4, 8)
    with pytest.raises(opmux.Error, match="key overlaps query"):
        llm.rotary_embedding(torch.arange(3), buffer[:, :3], buffer[:, 2:])


def test_rows_may_run_backwards_or_repeat(llm):
    x = np.linspace(-2, 2, 24, dtype="float32").reshape(2, 3, 4)
    for view in (x[0, ::-1], x[::-1, ::-1], np.broadcast_to(x[0, 0], (3, 4))):
        out = np.zeros((*view.shape[:-1], 2), "float32")
        llm.silu_and_mul(out, view)
        np.testing.assert_allclose(out, view[..., :2] / (1 + np.exp(-view[..., :2])) * view[..., 2:], rtol=1e-6)


def test_a_row_must_be_contiguous(llm):
    with pytest.raises(opmux.Error, match=re.escape("strides [1, 3], expected the strides [..., 1]")):
        llm.silu_and_mul(torch.zeros(3, 2), torch.zeros(4, 3).T)
    with pytest.raises(opmux.Error, match=re.escape("residual has shape [3, 2] and strides [4, 2]")):
        llm.fused_add_rms_norm(torch.zeros(3, 2), torch.zeros(3, 4)[:, ::2], torch.ones(2))


def test_attention_writes_only_its_slice_of_a_buffer(llm):
    arguments = attention_arguments(0, torch.float32, 64, 16)
    expected = attended(**arguments)
    buffer = torch.ones(*expected.shape[:2], 70)
    llm.paged_attention(**arguments, out=buffer[..., 6:])
    torch.testing.assert_close(buffer, torch.nn.functional.pad(expected, (6, 0), value=1))


def test_attention_takes_scores_whose_exponential_overflows(llm):
    arguments = attention_arguments(1, torch.float32, 64, 16) | {"scale": 30.0}
    torch.testing.assert_close(llm.paged_attention(**arguments), attended(**arguments), atol=1e-3, rtol=1e-3)


def caches(*shape, dtype=torch.float16):
    return dict.fromkeys(("key_cache", "value_cache"), torch.zeros(shape, dtype=dtype))


def small_attention():
    return {
        "query": torch.ones(2, 4, 8, dtype=torch.float16),
        **caches(3, 16, 2, 8),
        "block_tables": torch.zeros(2, 1, dtype=torch.int32),
        "lengths": torch.zeros(2, dtype=torch.int32),
        "scale": 1.0,
    }


def test_attention_takes_an_empty_cache_and_an_empty_batch(llm):
    arguments = small_attention() | caches(0, 16, 2, 8) | {"block_tables": torch.zeros(2, 0, dtype=torch.int32)}
    assert torch.equal(llm.paged_attention(**arguments), torch.zeros(2, 4, 8))
    arguments |= {name: arguments[name][:0] for name in ("query", "block_tables", "lengths")}
    assert llm.paged_attention(**arguments).shape == (0, 4, 8)


FP8 = caches(3, 16, 2, 8, dtype=torch.float8_e4m3fn)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (caches(3, 16, 3, 8), "each key head must serve equally many query heads"),
        (caches(3, 16, 0, 8), "each key head must serve equally many query heads"),
        (caches(3, 16, 2, 4), "HeadSize = 8 (from query)"),
        (caches(3, 16, 2, 257) | {"query": torch.ones(2, 4, 257).half()}, "`HeadSize <= 256` is false"),
        ({"value_cache": torch.zeros(3, 8, 2, 8).half()}, "BlockSize = 16 (from key_cache)"),
        ({"key_cache": torch.zeros(3, 16, 8, 2).half().mT}, "strides [256, 16, 1, 2], expected"),
        ({"query": torch.ones(2, 4, 16).half()[..., ::2]}, "strides [64, 16, 2], expected"),
        ({"value_cache": FP8["value_cache"]}, "`value_cache.dtype == key_cache.dtype` is false"),
        (FP8, "key_cache.dtype = float8_e4m3fn"),
        ({"cache_dtype": "fp8"}, "key_cache.dtype = float16"),
        ({"cache_dtype": "int4"}, "int4"),
        (FP8 | {"cache_dtype": "fp8", "query": torch.ones(2, 4, 8)}, "an fp8 cache needs a query of 16 bits"),
        ({"lengths": torch.zeros(3, dtype=torch.int32)}, "Sequences = 2 (from query)"),
        ({"block_tables": torch.zeros(2, 1, dtype=torch.int64)}, "block_tables has dtype int64"),
    ],
)
def test_attention_refuses_and_writes_nothing(llm, changes, message):
    arguments = small_attention() | changes
    out = torch.ones(arguments["query"].shape, dtype=arguments["query"].dtype)
    with pytest.raises(opmux.Error, match=re.escape(message)):
        llm.paged_attention(**arguments, out=out)
    assert out.eq(1).all()


def test_top_k_keeps_infinite_logits_and_no_masked_ones(llm):
    logits = torch.tensor([1, math.inf, -math.inf, math.inf])
    assert llm.top_k(logits, 4).tokens.tolist() == [1, 3, 0]
    assert llm.top_k(logits, 4, 0.1).tokens.tolist() == [1, 3]
    assert llm.top_k(logits[2:3], 4).tokens.tolist() == []


@pytest.mark.parametrize(
    ("k", "min_p", "message"), [(-1, 0, "k = -1"), (1, 1.5, "min_p = 1.5"), (1, math.nan, "min_p")]
)
def test_top_k_refuses(llm, k, min_p, message):
    with pytest.raises(opmux.Error, match=f"is false for .*{message}"):
        llm.top_k(torch.zeros(3), k, min_p)


def test_the_kernels_hold_no_check_guard_switch_or_binding():
    for name in ("arithmetic.h", "attention.h", "gpu.h", "norm.h", "kernels.cpp", "kernels.cu", "norm.cpp", "norm.cu"):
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
    with pytest.raises(opmux.Error, match=r"silu_and_mul: out is read-only.*opmux\.jax\.functional"):
        llm.silu_and_mul(jnp.zeros(1), jnp.zeros(2))
