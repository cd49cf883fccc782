"""The declarations of tests/fixtures/real_operators, with calls that vLLM takes and one for each of its checks.

An operator's first call passes. Each other call changes some of its arguments, to a value or by a function.
"""

import re
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
import yaml
from torch import bfloat16, float8_e4m3fn, float8_e5m2, float16, float32, float64, int8, int32, int64, uint8

import opmux
from support.building import ROOT, run_python
from support.doubles import build_module
from support.generator import generator

OPS = ROOT / "tests/fixtures/real_operators/ops.yaml"
FORWARDS = {"to_sm75": "turing", "to_sm80": "turing", "to_sm89": "ada", "to_sm90": "hopper"}
FORWARDS |= {"to_sm100": "blackwell", "to_sm120": "blackwell"}


@pytest.fixture(scope="module")
def real(built, tmp_path_factory):
    forward = "::real::scaled_mm_{}(out, a, b, a_scales, b_scales, bias);".format
    bodies = {kernel: forward(family) for kernel, family in FORWARDS.items()}
    entries = yaml.safe_load(OPS.read_text())
    narrowed = {"paged_attention_v1": ["float16", "kv_cache_dtype=auto", "kv_cache_dtype=fp8_e5m2"]}  # 108 of 810
    folder = tmp_path_factory.mktemp("real")
    return build_module("real", entries, folder, built, has_cuda=True, narrowed=narrowed, bodies=bodies)


def maker(dtype):
    return lambda *shape: torch.empty(shape, dtype=dtype)


f8, f16, f32, i8, u8, i32, i64, mask = map(
    maker, (float8_e4m3fn, float16, float32, int8, uint8, int32, int64, torch.bool)
)


def typed(dtype):
    return lambda x: torch.empty_strided(x.shape, x.stride(), dtype=dtype)


def shaped(*shape):
    return lambda x: x.new_empty(shape)


def padded(dim):
    """A slice of a tensor that is wider in that dimension."""
    return lambda x: x.new_empty([n + 4 * (i == dim % x.ndim) for i, n in enumerate(x.shape)]).narrow(
        dim, 0, x.size(dim)
    )


def gapped(x):
    return x.new_empty(*x.shape, 2)[..., 0]


def elsewhere(x):
    return x.to("meta")


def each(names, change):
    return dict.fromkeys(names.split(), change)


class Case(NamedTuple):
    op: str
    arguments: dict
    expected: str


PASSING, REFUSED = [], []


class Operator:
    """`instance` is the kernel's template arguments. In a message, `{}` stands for the name of the changed argument."""

    def __init__(self, name, instance, **arguments):
        self.name, self.arguments = name, arguments
        self.takes(instance)

    def _case(self, expected, changes):
        changed = {name: new(self.arguments[name]) if callable(new) else new for name, new in changes.items()}
        return Case(self.name, self.arguments | changed, expected)

    def takes(self, instance, **changes):
        PASSING.append(self._case(instance, changes))

    def refuses(self, message, **changes):
        REFUSED.append(self._case(message, changes))

    def refuses_each(self, names, change, message):
        for name in names.split():
            self.refuses(message.replace("{}", name), **{name: change})

    def checks_dtypes(self, names):
        self.refuses_each(names, typed(float64), "{} has dtype float64")

    def checks_contiguity(self, names):
        self.refuses_each(names, gapped, "expected a contiguous tensor")

    def checks_devices(self, names):
        self.refuses_each(names, elsewhere, "{} is on meta")


# Activations and norms

op = Operator("silu_and_mul", "float16", result=f16(3, 8), input=f16(3, 16))
op.takes("float32", result=f32(2, 0, 8), input=f32(2, 0, 16))
op.checks_dtypes("result input")
op.refuses("expected [..., 2*D]", input=f16(3, 17))

op = Operator("gelu_new", "float16", out=f16(3, 8), input=f16(3, 8))
op.takes("bfloat16", **each("out input", typed(bfloat16)))
op.checks_dtypes("out input")

op = Operator("rms_norm", "float16", result=f16(3, 8), input=f16(3, 8), weight=f16(8), epsilon=1e-6)
op.takes("float16", input=padded(1))
op.checks_dtypes("result input weight")
op.checks_contiguity("result weight")
op.refuses("expected the strides [..., 1]", input=gapped)

