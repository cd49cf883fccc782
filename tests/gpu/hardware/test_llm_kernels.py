"""The kernels of examples/llm_kernels against torch's own operators."""

import importlib

import llm
import pytest


@pytest.fixture(scope="module")
def checks(torch):
    return importlib.import_module("support.llm")


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_awkward_shapes_and_strides(torch, device, checks, dtype):
    for check in checks.CHECKS:
        check(llm, getattr(torch, dtype), device)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("width", [4096, 14336])
def test_a_models_widths(torch, dtype, width):
    """Whole packs, which the shapes above seldom have. The reference is the CPU's."""
    functional = torch.nn.functional
    x, residual, weight = (torch.randn(shape).to(getattr(torch, dtype)) for shape in [(5, width), (5, width), (width,)])
    there = [each.cuda() for each in (x, residual, weight)]
    gated = torch.empty(5, width // 2, dtype=x.dtype, device="cuda")
    llm.silu_and_mul(gated, there[0])
    plain = functional.rms_norm(x.float(), [width], weight.float(), 1e-5)
    torch.testing.assert_close(llm.rms_norm(there[0], there[2], 1e-5).cpu(), plain.to(x.dtype))
    llm.fused_add_rms_norm(*there, 1e-5)
    gate, up = x.float().chunk(2, -1)
    normalised = functional.rms_norm((x + residual).float(), [width], weight.float(), 1e-5)
    torch.testing.assert_close(gated.cpu(), (functional.silu(gate) * up).to(x.dtype))
    torch.testing.assert_close(there[0].cpu(), normalised.to(x.dtype))
    assert torch.equal(there[1].cpu(), x + residual)
