"""CuPy's arrays: its stream, its memory pool and its strides."""

import demo
import numpy as np
import pytest
import stdops

pytestmark = pytest.mark.needs_device  # CuPy has the CUDA runtime linked in, so the stand-in cannot replace it
random = np.random.default_rng(0)


def matrix(side=80):
    return random.integers(1, 9, (side, side)).astype(np.float32)


def compute(x):
    return stdops.mm(stdops.add(x, x, alpha=2), x)


def test_results_come_from_cupys_pool_and_go_back(cupy):
    there = cupy.asarray(x := matrix())
    pool = cupy.get_default_memory_pool()
    before = pool.used_bytes()
    result = compute(there)
    assert isinstance(result, cupy.ndarray)
    assert pool.used_bytes() == before + result.nbytes
    np.testing.assert_array_equal(result.get(), compute(x))
    del result
    assert pool.used_bytes() == before


def test_a_side_stream(cupy):
    there, new, large = cupy.zeros((80, 80), "float32"), cupy.asarray(x := matrix()), cupy.asarray(matrix(4096))
    stdops.mm(large, large), compute(there)  # loading a kernel may wait for the whole device
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(5):
            stdops.mm(large, large)
        cupy.copyto(there, new)  # a kernel on another stream would still see the zeros
        np.testing.assert_array_equal(compute(there).get(), compute(x))


@pytest.mark.parametrize("dtype", ["float16", "float32", "int64"])
def test_a_reversed_view(cupy, dtype):
    there = cupy.asarray(x := matrix().astype(dtype))
    np.testing.assert_array_equal(stdops.add(there[::-1, ::-2], there[:, :40]).get(), x[::-1, ::-2] + x[:, :40])


def test_a_reversed_view_is_written(cupy):
    there, out = cupy.asarray(x := matrix()[0]), cupy.zeros(80, "float32")
    demo.add(there, there, out=out[::-1])
    np.testing.assert_array_equal(out.get(), 2 * x[::-1])


@pytest.mark.cuda_only  # CuPy cannot capture on ROCm
def test_a_captured_graph_is_replayed(cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        there = cupy.asarray(matrix())
        result = stdops.mm(there, there)
        stream.begin_capture()
        stdops.mm(there, there, out=result)
        graph = stream.end_capture()
        for x in (matrix(), matrix()):
            there.set(x)
            graph.launch(stream)
            np.testing.assert_array_equal(result.get(), x @ x)


def test_an_array_of_cupys_and_a_tensor_of_torchs_in_one_call(cupy, torch):
    there, new = torch.zeros(80).cuda(), torch.ones(80).cuda()
    ones = cupy.ones(80, "float32")
    demo.add(ones, new)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        torch.cuda._sleep(200_000_000)
        there.copy_(new)
        np.testing.assert_array_equal(demo.add(ones, there).get(), 2)
