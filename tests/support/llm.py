"""Compares the kernels of examples/llm_kernels with torch's own operators, on any device."""

import itertools

import torch

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
ROWS = [(), (0,), (3,), (2, 5)]


def sample(shape, dtype, device):
    return torch.randn(shape, generator=torch.Generator().manual_seed(len(shape) + sum(shape))).to(device, dtype)


def check_silu_and_mul(llm, dtype, device):
    for rows in ROWS:
        x, out = sample((*rows, 600), dtype, device), sample((*rows, 300), dtype, device)
        llm.silu_and_mul(out, x)
        gate, up = x.float().chunk(2, -1)
        torch.testing.assert_close(out, (torch.nn.functional.silu(gate) * up).to(dtype))


def check_fused_add_rms_norm(llm, dtype, device):
    for rows in ROWS:
        x, residual = sample((2, *rows, 300), dtype, device)
        weight, total = sample((300,), dtype, device), x + residual
        llm.fused_add_rms_norm(x, residual, weight, epsilon=0.1)
        torch.testing.assert_close(residual, total)
        torch.testing.assert_close(x, torch.nn.functional.rms_norm(total.float(), [300], weight.float(), 0.1).to(dtype))


def rotated(heads, positions, frequencies):
    angles = positions[:, None, None] * frequencies
    turned = torch.complex(*heads.float().chunk(2, -1)) * torch.polar(torch.ones_like(angles), angles)
    return torch.cat([turned.real, turned.imag], -1).to(heads.dtype)


def check_rotary_embedding(llm, dtype, device):
    positions = torch.tensor([0, 9, 2, 31], device=device)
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
