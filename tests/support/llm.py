"""Compares the kernels of examples/llm_kernels with torch's own operators, on any device."""

import itertools
import math
import random

import torch

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
ROWS = [(), (0,), (3,), (2, 5), (4, 2, 3), (70,)]


def sample(shape, dtype, device):
    return torch.randn(shape, generator=torch.Generator().manual_seed(len(shape) + sum(shape))).to(device, dtype)


def layouts(rows, widths, dtype, device):
    """Buffers, each with tensors of these widths in it: contiguous ones, slices of its rows, and transposed slices."""
    flat = sample((math.prod(rows) * sum(widths),), dtype, device)
    parts = flat.split([math.prod(rows) * width for width in widths])
    yield flat, [part.view(*rows, width) for part, width in zip(parts, widths, strict=True)]
    fused = sample((*rows, sum(widths) + 3), dtype, device)
    yield fused, fused[..., 3:].split(widths, -1)
    fused = sample((*rows[::-1], sum(widths) + 3), dtype, device)
    yield fused, fused.permute(*reversed(range(len(rows))), -1)[..., 3:].split(widths, -1)


def copy_with(buffer, *writes):
    """A copy of the buffer, in which each view of it has the value that goes with it."""
    copy = buffer.clone()
    for view, value in writes:
        copy.as_strided(view.shape, view.stride(), view.storage_offset()).copy_(value)
    return copy


def check_silu_and_mul(llm, dtype, device):
    for rows in ROWS:
        for buffer, (x, out) in layouts(rows, [600, 300], dtype, device):
            gate, up = x.float().chunk(2, -1)
            expected = copy_with(buffer, (out, torch.nn.functional.silu(gate) * up))
            llm.silu_and_mul(out, x)
            torch.testing.assert_close(buffer, expected)


def check_fused_add_rms_norm(llm, dtype, device):
    for rows, step in zip(ROWS, itertools.cycle([1, 2])):
        weight = sample((300 * step,), dtype, device)[::step]
        for buffer, (x, residual) in layouts(rows, [300, 300], dtype, device):
            total = x + residual
            normalised = torch.nn.functional.rms_norm(total.float(), [300], weight.float(), 0.1)
            expected = copy_with(buffer, (residual, total), (x, normalised))
            llm.fused_add_rms_norm(x, residual, weight, epsilon=0.1)
            torch.testing.assert_close(buffer, expected)


def check_rms_norm(llm, dtype, device):
    """The widths take single elements and whole packs."""
    for rows, width in itertools.product(ROWS, [301, 2056]):
        x, grad = sample((2, *rows, width), dtype, device)
        weight = sample((width,), dtype, device)
        exact = [each.double().requires_grad_() for each in (x, weight)]
        y = torch.nn.functional.rms_norm(exact[0], [width], exact[1], 0.1)
        expected = [each.to(dtype) for each in (y.detach(), *torch.autograd.grad(y, exact, grad.double()))]
        actual = [llm.rms_norm(x, weight, 0.1), *llm.rms_norm_backward(grad, x, weight, 0.1)]
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=max(torch.finfo(dtype).eps, 1e-5))


def rotated(heads, positions, frequencies):
    angles = positions[:, None, None] * frequencies
    turned = torch.complex(*heads.float().chunk(2, -1)) * torch.polar(torch.ones_like(angles), angles)
    return torch.cat([turned.real, turned.imag], -1).to(heads.dtype)


def check_rotary_embedding(llm, dtype, device):
    positions = torch.tensor([0, 7, 9, 7, 2, 7, 31], device=device)[::2]
    powers = 500 ** (-torch.arange(8, device=device) / 8)
    for with_key, table in itertools.product((True, False), (None, sample((8,), torch.float32, device))):
        frequencies = powers if table is None else table
        fused = sample((4, 7, 16), dtype, device)
        query, key, value = fused.split([3, 2, 2], 1)
        expected = [
            rotated(query, positions, frequencies),
            rotated(key, positions, frequencies) if with_key else key,
            value,
        ]
        expected = torch.cat(expected, 1)
        llm.rotary_embedding(positions, query, key if with_key else None, base=500, frequencies=table)
        torch.testing.assert_close(fused, expected, atol=1e-4, rtol=max(torch.finfo(dtype).eps, 1e-5))


