"""Operators inside compiled graphs, between kernels of Inductor's own."""

import demo
import llm
import pytest
import stdops

from support.gpu import IS_STAND_IN


@pytest.fixture(scope="module", autouse=True)
def _registered(torch, require):
    import opmux.torch

    require("triton")
    if IS_STAND_IN:
        # Inductor asks Triton to describe the driver, and copies a graph's inputs with a kernel of torch's.
        require("torch.utils._triton").triton_hash_with_backend = lambda: "stand-in"
        torch._foreach_copy_ = lambda targets, sources: list(map(torch.Tensor.copy_, targets, sources))
    for module in (demo, llm, stdops):
        opmux.torch.register(module)


def layer(x, residual, weight, projection):
    """It has results that opmux allocates, written intermediates, a Scalar and a temporary."""
    x, residual = x * 2, residual + 1
    llm.fused_add_rms_norm(x, residual, weight)
    gated = x.new_empty(x.shape)
    llm.silu_and_mul(gated, stdops.mm(x, projection))
    return stdops.add(gated, residual, alpha=2).tanh()


def only_operators(x, residual, weight, projection):
    """Inductor writes no kernel for it, so the stand-in can run it too."""
    x, residual = stdops.add(x, x), stdops.add(residual, 1)
    llm.fused_add_rms_norm(x, residual, weight)
    gated = x.new_empty(x.shape)
    llm.silu_and_mul(gated, stdops.mm(x, projection))
    return stdops.add(gated, residual, alpha=2)


def check(torch, function, compiled, device, rows):
    on_cpu = [torch.randn(rows, 64), torch.randn(rows, 64), torch.randn(64), torch.randn(64, 128) / 8]
    result = compiled(*(each.to(device) for each in on_cpu))
    torch.testing.assert_close(result.cpu(), function(*on_cpu), rtol=1e-4, atol=1e-4)


def test_one_graph_serves_several_sizes(torch, device):
    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, dynamic=True)
    for rows in (3, 17, 200):
        check(torch, layer, compiled, device, rows)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_gradients_on_a_side_stream(torch, is_compiled):
    """Autograd runs the backward kernels on a thread of its own, and on the stream of the forward call."""

    def results(function, device):
        inputs = [each.to(device, copy=True).requires_grad_() for each in on_cpu]
        y = function(*inputs)
        return [each.detach().cpu() for each in (y, *torch.autograd.grad(y, inputs, grad.to(device)))]

    def ours(x, other, weight, projection):
        return stdops.mm(llm.rms_norm(stdops.add(x, other, alpha=3), weight, 0.1), projection)

    def theirs(x, other, weight, projection):
        return torch.nn.functional.rms_norm(x + 3 * other, [64], weight, 0.1) @ projection

    *on_cpu, grad = (torch.randn(shape) for shape in [(5, 64), (5, 64), (64,), (64, 16), (5, 16)])
    with torch.cuda.stream(torch.cuda.Stream()):
        actual = results(torch.compile(ours, fullgraph=True) if is_compiled else ours, "cuda")
    torch.testing.assert_close(actual, results(theirs, "cpu"), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("function", [only_operators, pytest.param(layer, marks=pytest.mark.needs_device)])
def test_reduce_overhead_over_many_calls(torch, function):
    """Inductor warms up, records and then replays. It checks that each live block of its pool is one that it knows."""
    from torch._dynamo.utils import counters
    from torch._inductor import config, cudagraph_trees

    torch.compiler.reset()
    counters.clear()
    compiled = torch.compile(function, fullgraph=True, dynamic=False, mode="reduce-overhead")
    reserved = []
    with config.patch({"triton.slow_path_cudagraph_asserts": True}), torch.no_grad():
        for call in range(200):
            check(torch, function, compiled, "cuda", (2, 5)[call % 2])
            reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] == reserved[20]
    assert counters["inductor"]["cudagraph_skips"] == 0
    assert len(list(cudagraph_trees.get_manager(0, create_if_none_exists=False).get_roots())) == 2