op = Operator("fused_add_rms_norm", "float16 true", input=f16(3, 8), residual=f16(3, 8), weight=f16(8), epsilon=1e-6)
op.takes("float16 false", input=padded(1))
op.takes("float16 false", input=f16(3, 6), residual=f16(3, 6), weight=f16(6))
op.takes("float16 true", input=f16(1, 8), residual=f16(1, 8))
op.checks_dtypes("input residual weight")
op.checks_contiguity("residual weight")

op = Operator(
    "rms_norm_static_fp8_quant", "float16", result=f8(3, 8), input=f16(3, 8), weight=f16(8), scale=f32(1), epsilon=1e-6
)
op.takes("float16", input=padded(1), scale=f32())
op.checks_dtypes("result input weight scale")
op.checks_contiguity("result")

op = Operator(
    "rms_norm_dynamic_per_token_quant",
    "float16 float8_e4m3fn true",
    result=f8(3, 8),
    input=f16(3, 8),
    weight=f16(8),
    scale=f32(3, 1),
    epsilon=1e-6,
    scale_ub=f32(1),
    residual=f16(3, 8),
)
op.takes("float16 int8 false", result=typed(int8), scale_ub=None, residual=None)
op.checks_dtypes("result input weight scale scale_ub residual")
op.checks_contiguity("result input")
op.refuses("only fp8 takes an upper bound", result=typed(int8))

op = Operator(
    "rotary_embedding",
    "float16 true",
    positions=i64(6),
    query=f16(6, 32),
    key=f16(6, 2, 8),
    head_size=8,
    cos_sin_cache=f16(99, 8),
    is_neox=True,
)
BATCHED = {"positions": i64(2, 3), "query": f16(2, 3, 4, 8), "key": f16(2, 3, 16)}
op.takes("float16 false", **BATCHED, is_neox=False)
op.takes("float16 true", query=padded(1), key=None)
op.checks_dtypes("positions query key cos_sin_cache")
op.refuses("`positions.ndim in (1, 2)` is false", positions=i64(1, 2, 3), query=f16(1, 2, 3, 32), key=None)
op.refuses_each("query key", shaped(5, 32), "{} has shape [5, 32]")
op.refuses_each("query key", shaped(6, 36), "{} has shape [6, 36]")
for name in ("query", "key"):
    op.refuses(f"{name} has shape [1, 3, 32]", **BATCHED | {name: f16(1, 3, 32)})
    op.refuses(f"{name} has shape [2, 4, 32]", **BATCHED | {name: f16(2, 4, 32)})
op.refuses("`H % KV == 0` is false for H = 4, KV = 3", key=f16(6, 24))

op = Operator(
    "apply_repetition_penalties_",
    "float32",
    logits=f32(3, 9),
    prompt_mask=mask(3, 9),
    output_mask=mask(3, 9),
    repetition_penalties=f32(3),
)
op.checks_dtypes("logits prompt_mask output_mask repetition_penalties")
op.checks_contiguity("logits prompt_mask output_mask repetition_penalties")

# Attention and its cache

SCALES = {"k_scale": f32(), "v_scale": f32()}
FP8_CACHE = each("key_cache value_cache", typed(uint8))


