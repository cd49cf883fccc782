"""Calls the GPU kernels on the arrays of a real library, which the command line names. It needs a GPU."""

import importlib
import importlib.util
import sys

import numpy as np
import stdops

random = np.random.default_rng(0)


def matrix():
    return random.integers(1, 9, (80, 80)).astype(np.float32)


def compute(x):
    return stdops.mm(stdops.add(x, x, alpha=2), x)


def check_llm_kernels():
    import llm

    from support.llm import CHECKS, DTYPES

    for check in CHECKS:
        for dtype in DTYPES:
            check(llm, dtype, "cuda")


def check_torch(torch):
    check_llm_kernels()
    x = matrix()
    with torch.cuda.stream(torch.cuda.Stream()):
        there = torch.zeros(80, 80, device="cuda")
        new = torch.from_numpy(x).cuda()
        torch.cuda._sleep(10**8)  # a kernel on another stream would still see the zeros
        there.copy_(new)
        before = torch.cuda.memory_allocated()
        result = compute(there)
        assert torch.cuda.memory_allocated() > before
        np.testing.assert_array_equal(result.cpu().numpy(), compute(x))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = compute(there)
    for x in (matrix(), matrix()):
        there.copy_(torch.from_numpy(x))
        graph.replay()
        np.testing.assert_array_equal(result.cpu().numpy(), compute(x))


def check_cupy(cupy):
    x = matrix()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        there = cupy.asarray(x)
        before = cupy.get_default_memory_pool().used_bytes()
        result = compute(there)
        assert cupy.get_default_memory_pool().used_bytes() > before
        np.testing.assert_array_equal(result.get(), compute(x))
        stream.begin_capture()
        stdops.mm(there, there, out=result)
        graph = stream.end_capture()
        for x in (matrix(), matrix()):
            there.set(x)
            graph.launch(stream)
            np.testing.assert_array_equal(result.get(), stdops.mm(x, x))


def check_jax(jax):
    x = matrix()
    result = compute(jax.numpy.asarray(x) + 1)
    assert isinstance(result, jax.Array)
    np.testing.assert_array_equal(np.asarray(result * 2), compute(x + 1) * 2)


HAS_GPU = {
    "torch": lambda torch: torch.cuda.is_available(),
    "cupy": lambda cupy: cupy.is_available(),
    "jax": lambda jax: jax.default_backend() == "gpu",
}

if __name__ == "__main__":
    name = sys.argv[1]
    if importlib.util.find_spec(name) and HAS_GPU[name](library := importlib.import_module(name)):
        globals()[f"check_{name}"](library)
    else:
        print(f"skipped: no {name} with GPU support is installed")
