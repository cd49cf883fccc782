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


def torchs_seeds(seed, count):
    generator = torch.Generator().manual_seed(seed)
    return [torch.empty((), dtype=torch.int64).random_(generator=generator).item() for _ in range(count)]


def draw_four_times(ops, like, generator=None):
    """Equal calls, which a compiler would like to merge, on constants, which it would like to fold."""
    written = [torch.zeros(2, 2, dtype=torch.int64) for _ in range(2)]
    for out in written:
        ops.write_seeds(out, generator)
    constant = torch.tensor(1.0)
    results = [ops.seeds(constant, generator=generator) for _ in range(2)]
    return torch.cat([*written, *results])[:, 0], like.sin()


@pytest.mark.parametrize("has_backward", [False, True])
def test_seeds_follow_manual_seed(through, has_backward):
    like = torch.ones(1, requires_grad=has_backward)
    for seed in (1, 2, 1):
        torch.manual_seed(seed)
        drawn = [each for _ in range(2) for each in through(draw_four_times, like)[0].tolist()]
        assert sorted(drawn) == sorted(torchs_seeds(seed, 16))


@pytest.mark.parametrize("through", ["direct", "torch.ops", "inference"], indirect=True)
def test_seeds_follow_an_explicit_generator(through):
    before = torch.get_rng_state()
    drawn, _ = through(draw_four_times, torch.ones(1), torch.Generator().manual_seed(3))
    assert drawn.tolist() == torchs_seeds(3, 8)
    assert torch.equal(torch.get_rng_state(), before)


def test_an_explicit_generator_works_in_compiled_code(toolbox):
    compiled, generator = torch.compile(draw_four_times), torch.Generator().manual_seed(3)
    drawn = [each for _ in range(2) for each in compiled(toolbox, torch.ones(1), generator)[0].tolist()]
    assert sorted(drawn) == sorted(torchs_seeds(3, 16))


def test_an_explicit_generator_goes_through_the_dispatcher_where_a_call_must(toolbox):
    with torch.profiler.profile() as profile:
        drawn = toolbox.seeds(torch.ones(1, requires_grad=True), generator=torch.Generator().manual_seed(3))
    assert drawn[:, 0].tolist() == torchs_seeds(3, 2)
    assert "toolbox::seeds" in {event.name for event in profile.events()}


@pytest.mark.parametrize("writes", [False, True])
@pytest.mark.parametrize("compiles", [False, True])
def test_a_checkpoint_recomputes_the_same_numbers(toolbox, compiles, writes):
    def noisy(x):
        seeds = torch.zeros(2, 2, dtype=torch.int64) if writes else toolbox.seeds(x.detach())
        if writes:
            toolbox.write_seeds(seeds)
        return x * (seeds[:, 0] % 100_000)

    def step(x):
        return torch.utils.checkpoint.checkpoint(noisy, x, use_reentrant=False)

    x = torch.ones(2, requires_grad=True)
    y = (torch.compile(step, fullgraph=True) if compiles else step)(x)
    with torch.profiler.profile() as profile:
        y.sum().backward()
    assert torch.equal(x.grad, y)
    # A compiled backward that repeated the call would draw another seed on a GPU.
    assert any(event.name.startswith("toolbox::") for event in profile.events()) != compiles
