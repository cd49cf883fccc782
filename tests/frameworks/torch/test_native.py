"""The native path: no Python of ours, ordinary tensors, real views, and errors that keep their types."""

import contextlib
import gc
import os
import sys
import threading
import weakref

import pytest
import torch
from torch.testing._internal.two_tensor import TwoTensor

import opmux
from support.building import run_python

MODES = {"inference": torch.inference_mode, "no_grad": torch.no_grad, "gradients on": contextlib.nullcontext}


@pytest.fixture(params=["direct", "torch.ops", "torch.ops in inference mode"])
def call(request, registered):
    """Calls an operator by its name, through each kernel that torch has of it."""
    root = type("Modules", (), registered) if request.param == "direct" else torch.ops

    def call(name, *args, **kwargs):
        namespace, _, base = name.partition("::")
        with torch.inference_mode("inference" in request.param):
            return getattr(getattr(root, namespace), base)(*args, **kwargs)

    return call


def frames_of_opmux(action):
    package, seen = os.path.dirname(opmux.__file__), []
    sys.setprofile(lambda frame, event, _: event == "call" and seen.append(frame.f_code.co_filename))
    try:
        action()
    finally:
        sys.setprofile(None)
    assert seen
    return [name for name in seen if name.startswith(package) or "torch/_library/" in name]


def every_form(ops, x, weight):
    y = ops.stdops.add(ops.demo.scale(x), weight, alpha=2)
    ops.edges.add_into(y, x)
    return ops.demo.add(ops.stdops.add_(y, 1), x, out=torch.empty_like(x))


@pytest.mark.parametrize("mode", MODES)
def test_no_python_frame_of_ours_runs(registered, mode):
    x, weight = torch.ones(3), torch.ones(3, requires_grad=mode != "gradients on")
    with MODES[mode]():
        assert every_form(torch.ops, x, weight).tolist() == [7] * 3
        assert frames_of_opmux(lambda: every_form(torch.ops, x, weight)) == []
        if mode != "inference":
            assert frames_of_opmux(lambda: every_form(type("Modules", (), registered), x, weight)) == []


def test_a_call_that_needs_autograd_does_run_python(registered):
    assert frames_of_opmux(lambda: torch.ops.declared.first([torch.ones(1, requires_grad=True)]))


@pytest.mark.slow
def test_no_python_frame_of_ours_runs_in_a_compiled_graph(registered):
    x, compiled = torch.ones(3), torch.compile(every_form, fullgraph=True)
    assert compiled(torch.ops, x, x).tolist() == [7] * 3
    assert frames_of_opmux(lambda: compiled(torch.ops, x, x)) == []


@pytest.mark.parametrize("name", ["demo::scale", "edges::tail", "edges::made_on_a_thread", "lab::same", "edges::twins"])
@pytest.mark.parametrize("size", [1, 1000])
def test_results_are_ordinary_tensors_of_their_own(call, name, size):
    x = torch.ones(size)
    returned = call(name, x)
    results = returned if isinstance(returned, tuple) else [returned]
    with torch.inference_mode():
        for index, result in enumerate(results):
            result.fill_(index + 5)
        assert [set(each.tolist()) - {index + 5} for index, each in enumerate(results)] == [set()] * len(results)
        for result in results:
            assert result.resize_(1 << 16).untyped_storage().resize_(0).nbytes() == 0
    assert x.tolist() == [1] * size


def test_the_profiler_sees_the_memory_of_a_result(registered):
    x = torch.ones(1000)
    with torch.profiler.profile(profile_memory=True) as profile:
        kept = registered["demo"].scale(x)
    assert [event.cpu_memory_usage for event in profile.events() if event.name == "demo::scale"] == [kept.nbytes]


def test_memory_that_a_kernel_keeps_is_shared(call):
    assert call("edges::table", torch.ones(1)).data_ptr() == call("edges::table", torch.ones(1)).data_ptr()


def test_an_argument_that_a_kernel_keeps_outlives_its_tensor(call):
    x = torch.arange(1000.0)
    call("lab::keep", x)
    x.data = torch.zeros(1)
    gone = weakref.ref(x)
    del x
    torch.zeros(1000)
    assert torch.from_dlpack(call("lab::kept")).tolist() == list(range(1000))
    call("lab::drop", True)
    assert call("lab::kept") is None  # an undefined tensor
    gc.collect()
    assert gone() is None


@pytest.mark.parametrize(("name", "arguments", "peer"), [
    ("edges::first", (2,), lambda x: x[:2]),
    ("edges::first", (0,), lambda x: x[:0]),
    ("edges::bits", (), lambda x: x.view(torch.int32)),
])  # fmt: skip
def test_a_view_is_a_real_one(call, name, arguments, peer):
    base = torch.arange(8.0)
    view, expected = call(name, base[1::2], *arguments), peer(base[1::2])
    base.resize_(1 << 22).add_(1)
    assert torch.equal(view, expected)
    assert (view.storage_offset(), view.stride()) == (1, (2,))
    # In inference mode, torch's own view of another dtype has no version either.
    assert (view.is_inference() and name == "edges::bits") or view._version == base._version


def test_a_view_has_the_gradient_of_a_slice(registered):
    def gradient(first):
        x = torch.arange(1.0, 5.0, requires_grad=True)
        y = x * 1
        first(y, 2).mul_(5)
        return torch.autograd.grad((y * y).sum(), x)[0].tolist()

    assert gradient(registered["edges"].first) == gradient(lambda y, n: y[:n]) == [50, 100, 6, 8]


def fail_after_writing(call, x):
    with pytest.raises(opmux.Error, match="it failed"):
        call("edges::write_then_fail", x)


