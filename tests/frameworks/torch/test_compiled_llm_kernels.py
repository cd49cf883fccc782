"""Paged attention and top-k of examples/llm_kernels under torch.compile, with dynamic sizes."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

import opmux
from support.llm import attended, attention_arguments, likeliest, sample

pytestmark = pytest.mark.usefixtures("registered")
BACKENDS = ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("cache_dtype", ["auto", "fp8"])
def test_one_compilation_serves_each_head_size_and_block_size(llm, cache_dtype, backend):
    scales = {"scale": 0.125, "cache_dtype": cache_dtype, "key_scale": 0.5, "value_scale": 2.0}

    def attend(fused, key_cache, value_cache, block_tables, lengths):
        query = fused[:, : -2 * key_cache.shape[2]]
        return llm.paged_attention(query, key_cache, value_cache, block_tables, lengths, 0.125, cache_dtype, 0.5, 2.0)

    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(attend, backend=counter, fullgraph=True, dynamic=True)
    for head_size, block_size in [(64, 16), (128, 16), (40, 8), (64, 24)]:
        # One seed gives one number of heads. torch would compile again for a size of 1.
        arguments = attention_arguments(5, torch.bfloat16, head_size, block_size, cache_dtype) | scales
        rest = [arguments[name].contiguous() for name in ("key_cache", "value_cache", "block_tables", "lengths")]
        fused = arguments["query"]._base
        torch.testing.assert_close(compiled(fused, *rest), attended(**arguments))
    with pytest.raises(opmux.Error, match="each key head must serve equally many query heads"):
        compiled(fused[:, 1:].contiguous(), *rest)
    assert counter.frame_count == 1


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_number_of_tokens_that_top_k_keeps_is_unbacked(llm, backend):
    def candidates(logits, k):
        values, tokens = llm.top_k(logits, k, 0.3)
        return values * 2, tokens

    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(candidates, backend=counter, fullgraph=True, dynamic=True)
    inputs = [(sample((size,), torch.float32, "cpu"), k) for size, k in [(50, 4), (90, 70), (3, 8)]]
    inputs += [(torch.full((6,), -torch.inf), 4), (torch.tensor([0.0, 9, 0]), 2)]
    sizes = set()
    for logits, k in inputs:
        values, tokens = likeliest(logits, k, 0.3)
        torch.testing.assert_close(compiled(logits, k), (values * 2, tokens))
        sizes.add(len(tokens))
    assert sizes > {0, 1, 4}
    assert counter.frame_count == 1
    (results,) = counter.graphs[0].graph.output_node().args
    assert free_unbacked_symbols(results[-1].meta["example_value"].shape[0])
