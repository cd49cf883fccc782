"""Tuning on the GPU, of a compiled template and of a Triton kernel."""

import sys

import pytest
import stdops

from opmux import tuning
from support.building import ROOT, run


def test_a_call_that_writes_is_tuned_on_a_side_stream_with_torchs_memory(torch):
    c, a, b = (torch.randint(1, 9, shape).float() for shape in [(9, 70), (9, 40), (40, 70)])
    with torch.cuda.stream(torch.cuda.Stream()), tuning.autotune(seconds_per_config=0.005) as tuner:
        there = [each.cuda() for each in (c, a, b)]
        before = torch.cuda.memory_allocated()
        stdops.addmm_(*there)
        assert torch.equal(there[0].cpu(), c + a @ b)
    (result,) = tuner.results()
    assert [(trial.problem or None, trial.seconds > 0) for trial in result.trials] == [(None, True)] * 3
    # The buffer that clears the L2 cache has come and gone.
    assert (torch.cuda.max_memory_allocated() >= 256 << 20, torch.cuda.memory_allocated()) == (True, before)


def test_a_capture_is_not_tuned(torch):
    x = torch.randint(1, 9, (12, 12)).float()
    there = x.cuda()
    stdops.mm(there, there)
    graph = torch.cuda.CUDAGraph()
    with tuning.autotune() as tuner, torch.cuda.graph(graph):
        result = stdops.mm(there, there)
    graph.replay()
    assert not tuner.results()
    assert torch.equal(result.cpu(), x @ x)


@pytest.mark.needs_device
def test_the_triton_example(torch, require):
    require("triton")
    done = run(sys.executable, ROOT / "examples/triton_tuning/softmax.py", TRITON_INTERPRET=0)
    assert done.stdout.count(", timed") == 2, done.stderr