def paged(size, block):
    caches = {"key_cache": f16(5, 2, size // 8, block, 8), "value_cache": f16(5, 2, size, block)}
    return {"out": f16(3, 4, size), "query": f16(3, 4, size), "block_size": block, **caches}


op = Operator(
    "paged_attention_v1",
    "float16 auto 16 64 false",
    **paged(64, 16),
    num_kv_heads=2,
    scale=1.0,
    block_tables=i32(3, 7),
    seq_lens=i32(3),
    max_seq_len=99,
    **{"alibi_slopes": None, "kv_cache_dtype": "auto", **SCALES, "tp_rank": 0},
    **{f"blocksparse_{name}": 1 for name in ("local_blocks", "vert_stride", "block_size", "head_sliding_step")},
)
for size in (32, 80, 96, 112, 120, 128, 192, 256):
    op.takes(f"float16 auto 8 {size} false", **paged(size, 8))
op.takes("float16 auto 32 64 true", **paged(64, 32), blocksparse_vert_stride=2, alibi_slopes=f32(4))
op.takes("float16 auto 16 64 false", **each("query key_cache value_cache", padded(1)))
op.takes("float16 fp8_e5m2 16 64 false", **FP8_CACHE, kv_cache_dtype="fp8_e5m2")
op.checks_dtypes("query block_tables seq_lens")
op.refuses('kv_cache_dtype is "fp4", expected "auto", "fp8"', kv_cache_dtype="fp4")
op.refuses("block_size is 4, expected 8, 16 or 32", **paged(64, 4))
op.refuses("D is 48 (from query), expected 32, 64, 80", **paged(48, 16))
op.refuses("the cache has another dtype", kv_cache_dtype="fp8")

HEADS = "output prefix_output suffix_output"
op = Operator(
    "merge_attn_states",
    "float16",
    **{name: f16(3, 2, 8) for name in HEADS.split()},
    **{name: f32(2, 3) for name in ("output_lse", "prefix_lse", "suffix_lse")},
)
op.takes("float32", **each(HEADS, lambda _: f32(3, 2, 4)), output_lse=None)
op.checks_dtypes("output output_lse")
op.refuses("a whole number of 16-byte packs (D = 4, T = float16)", **each(HEADS, shaped(3, 2, 4)))
op.refuses_each(HEADS, padded(2), "{} has shape [3, 2, 8] and strides [24, 12, 1], expected the strides [_, D, 1]")
op.refuses_each(HEADS, gapped, "{} has shape [3, 2, 8] and strides [32, 16, 2]")

op = Operator(
    "reshape_and_cache_flash",
    "float16 auto",
    key=f16(3, 2, 8),
    value=f16(3, 2, 8),
    key_cache=f16(5, 4, 2, 8),
    value_cache=f16(5, 4, 2, 8),
    **{"slot_mapping": i64(3), "kv_cache_dtype": "auto", **SCALES},
)
op.takes("float16 auto", **each("key_cache value_cache", lambda _: f16(5, 2, 4, 8).transpose(1, 2)), key=padded(1))
op.takes("float16 fp8_e4m3", **FP8_CACHE, kv_cache_dtype="fp8_e4m3", slot_mapping=i64(2))
op.checks_dtypes("key slot_mapping")
op.refuses("with BLOCK = 64 (from key_cache)", value_cache=padded(1))
op.refuses('kv_cache_dtype is "int8"', kv_cache_dtype="int8")

op = Operator(
    "concat_and_cache_mla",
    "float16 auto",
    kv_c=f16(3, 512),
    k_pe=f16(3, 64),
    kv_cache=f16(5, 4, 576),
    slot_mapping=i64(3),
    kv_cache_dtype="auto",
    scale=f32(),
)
PACKED = {"kv_cache_dtype": "fp8_ds_mla", "kv_cache": u8(5, 4, 656)}
op.takes("float16 fp8_ds_mla", **PACKED)
op.takes("float16 fp8", kv_cache_dtype="fp8", kv_cache=u8(5, 4, 96), kv_c=f16(3, 32))
op.checks_dtypes("kv_c slot_mapping")
op.refuses('kv_cache_dtype is "int8"', kv_cache_dtype="int8")
op.refuses("kv_cache has shape [5, 4, 512]", kv_cache=f16(5, 4, 512))
op.refuses("kv_cache has shape [5, 4, 576]", **PACKED | {"kv_cache": u8(5, 4, 576)})
op.refuses("RANK = 256", **PACKED, kv_c=f16(3, 256))
op.refuses("PE = 32", **PACKED, k_pe=f16(3, 32))
op.refuses("fp8_ds_mla takes 16-bit inputs", **PACKED, **each("kv_c k_pe", typed(float32)))
op.refuses("k_pe has dtype float32", **PACKED, k_pe=typed(float32))

op = Operator(
    "cp_gather_cache",
    "float16",
    src_cache=f16(5, 4, 8),
    dst=f16(9, 8),
    block_table=i32(2, 3),
    cu_seq_lens=i32(3),
    batch_size=2,
    seq_starts=i32(2),
)
op.takes("uint8", src_cache=u8(5, 4, 2, 8), dst=u8(9, 2, 8), seq_starts=None)
op.checks_dtypes("src_cache dst block_table cu_seq_lens seq_starts")
op.checks_devices("dst block_table cu_seq_lens seq_starts")

op = Operator("swap_blocks", "", src=f16(5, 4, 8), dst=f16(9, 4, 8), block_mapping=i64(3, 2))
op.refuses("dst has shape [9, 4, 4]", dst=f16(9, 4, 4))
op.checks_devices("block_mapping")

# Quantisation

op = Operator("static_scaled_fp8_quant", "float16", result=f8(3, 8), input=f16(3, 8), scale=f32(1))
op.takes("float16", **each("result input", padded(1)))
op.checks_dtypes("result input scale")
op.refuses_each("result input", gapped, "{} has shape [3, 8] and strides [16, 2], expected the strides [..., 1]")

op = Operator(
    "dynamic_per_token_scaled_fp8_quant", "float16", result=f8(3, 8), input=f16(3, 8), scale=f32(3, 1), scale_ub=f32(1)
)
op.takes("float16", **each("result input", padded(1)), scale=f32(3), scale_ub=None)
op.checks_dtypes("result input scale scale_ub")
op.refuses_each("result input", gapped, "{} has shape [3, 8] and strides [16, 2], expected the strides [..., 1]")

op = Operator("static_scaled_int8_quant", "float16 true", result=i8(3, 8), input=f16(3, 8), scale=f32(1, 1), azp=i32())
op.takes("float16 false", azp=None)
op.checks_dtypes("result input scale azp")
op.checks_contiguity("result input")
op.refuses_each("scale azp", shaped(2), "is false for {}.numel = 2")

op = Operator(
    "scaled_fp4_quant_sm1xxa",
    "float16",
    output=u8(3, 16),
    input=f16(3, 32),
    output_scale=i32(128, 1),
    input_scale=f32(),
)
op.takes("bfloat16", input=typed(bfloat16))
op.refuses("input has dtype float32", input=typed(float32))
op.refuses("expected [M, 16*GROUPS]", input=f16(3, 24))

op = Operator("permute_cols", "-> float16[2, 3, 16]", A=f16(2, 3, 16), perm=i32(16))
op.checks_dtypes("A perm")
op.checks_contiguity("A")
op.refuses("expected [..., 8*VECTORS]", A=f16(3, 12), perm=i32(12))


def awq(k, n, groups):
    weights = {"_kernel": i32(k, n // 8), "_scaling_factors": f16(groups, n), "_zeros": i32(groups, n // 8)}
    return {"_in_feats": f16(3, k), **weights}


op = Operator("awq_gemm", "true -> float16[3, 128]", **awq(64, 128, 2), split_k_iters=8)
op.takes("false -> float16[3, 192]", **awq(64, 192, 1))
op.checks_dtypes("_in_feats _kernel _scaling_factors _zeros")
op.refuses("`N % 64 == 0` is false for N = 96", **awq(64, 96, 2))
op.refuses("`K / GROUPS % 32 == 0` is false for K = 64, GROUPS = 4", **awq(64, 128, 4))
op.refuses("`N % (K / GROUPS) == 0` is false", **awq(128, 192, 1))

op = Operator(
    "gptq_marlin_repack",
    "4 true -> int32[2, 128]",
    b_q_weight=i32(4, 64),
    perm=i32(32),
    size_k=32,
    size_n=64,
    num_bits=4,
)
op.takes("8 false -> int32[2, 256]", b_q_weight=i32(8, 64), perm=i32(0), num_bits=8)
op.checks_dtypes("b_q_weight perm")
op.checks_contiguity("b_q_weight perm")
op.checks_devices("b_q_weight perm")
op.refuses("`size_k % 16 == 0` is false", size_k=24, b_q_weight=i32(3, 64))
op.refuses("`size_n % 64 == 0` is false", size_n=32, b_q_weight=i32(4, 32))
op.refuses("num_bits is 2, expected 4 or 8", num_bits=2, b_q_weight=i32(2, 64))
op.refuses("b_q_weight has shape [5, 64]", b_q_weight=i32(5, 64))
op.refuses("b_q_weight has shape [4, 128]", b_q_weight=i32(4, 128))

PRODUCT = {"out": f16(4, 32), "a": i8(4, 256), "b": i8(32, 256).T, "a_scales": f32(4, 1), "b_scales": f32(1, 32)}
PRODUCT |= {"bias": f16(32)}
FP8 = each("a b", typed(float8_e4m3fn))
BLOCKS = {"a_scales": f32(2, 4).T, "b_scales": f32(2, 1), "bias": None}

op = Operator("cutlass_scaled_mm", "", **PRODUCT)
op.takes("", a=padded(1), bias=None)
op.refuses_each("out a b", lambda x: x[None], "{} has shape [1, ")
op.refuses("out has shape [5, 32]", out=f16(5, 32))
op.refuses("out has shape [4, 48]", out=f16(4, 48))
op.refuses("b has shape [128, 32]", b=i8(32, 128).T)
op.refuses("expected the strides [_, 1]", a=gapped)
op.refuses("expected the strides [1, 16*B_STEP]", b=i8(256, 32))
op.refuses("expected the strides [1, 16*B_STEP]", b=i8(32, 260).T[:256])
op.refuses("expected the strides [16*OUT_STEP, 1]", out=gapped)
op.refuses("expected the strides [16*OUT_STEP, 1]", out=padded(1))
op.refuses("bias has shape [16]", bias=f16(16))
op.refuses("bias has shape [1, 32]", bias=f16(1, 32))
op.checks_contiguity("bias")

op = Operator("scaled_mm_turing", "int8 float16 true", **PRODUCT)
op.takes("int8 bfloat16 false", out=typed(bfloat16), bias=None)
op.checks_dtypes("out a b a_scales b_scales bias")
op.refuses("a has dtype float8_e4m3fn, expected int8", **FP8)

op = Operator("scaled_mm_ada", "int8 float16 true", **PRODUCT)
op.takes("float8_e4m3fn float16 true", **FP8)
op.checks_dtypes("out a b a_scales b_scales bias")
op.refuses("b has dtype float8_e4m3fn, expected int8", b=typed(float8_e4m3fn))

for family in ("blackwell", "hopper"):
    op = Operator(
        f"scaled_mm_{family}", "float8_e4m3fn float16 true false", **PRODUCT | {"a": f8(4, 256), "b": f8(32, 256).T}
    )
    op.takes("float8_e4m3fn float16 true false", a_scales=f32(), b_scales=f32(32))
    op.takes("float8_e4m3fn float16 false true", **BLOCKS)
    op.checks_dtypes("out a b a_scales b_scales bias")
    op.refuses("a has dtype float8_e5m2", **each("a b", typed(float8_e5m2)))
    op.refuses_each("a_scales b_scales", gapped, "or {}.numel == 1 or")
    op.refuses("a_scales.ndim = 1", **BLOCKS | {"a_scales": f32(8)})
    op.refuses("b_scales.ndim = 1", **BLOCKS | {"b_scales": f32(2)})
    op.refuses("a_scales.shape[1] = 3", **BLOCKS | {"a_scales": f32(4, 3)})
    op.refuses("b_scales.shape[0] = 3", **BLOCKS | {"b_scales": f32(3, 1)})
    op.refuses("`not (BLOCKWISE and BIASED)` is false", **BLOCKS | {"bias": f16(32)})
    if family == "blackwell":
        op.refuses("a has dtype int8", **each("a b", typed(int8)))
op.takes("int8 float16 true false", **each("a b", typed(int8)))
op.refuses("M = 3", **BLOCKS | {"out": f16(3, 32), "a": f8(3, 256), "a_scales": f32(3, 2)})

# Mixtures of experts

op = Operator(
    "topk_softmax",
    "int32 8",
    topk_weights=f32(3, 2),
    topk_indices=i32(3, 2),
    token_expert_indices=i32(3, 2),
    gating_output=f32(3, 8),
)
op.takes("uint32 576", topk_indices=typed(torch.uint32), gating_output=f32(3, 576))
op.takes("int64 other", topk_indices=typed(int64), gating_output=f32(3, 60))
op.checks_dtypes("topk_weights topk_indices token_expert_indices gating_output")

op = Operator("moe_sum", "float16 3", input=f16(5, 3, 8), output=f16(5, 8))
op.takes("float16 other", input=f16(5, 8, 8))
op.checks_dtypes("input output")

op = Operator(
    "moe_align_block_size",
    "int32 true",
    topk_ids=i32(3, 2),
    num_experts=64,
    block_size=16,
    sorted_token_ids=i32(99),
    experts_ids=i32(9),
    num_tokens_post_pad=i32(1),
)
op.takes("int32 false", num_experts=992)
op.takes("uint8 false", topk_ids=u8(512, 2))
op.checks_dtypes("topk_ids sorted_token_ids experts_ids num_tokens_post_pad")
op.refuses("is false for num_experts = 993", num_experts=993)

op = Operator(
    "grouped_topk",
    "float16 -> float16[3, 6] int32[3, 6]",
    scores=f16(3, 64),
    scores_with_bias=f16(3, 64),
    n_group=8,
    topk_group=4,
    topk=6,
    renormalize=True,
    routed_scaling_factor=1.0,
)
op.checks_dtypes("scores_with_bias")
op.refuses("scores_with_bias has shape [1, 3, 64]", scores_with_bias=f16(1, 3, 64))
op.refuses("expected [N, n_group * GROUP_SIZE] with n_group = 7", n_group=7)
op.refuses("`n_group <= 32` is false", n_group=64)
op.refuses("`topk <= 32` is false", topk=33)

# Others


def scan(length, *batch, state=4):
    sequences = {name: f16(*batch, 3, length) for name in ("u", "delta", "z_")}
    return sequences | {"A": f32(3, state), "B": f16(*batch, 1, state, length), "C": f16(*batch, 1, state, length)}


op = Operator(
    "selective_scan_fwd",
    "float16 float16 false false false false false true false",
    **scan(5, 2),
    D_=f32(3),
    delta_bias_=f32(3),
    delta_softplus=True,
    query_start_loc=None,
    cache_indices=i32(2),
    has_initial_state=mask(2),
    ssm_states=f16(9, 3, 4),
    pad_slot_id=-1,
)
RAGGED = scan(5) | {"query_start_loc": i32(3)}
op.takes("float16 float32 false false false false false false true", **RAGGED | {"z_": None}, ssm_states=typed(float32))
op.takes("float16 float16 false false false false true true false", **scan(128, 2))
op.takes("float16 float16 true true false false false true false", **scan(384, 2))
op.takes("float16 float16 true true true true true true false", **scan(4096, 2))
op.checks_dtypes("u delta A B C D_ z_ delta_bias_ cache_indices has_initial_state ssm_states")
op.checks_devices("u delta A B C D_ z_ delta_bias_ cache_indices has_initial_state ssm_states")
op.refuses("query_start_loc has dtype int64", **RAGGED | {"query_start_loc": i64(3)})
op.refuses("query_start_loc is on meta", **RAGGED | {"query_start_loc": elsewhere(i32(3))})
op.refuses_each("u delta B C D_ z_ delta_bias_ ssm_states", gapped, "expected the strides")
op.refuses_each("delta z_", shaped(2, 3, 6), "{} has shape [2, 3, 6]")
op.refuses_each("B C", shaped(3, 4), "{} has shape [3, 4]")
op.refuses_each("B C", shaped(2, 1, 8, 5), "{} has shape [2, 1, 8, 5]")
op.refuses_each("cache_indices has_initial_state", shaped(7), "{} has shape [7]")
op.refuses("cache_indices has shape [2]", **RAGGED | {"query_start_loc": i32(4)})
op.refuses("delta_bias_ has shape [7]", delta_bias_=f32(7))
op.refuses("with DIM = 7 (from D_)", D_=f32(7))
op.refuses("A has shape [7, 4]", A=f32(7, 4))
op.refuses("u.ndim = 3, RAGGED = true", query_start_loc=i32(3))
op.refuses("u.ndim = 2, RAGGED = false", **scan(5), cache_indices=None, has_initial_state=None)
op.refuses("`STATE <= 256` is false", **scan(5, 2, state=257))
op.refuses("is false for State = bfloat16, T = float16", ssm_states=typed(bfloat16))

op = Operator("all_reduce", "float16 true", fa=1, inp=f16(3, 8), out=f16(24), reg_buffer=64, reg_buffer_sz_bytes=48)
op.takes("float32 false", inp=f32(4), out=f32(4), reg_buffer=0, reg_buffer_sz_bytes=0)
op.checks_dtypes("inp out")
op.refuses("inp.numel = 24, out.numel = 16", out=f16(16))
op.refuses("reg_buffer_sz_bytes = 47", reg_buffer_sz_bytes=47)
op.refuses("out.numel = 4, T = float16", inp=f16(4), out=f16(4))


@pytest.mark.parametrize("case", PASSING, ids=lambda case: case.op)
def test_a_good_call_runs_its_instance(real, case):
    results = getattr(real, case.op)(**case.arguments)
    results = [results] if torch.is_tensor(results) else results or []
    made = [f"{str(each.dtype).removeprefix('torch.')}{list(each.shape)}" for each in results]
    _kernel, *instance = real.report()
    assert " ".join([*instance, *["->"] * bool(made), *made]) == case.expected


@pytest.mark.parametrize("case", REFUSED, ids=lambda case: case.op)
def test_a_bad_call_reaches_no_kernel(real, case):
    with pytest.raises(opmux.Error, match=f"^real::{case.op}: .*{re.escape(case.expected)}"):
        getattr(real, case.op)(**case.arguments)
    assert real.report() == []


def test_every_operator_has_both_kinds_of_call_and_three_leave_something():
    names = {entry["func"].partition("(")[0] for entry in yaml.safe_load(OPS.read_text())}
    assert {case.op for case in PASSING} == {case.op for case in REFUSED} == names
    assert len(names - {f"scaled_mm_{family}" for family in FORWARDS.values()}) == 28
    left = re.findall(r"^# Left:.*\n(?:#.*\n)*- func: (\w+)", OPS.read_text(), re.MULTILINE)
    assert left == ["fused_add_rms_norm", "swap_blocks", "all_reduce"]


def test_requirements_rule_instances_out():
    counts = {line.split()[1]: int(line.split()[0]) for line in generator("check", OPS, "--instances").out.splitlines()}
    assert counts["paged_attention_v1"] == 3 * 5 * 3 * 9 * 2
    assert counts["selective_scan_fwd"] == 5 * 5 * 2 * 2 * 2  # of 9 * 16 * 2 * 2 * 2
    assert counts["concat_and_cache_mla"] == 3 * 5 - 1


# With int8, and then with fp8.
BY_ARCHITECTURE = {
    "sm_70": ("no kernel for cuda:0, whose architecture is sm_70",) * 2,
    "sm_75": ("turing_gpu", "expected int8"),
    "sm_80": ("ampere_gpu", "expected int8"),
    "sm_86": ("ampere_gpu", "expected int8"),
    "sm_89": ("ada_gpu", "ada_gpu"),
    "sm_90": ("hopper_gpu", "hopper_gpu"),
    "sm_100": ("expected float8_e4m3fn", "blackwell_sm100_gpu"),
    "sm_103": ("expected float8_e4m3fn", "blackwell_sm100_gpu"),
    "sm_121": ("expected float8_e4m3fn", "blackwell_sm120_gpu"),
}


def test_each_gpu_gets_the_kernel_for_its_architecture(real):
    """A process of its own, since the devices stay registered. They are in host memory."""
    program = f"""
        import opmux, real
        real.pretend_gpus({list(BY_ARCHITECTURE)})
        for index in range({len(BY_ARCHITECTURE)}):
            for dtype in ("int8", "float8_e4m3fn"):
                shapes = [([1, 1], "float16"), ([1, 16], dtype), ([16, 1], dtype), ([], "float32"), ([], "float32")]
                try:
                    real.cutlass_scaled_mm(*(opmux.empty(*each, f"cuda:{{index}}") for each in shapes), None)
                    print(real.report()[0])
                except (opmux.Error, NotImplementedError) as error:
                    print(error)
    """
    lines = run_python(program, PYTHONPATH=Path(real.__file__).parent).stdout.splitlines()
    for line, expected in zip(lines, (each for pair in BY_ARCHITECTURE.values() for each in pair), strict=True):
        assert expected in line
