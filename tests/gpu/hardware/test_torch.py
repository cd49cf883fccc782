"""Real torch tensors on the GPU: their allocator, stream and device, by each way of calling.

Inputs are small integers and references are computed on the CPU, so results are exact, and need no kernel of torch's.
"""

import demo
import pytest
import stdops

LONG = 200_000_000  # clock cycles: about a tenth of a second


@pytest.fixture(scope="module", params=["unregistered", "direct", "torch.ops", "inference mode"])
def ops(request, torch):
    """Has `add` and `mm`. Registering is for good, so the unregistered way comes first."""
    import opmux.torch

    if request.param == "direct":
        opmux.torch.register(demo)
        opmux.torch.register(stdops)
    with torch.inference_mode(request.param == "inference mode"):
        yield stdops if request.param in ("unregistered", "direct") else torch.ops.stdops


def matrix(torch):
    return torch.randint(1, 9, (48, 48)).float()


def compute(ops, x):
    return ops.mm(ops.add(x, x, alpha=2), x)


def expected(x):
    return 3 * x @ x


def test_results_come_from_torchs_allocator_and_go_back(torch, ops):
    x = matrix(torch)
    there = x.cuda()
    before = torch.cuda.memory_allocated()
    result = compute(ops, there)
    assert torch.cuda.memory_allocated() == before + result.nbytes
    assert (type(result), result.device) == (torch.Tensor, there.device)
    assert result.untyped_storage().resizable()
    assert torch.equal(result.cpu(), expected(x))
    del result
    assert torch.cuda.memory_allocated() == before


def test_many_calls_take_no_more_memory_than_one(torch, ops):
    ones = torch.ones(5).cuda()
    total = ops.add(ones, ones)
    before = torch.cuda.memory_allocated()
    for _ in range(2000):
        total = ops.add(total, ones)
    assert torch.cuda.memory_allocated() == before
    assert total.cpu().tolist() == [2002] * 5


def test_a_side_stream(torch, ops):
    x = matrix(torch)
    there, new = torch.zeros(48, 48).cuda(), x.cuda()
    compute(ops, there)  # loading a kernel may wait for the whole device
    torch.cuda.synchronize()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        torch.cuda._sleep(LONG)  # a kernel on another stream would still see the zeros
        there.copy_(new)
        result = compute(ops, there)
        assert torch.equal(result.cpu(), expected(x))
    (segment,) = (
        each for each in torch.cuda.memory_snapshot() if 0 <= result.data_ptr() - each["address"] < each["total_size"]
    )
    assert segment["stream"] == side.cuda_stream


def test_record_stream_keeps_a_dropped_result_for_its_reader(torch, ops):
    x = matrix(torch)
    there, other, copy = x.cuda(), matrix(torch).cuda(), torch.zeros(48, 48).cuda()
    result = ops.add(there, there)
    address = result.data_ptr()
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(LONG)
        copy.copy_(result)
        copied = side.record_event()
    result.record_stream(side)
    del result
    assert ops.add(other, other).data_ptr() != address or copied.query()  # on a busy host, the sleep may be over
    side.synchronize()
    assert torch.equal(copy.cpu(), 2 * x)


def test_the_last_gpu_is_used_and_left(torch, ops):
    last = torch.device("cuda", torch.cuda.device_count() - 1)
    x = matrix(torch)
    first = x.cuda()
    result = compute(ops, x.to(last))
    assert (result.device, torch.cuda.current_device()) == (last, first.device.index)
    assert torch.equal(result.cpu(), expected(x))


def test_a_strided_out_gets_its_temporary_from_torch(torch, ops):
    a = torch.arange(300.0)
    buffer, there = torch.zeros(600).cuda(), a.cuda()
    before = torch.cuda.memory_stats()["allocation.all.allocated"]
    (demo if ops is stdops else torch.ops.demo).add(there, there, out=buffer[1::2])
    assert torch.cuda.memory_stats()["allocation.all.allocated"] == before + 1
    assert torch.equal(buffer.cpu(), torch.stack([0 * a, 2 * a], 1).flatten())


def test_a_captured_graph_is_replayed(torch, ops):
    there = matrix(torch).cuda()
    compute(ops, there)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = compute(ops, there)
    for _ in range(3):
        there.copy_(x := matrix(torch))
        graph.replay()
        assert torch.equal(result.cpu(), expected(x))
