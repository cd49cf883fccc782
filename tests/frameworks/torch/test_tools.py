"""The tools for kernels, with torch as the caller."""

from pathlib import Path

import numpy as np
import pytest
import torch

import opmux
import opmux.torch
from support.building import run_python

FLOAT4 = torch.float4_e2m1fn_x2


@pytest.fixture(scope="module", autouse=True)
def _registered(toolbox):
    opmux.torch.register(toolbox)


@pytest.fixture(params=["direct", "torch.ops", "inference", "compiled"])
def through(request, toolbox):
    """Runs `function(operators, *arguments)` in each of the ways that a call from torch can take."""

    def run(function, *arguments):
        if request.param == "compiled":
            return torch.compile(function, fullgraph=True)(toolbox, *arguments)
        with torch.inference_mode(request.param == "inference"):
            return function(toolbox if request.param == "direct" else torch.ops.toolbox, *arguments)

    return run


def in_new_process(built, code, **variables):
    return run_python(code, PYTHONPATH=built / "lib", timeout=300, **variables).stdout.splitlines()


def with_older_torch(built, hidden, code):
    return in_new_process(built, code, LD_PRELOAD=built / "lib/libolder_torch.so", HIDDEN_SYMBOLS=hidden)


def test_float4_keeps_its_dtype(through):
    x = torch.tensor([0.5, -6, 1.5, 3])
    pairs, again = through(lambda ops, x: (pairs := ops.pack(x), ops.unpack(pairs)), x)
    assert (pairs.dtype, pairs.view(torch.uint8).tolist()) == (FLOAT4, [0xF1, 0x53])
    assert torch.equal(again, x)
    assert torch.equal(through(lambda ops, pairs: ops.unpack(pairs), pairs), x)


@pytest.mark.parametrize("dtype", [torch.uint4, torch.int4, torch.bits8])
@pytest.mark.parametrize("in_inference", [False, True])
def test_torch_ops_refuses_a_dtype_that_opmux_lacks(dtype, in_inference):
    with (
        torch.inference_mode(in_inference),
        pytest.raises(opmux.Error, match="pairs cannot be used: opmux has no dtype"),
    ):
        torch.ops.toolbox.unpack(torch.empty(2, dtype=dtype))


def test_a_torch_without_float4_still_loads(built):
    code = """
        import opmux.stdops, opmux.torch, pytest, toolbox, torch
        opmux.torch.register(toolbox), opmux.torch.register(opmux.stdops)
        print(torch.ops.stdops.add(torch.ones(1), torch.ones(1)).item())
        with pytest.raises(opmux.Error, match="libtorch is too old for the dtype float4_e2m1fn_x2"):
            toolbox.pack(torch.ones(2))
    """
    assert with_older_torch(built, "aoti_torch_dtype_float4_e2m1fn_x2", code) == ["2.0"]


def test_without_the_shim_float4_keeps_its_dtype_and_uint4_is_refused(built):
    code = """
        import lab, opmux, pytest, torch
        print(lab.duplicate(torch.empty(2, dtype=torch.float4_e2m1fn_x2)).dtype)
        with pytest.raises(opmux.Error, match="opmux has no dtype for torch.uint4"):
            lab.duplicate(torch.empty(2, dtype=torch.uint4))
    """
    assert with_older_torch(built, "aoti_torch_abi_version", code) == [str(FLOAT4)]


@pytest.fixture
def set_num_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def owners(ids):
    """Whose each of these threads is."""
    names = [Path(f"/proc/self/task/{each}/comm").read_text() for each in set(ids.tolist())]
    return sorted("opmux" if name.startswith("opmux") else "other" for name in names)


@pytest.mark.parametrize("only_writes", [False, True])
def test_a_loop_runs_on_as_many_of_torchs_threads_as_it_was_told(through, set_num_threads, only_writes):
    def call(ops, like):
        return ops.thread_ids(like, out=torch.empty(100, dtype=torch.int64)) if only_writes else ops.thread_ids(like)

    for count in (3, 1):
        set_num_threads(count)
        assert owners(through(call, torch.empty(100))) == ["other"] * count


def test_a_caller_other_than_torch_keeps_opmuxs_threads(toolbox, set_num_threads):
    before = owners(toolbox.thread_ids(np.empty(2000)))
    set_num_threads(len(before) + 1)
    assert owners(toolbox.thread_ids(np.empty(2000))) == before == ["opmux"] * (len(before) - 1) + ["other"]


def test_an_exception_comes_back_from_torchs_threads(through, set_num_threads):
    set_num_threads(3)
    with pytest.raises(opmux.Error, match=r"^toolbox::thread_ids: it failed on another thread"):
        through(lambda ops, like: ops.thread_ids(like, True), torch.empty(100))


@pytest.mark.parametrize("in_parent", ["import toolbox; toolbox.thread_ids(like)", ""])
def test_the_child_of_a_fork_does_not_wait_for_torchs_threads(built, in_parent):
    code = f"""
        import os, signal, torch
        torch.set_num_threads(3)
        like = torch.ones(1 << 20).exp()[:100]
        {in_parent}
        if (child := os.fork()) == 0:
            signal.alarm(60)
            import toolbox
            os._exit(len(set(toolbox.thread_ids(like).tolist())))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert in_new_process(built, code) == ["3"]