@pytest.mark.parametrize("write", [
    lambda call, x: call("edges::add_into", x, torch.ones(4)),
    lambda call, x: call("demo::add", torch.ones(4), torch.ones(4), out=x),
    lambda call, x: call("stdops::add_", x[1:], 1),
    lambda call, x: call("lab::fill", None, [torch.ones(1), x], []),
    lambda call, x: torch.no_grad()(call("edges::first", x, 2).mul_)(5),
    fail_after_writing,
])  # fmt: skip
def test_autograd_notices_each_write(call, write):
    x = torch.ones(4)
    loss = (x * torch.ones(4, requires_grad=True)).sum()
    write(call, x)
    assert x._version == 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_subclass_notices_a_write(registered):
    both = TwoTensor(torch.ones(2), torch.ones(2))
    registered["edges"].add_into(both, both.clone())
    assert (both._version, both.a.tolist()) == (1, [2, 2])


def test_a_copy_on_write_tensor_is_written_alone(call):
    x = torch.ones(3)
    lazy = torch._lazy_clone(x)
    call("edges::add_into", lazy, torch.ones(3))
    assert (x.tolist(), lazy.tolist()) == ([1] * 3, [2] * 3)


def freed():
    x = torch.ones(2048)
    view = x[1024:]
    x.untyped_storage().resize_(0)
    return view


@pytest.mark.parametrize(("make", "cause"), [
    (freed, "there is no data behind its 1024 elements"),
    (lambda: torch.ones(2).to_sparse(), "strided|[sS]parse|storage"),
    (lambda: torch.zeros(2, dtype=torch.uint8).view(torch.bits8), "opmux has no dtype"),
])  # fmt: skip
@pytest.mark.parametrize(("name", "more"), [("demo::scale", ()), ("stdops::add", (1,))])
def test_an_unusable_tensor_is_named(call, make, cause, name, more):
    with pytest.raises(opmux.Error, match=f"{name}.*: (x|self) cannot be used: .*({cause})"):
        call(name, make(), *more)


def test_none_is_no_tensor(registered):
    for mode in MODES.values():
        with mode(), pytest.raises(opmux.Error, match="x cannot be used: it is None"):
            torch.ops.demo.scale(None)


def test_errors_keep_their_types(call):
    class Mine(Exception):
        pass

    def fail(x, factor):
        raise Mine

    with pytest.raises(NotImplementedError, match="lab::no_kernel: no kernel for CPU"):
        call("lab::no_kernel", torch.ones(1))
    for how, message in (("standard", "a standard exception"), ("unknown", "a C.. exception of unknown type")):
        with pytest.raises(opmux.Error, match=f"lab::fail: {message}"):
            call("lab::fail", how)
    with pytest.raises(opmux.Error, match="y overlaps x"):
        call("edges::add_into", x := torch.ones(2), x)
    with opmux.override_kernel("demo::scale", "CPU", fail), pytest.raises(Mine):
        call("demo::scale", torch.ones(1))


def test_a_number_that_does_not_fit_is_a_type_error(call):
    with pytest.raises(TypeError, match="an int beyond 64 bits"):
        call("stdops::add", torch.ones(1), 2**63 + 5)


def test_a_python_kernel_gets_the_callers_tensors(call):
    x = torch.ones(2)
    with opmux.override_kernel("demo::scale", "CPU", lambda given, factor: given + (given is x)):
        assert call("demo::scale", x).tolist() == [2, 2]


def test_an_operator_that_keeps_the_gil_has_it(call):
    assert call("edges::holds_gil", torch.ones(1))


def test_threads_call_at_once(call):
    sums = []

    def work(number):
        x = torch.full((3,), float(number))
        sums.append(sum(call("demo::scale", x).sum().item() for _ in range(300)))

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(sums) == [0, 1800, 3600, 5400]


def test_each_type_crosses(registered):
    x, ops = torch.ones(1, dtype=torch.float64), torch.ops.spellings
    with torch.inference_mode():
        assert ops.mode(x).tolist() == [1, 1, 1]
        assert ops.window(x, None, 3).tolist() == [0, 3, 3, 0, -1, 0]
        assert ops.grid(x, [[1, 2], [3]], [0.5], [False, False, True]).tolist() == [2, 2, 3, 0.5, 1]
        assert [each.tolist() for each in ops.many3([x + 1], [None, x], [x, x])] == [[1], [0, 1], [2]]
        assert ops.names() == ["a", "b"]
        assert ops.maybe(-x) is None
        assert ops.mixed(x)[1:4] == (None, 3, 0.5)
        assert ops.small(x).tolist() == [1e-5, 0, -1500]
        assert ops.typed(x, torch.int16, torch.device("cpu"), 2.5).tolist() == [2, 1, 2.5]
        assert torch.ops.lab.full([2], 3.0, dtype=torch.float32, layout=torch.strided).tolist() == [3, 3]
        assert torch.ops.lab.echo(2j, torch.int8, "cpu", torch.strided, torch.channels_last, 1, ["é"])[0] == 2j


def test_memory_is_read_only_on_a_tested_release():
    check = "from opmux import _core, stdops; print(_core.torch.attach(), stdops.add(torch.ones(1), 1).item())"
    expected = str("_OPMUX_ASK_TORCH" not in os.environ)
    assert run_python(f"import torch; {check}").stdout.split() == [expected, "2.0"]
    for version in ("2.99.0", "2.13.0a0+git1234"):
        assert run_python(f"import torch; torch.__version__ = {version!r}; {check}").stdout.split() == ["False", "2.0"]


def test_an_old_release_is_refused_by_name():
    program = "import torch; torch.__version__ = '2.10.1'; import opmux.torch; opmux.torch.register(opmux.stdops)"
    assert "needs torch 2.11 or later, and this is 2.10.1" in run_python(program, status=1).stderr