def attention_arguments(seed, dtype, head_size, block_size, cache_dtype="auto", device="cpu"):
    """A random call of paged_attention. What it must not read is a NaN, or a block number far out of range."""
    draw, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    key_heads = draw.choice([1, 2, 3])
    query_heads = key_heads * draw.choice([1, 2, 4])
    lengths = [0, 1, block_size, block_size + 1, draw.randrange(2, 60), draw.randrange(257, 600)]
    draw.shuffle(lengths)
    counts = [math.ceil(length / block_size) for length in lengths]
    blocks = torch.randperm(sum(counts) + 2, generator=generator)

    block_tables = torch.full((len(lengths), max(counts) + 1), -(2**31), dtype=torch.int32)
    cache = torch.full((len(blocks), block_size, 2, key_heads, head_size), math.nan)
    for table, length, own in zip(block_tables, lengths, blocks[2:].split(counts), strict=True):
        table[: len(own)] = own
        tokens = torch.arange(length)
        cache[own[tokens // block_size], tokens % block_size] = torch.randn(
            length, *cache.shape[2:], generator=generator
        )
    cache = cache.to(device, torch.float8_e4m3fn if cache_dtype == "fp8" else dtype)
    key_cache, value_cache = cache.unbind(2)
    if draw.random() < 0.5:  # The other usual layout, in which the slots of one head are together.
        key_cache = key_cache.transpose(1, 2).contiguous().transpose(1, 2)
    fused = torch.randn(len(lengths), query_heads + 2 * key_heads, head_size, generator=generator).to(device, dtype)
    return {
        "query": fused[:, :query_heads],
        "key_cache": key_cache,
        "value_cache": value_cache,
        "block_tables": block_tables.to(device)[:, :-1],
        "lengths": torch.tensor(lengths, dtype=torch.int32, device=device),
        "scale": head_size**-0.5,
        "cache_dtype": cache_dtype,
        "key_scale": draw.uniform(0.5, 2),
        "value_scale": draw.uniform(0.5, 2),
    }


def attended(query, key_cache, value_cache, block_tables, lengths, scale, cache_dtype, key_scale, value_scale):
    results = []
    for heads, table, length in zip(query.double(), block_tables, lengths.tolist(), strict=True):
        blocks = table[: math.ceil(length / key_cache.shape[1])]
        keys, values = (
            cache.double()[blocks].flatten(0, 1)[:length].repeat_interleave(len(heads) // cache.shape[2], 1)
            for cache in (key_cache, value_cache)
        )
        weights = torch.einsum("hd,thd->ht", heads * scale, keys * key_scale).softmax(1)
        results.append(torch.einsum("ht,thd->hd", weights, values * value_scale))
    return torch.stack(results).to(query.dtype)


def check_paged_attention(llm, dtype, device):
    """It reaches each instance, and those for `other` with several sizes."""
    cache_dtypes = ["auto"] if dtype == torch.float32 else ["auto", "fp8"]
    for seed, constants in enumerate(itertools.product([64, 128, 5, 256], [16, 1, 24], cache_dtypes)):
        arguments = attention_arguments(seed, dtype, *constants, device)
        torch.testing.assert_close(llm.paged_attention(**arguments), attended(**arguments))


def likeliest(logits, k, min_p):
    values, tokens = logits.sort(descending=True, stable=True)
    possible = values > -math.inf
    values, tokens = values[possible][:k], tokens[possible][:k]
    probabilities = values.double().softmax(0)
    likely = probabilities >= min_p * probabilities[:1]
    return values[likely], tokens[likely]


def check_top_k(llm, dtype, device):
    for size, k, min_p in itertools.product([0, 1, 7, 1000], [0, 1, 5, 2000], [0, 0.05, 0.6, 1]):
        logits = (sample((size, 2), dtype, device)[:, 0] * 8).round() / 4  # Many are equal.
        logits[2::5], logits[3::11] = -math.inf, math.nan
        for given in (logits, logits.repeat_interleave(2)[::2]):
            kept = tuple(each.cpu() for each in llm.top_k(given, k, min_p))
            torch.testing.assert_close(kept, likeliest(logits.cpu(), k, min_p), rtol=0, atol=0)


CHECKS = [
    check_silu_and_mul,
    check_fused_add_rms_norm,
    check_rms_norm,
    check_rotary_embedding,
    check_paged_attention,
    check_top_k,
]
