"""A direct call of a registered operator means the call through torch.ops, in every context."""

import contextlib
import math
import random
import warnings

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import opmux
from support.building import ROOT, run_python

# Each takes the modules, or torch.ops, and a vector that it does not change.
CALLS = {
    "functional": lambda ops, x: ops.demo.scale(x, 3.0) + x,
    "Scalar": lambda ops, x: ops.stdops.add(x[1:], x[1:], alpha=2),
    "out": lambda ops, x: ops.demo.add(x, x, out=torch.empty_like(x)) + x,
    "in place": lambda ops, x: ops.stdops.add_(x * 2, 1),
    "write": lambda ops, x: (y := x * 2, ops.edges.add_into(y, x))[0],
    "list": lambda ops, x: ops.declared.first([x, x + 1]),
    "view": lambda ops, x: ops.edges.first(x + 1, 2),
    "unmarked alias": lambda ops, x: (ops.lab.same(y := x * 1).add_(1), y),
    "autocast rule": lambda ops, x: ops.stdops.bmm(x[None, None], x[None, :, None]),
    "refused": lambda ops, x: ops.demo.add(x, x[1:]),
}


def ours(names):
    """The operators among these that are not torch's own, as `namespace.name`."""
    parts = (str(name).replace("::", ".").split(".") for name in names)
    return [".".join(each[:2]) for each in parts if each[0] in ("demo", "stdops", "edges", "declared", "lab")]


def within(make_context):
    def run(call, x):
        with make_context():
            return call(x)

    return run


def watched_by(mode_class, hook):
    def run(call, x):
        seen = []

        def note(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **(kwargs or {}))

        with type("Watch", (mode_class,), {hook: note})():
            result = call(x)
        return result, ours(seen)

    return run


def profiled(call, x):
    with torch.profiler.profile() as profile:
        result = call(x)
    return result, ours(event.name for event in profile.events())


def traced_by(trace):
    """The graph is made on other values than it runs on, so a call that it missed would show."""
    return lambda call, x: trace(call, torch.ones_like(x))(x)


def as_module(call):
    return type("Model", (torch.nn.Module,), {"forward": lambda self, x: call(x)})()


def exported(strict):
    return traced_by(lambda call, x: torch.export.export(as_module(call), (x,), strict=strict).module())


def faked(call, x):
    with FakeTensorMode() as mode:
        return [(type(each), each.shape, each.dtype) for each in tree_leaves(call(mode.from_tensor(x)))]


def with_tangent(call, x):
    with forward_ad.dual_level():
        return [forward_ad.unpack_dual(each) for each in tree_leaves(call(forward_ad.make_dual(x, x)))]


def with_gradient(call, x):
    x.requires_grad_()
    return torch.autograd.grad(tree_leaves(call(x))[0].sum(), x)


class Tagged(torch.Tensor):
    """It has Tensor's own __torch_function__, which keeps the class."""


CONTEXTS = {
    "plain": within(contextlib.nullcontext),
    "no_grad": within(torch.no_grad),
    "inference mode": within(torch.inference_mode),
    "autocast": within(lambda: torch.autocast("cpu", torch.bfloat16)),
    "default device": within(lambda: torch.device("meta")),
    "function mode": watched_by(TorchFunctionMode, "__torch_function__"),
    "dispatch mode": watched_by(TorchDispatchMode, "__torch_dispatch__"),
    "profiler": profiled,
    "jit.trace": traced_by(lambda call, x: torch.jit.trace(call, x, check_trace=False)),
    "make_fx": traced_by(lambda call, x: make_fx(call)(x)),
    "make_fx, symbolic": traced_by(lambda call, x: make_fx(call, tracing_mode="symbolic")(x)),
    "make_fx, pre-dispatch": traced_by(lambda call, x: make_fx(call, pre_dispatch=True)(x)),
    "symbolic_trace": traced_by(lambda call, x: torch.fx.symbolic_trace(call)),
    "export": exported(strict=False),
    "export, strict": exported(strict=True),
    "compile": lambda call, x: torch.compile(call, backend="aot_eager", fullgraph=True)(x),
    "compile, autocast": lambda call, x: CONTEXTS["autocast"](torch.compile(call, backend="aot_eager"), x),
    "fake": faked,
    "meta": lambda call, x: [(each.device, each.shape) for each in tree_leaves(call(x.to("meta")))],
    "vmap": lambda call, x: torch.vmap(call)(torch.stack([x, 2 * x])),
    "functionalize": lambda call, x: torch.func.functionalize(call)(x),
    "jvp": lambda call, x: torch.func.jvp(call, (x,), (x,)),
    "dual tensor": with_tangent,
    "gradient": with_gradient,
    "parameter": lambda call, x: within(torch.no_grad)(call, torch.nn.Parameter(x)),
    "function subclass": lambda call, x: call(x.as_subclass(Tagged)),
    "dispatch subclass": lambda call, x: [(each.a, each.b) for each in tree_leaves(call(TwoTensor(x, 2 * x)))],
    "negative bit": lambda call, x: call(torch._neg_view(x)),
}
ON_SHAPES = {"make_fx, symbolic", "export", "export, strict", "compile", "compile, autocast", "fake", "meta"}
WRITES = {"out", "in place", "write"}


def may_refuse(context, call):
    """Other tests give some of these a formula or a fake kernel. Everywhere else, a call must give a result."""
    return (
        (context in ON_SHAPES and call in ("view", "unmarked alias"))  # they have no shape rule
        or (context == "gradient" and call != "view")
        or (context == "vmap" and call in {"view", *WRITES})
        or (context == "functionalize" and call in {"view", *WRITES})
    )


def outcome(context, call):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = context(call, torch.arange(2.0, 6.0))
    except Exception as error:
        return error
    return [
        (type(leaf), leaf.tolist(), leaf.dtype, leaf.requires_grad, leaf.is_inference(), leaf._is_view())
        if isinstance(leaf, torch.Tensor)
        else leaf
        for leaf in tree_leaves(result)
    ]


@pytest.fixture(scope="module")
def modules(registered):
    torch.library.register_autocast("stdops::bmm", "cpu", torch.bfloat16)
    return type("Modules", (), registered)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("context", CONTEXTS)
def test_a_direct_call_is_the_call_through_torch_ops(modules, context, call):
    function = CALLS[call]
    through_ops = outcome(CONTEXTS[context], lambda x: function(torch.ops, x))
    direct = outcome(CONTEXTS[context], lambda x: function(modules, x))
    if isinstance(through_ops, Exception):
        assert isinstance(direct, Exception)
        assert type(direct) is type(through_ops) or context.startswith(("compile", "export, s"))  # or a graph break
    else:
        assert direct == through_ops
    if call == "refused" or context in ("jvp", "dual tensor"):
        assert isinstance(direct, Exception)
    elif not may_refuse(context, call):
        assert not isinstance(direct, Exception), direct


def test_what_the_contexts_must_show(modules):
    x = torch.arange(2.0, 6.0)
    for name in ("autocast", "compile, autocast"):
        assert CONTEXTS[name](lambda x: CALLS["autocast rule"](modules, x), x).dtype == torch.bfloat16
    assert type(CONTEXTS["function subclass"](modules.demo.scale, x)) is Tagged
    for name in ("function mode", "dispatch mode", "profiler"):
        assert CONTEXTS[name](modules.demo.scale, x)[1] == ["demo.scale"]
    for name in ("jit.trace", "make_fx", "symbolic_trace", "export", "functionalize"):
        assert CONTEXTS[name](lambda x: modules.stdops.add(x[1:], x[1:]) + x[1:], x).tolist() == [9, 12, 15]


def test_export_sees_a_write_to_a_plain_attribute(modules):
    def count_with(add_):
        class Counter(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.step = torch.zeros(1)

            def forward(self, x):
                add_(self.step, 1)
                return x + self.step

        program = torch.export.export(Counter(), (torch.zeros(1),)).module()
        return [program(torch.zeros(1)).item() for _ in range(3)]

    assert count_with(modules.stdops.add_) == count_with(torch.ops.stdops.add_) == count_with(torch.Tensor.add_)


def test_a_kernel_that_torch_is_given_replaces_ours_everywhere(modules):
    x = torch.ones(2)
    with torch.library._scoped_library("demo", "FRAGMENT") as library:
        library.impl("scale", lambda x, factor=2.0: x - factor, "CPU")
        for context in ("plain", "inference mode", "compile"):
            for ops in (modules, torch.ops):
                assert CONTEXTS[context](lambda x, ops=ops: ops.demo.scale(x), x).tolist() == [-1, -1]
    assert modules.demo.scale(x).tolist() == [2, 2]


def test_a_proxy_keeps_the_overload_that_was_named(modules):
    traced = torch.fx.symbolic_trace(lambda x, number: modules.edges.show.float(x, number=number))
    assert torch.equal(traced(torch.ones(1), 3), modules.edges.show.float(torch.ones(1), 3))


def test_meta_tensors_reach_a_kernel_that_has_no_shape_rule(modules):
    for ops in (modules, torch.ops):
        assert ops.lab.duplicate(torch.empty(2, 3, device="meta")).shape == (2, 3)


def test_other_libraries_arrays_work_where_nothing_is_traced(modules):
    def mixed(x):
        return modules.demo.add(x, np.ones(4, np.float32))

    assert CONTEXTS["autocast"](mixed, torch.ones(4)).tolist() == [2] * 4
    with pytest.raises(opmux.Error, match=r"demo::add: torch is tracing, .* only torch's tensors"):
        CONTEXTS["make_fx"](mixed, torch.ones(4))


def test_results_that_are_no_tensors_are_spelt_alike(modules):
    x = torch.ones(2, dtype=torch.float16)
    assert CONTEXTS["autocast"](modules.lab.describe, x) == modules.lab.describe(x)


VALUES = [0, 3, -(2**63), 2**63 - 1, True, 0.0, -0.0, 2.5, math.inf, 1j, None, (4, 5), [6], (), (1, 2, 3), (1.0, 2)]
VALUES += ["cpu", "cuda:1", "meta", "float16", "half", "float", "torch.int8", "", torch.float64, torch.device("cpu")]
VALUES += [float, np.float16]
KEYWORDS = ["dtype", "device", "number", "sizes", "more", "as_scalar", "name", "out", "other"]


def random_calls(count):
    chooser = random.Random(0)
    yield from (((value,), {}) for value in VALUES)
    yield from (((value,), {"as_scalar": True}) for value in VALUES[:10])
    for _ in range(count):
        keywords = chooser.sample(KEYWORDS, chooser.choice([1, 1, 2]))
        yield chooser.sample(VALUES, chooser.randint(0, 1)), {key: chooser.choice(VALUES) for key in keywords}


def test_every_way_resolves_a_call_alike(modules):
    """Without `fullgraph`, a call that fits no overload raises what it does eagerly."""
    show, accepted = modules.edges.show, set()

    def bind(args, kwargs):
        return lambda x: show(x, *args, **kwargs)

    for args, kwargs in random_calls(400):
        call = bind(args, kwargs)
        expected = outcome(CONTEXTS["plain"], call)
        is_accepted = not isinstance(expected, Exception)
        ways = [CONTEXTS["autocast"], CONTEXTS["make_fx"]]
        if is_accepted or not kwargs:
            torch.compiler.reset()
            ways.append(lambda call, x, whole=is_accepted: torch.compile(call, backend="aot_eager", fullgraph=whole)(x))
        for way in ways:
            got = outcome(way, call)
            assert got == expected if is_accepted else type(got) is TypeError, (args, kwargs, got, expected)
        accepted.add(expected[0][1][0] if is_accepted else None)
    assert accepted >= {None, 0, 1, 2, 3, 10, 11, 12, 13}


def test_negative_zero_is_not_taken_for_the_default(modules):
    x, show = torch.ones(1), torch.ops.edges.show.float
    for context in ("plain", "inference mode", "compile", "export"):
        signs = CONTEXTS[context](lambda x: torch.stack([show(x), show(x, more=1), show(x, 0.0), show(x, -0.0)]), x)
        assert signs[:, 1].tolist() == [0, 0, 0, -(2**63)]


def test_without_register_only_what_would_be_wrong_is_refused():
    program = f"""
        import runpy, opmux.torch, pytest, torch
        from opmux import stdops

        contexts = runpy.run_path({__file__!r})["CONTEXTS"]
        harmless = ["plain", "no_grad", "inference mode", "autocast", "default device", "parameter"]
        harmless.append("function subclass")
        watching = ["function mode", "dispatch mode", "profiler"]
        for name, context in contexts.items():
            run = lambda: context(lambda x: stdops.add(x[1:], x[1:]), torch.ones(3))
            if name in harmless or name in watching:
                assert (run()[0] if name in watching else run()).tolist() == [2, 2], name
            elif name not in ("meta", "compile, autocast"):
                causes = {{"negative bit": "resolve_neg", "dual tensor": "tangent"}}
                with pytest.raises(Exception, match=causes.get(name, "opmux.torch.register")):
                    run()

        class Doubling(torch.autograd.Function):
            forward = staticmethod(lambda context, x: stdops.add(x, x))

        assert contexts["jit.trace"](lambda x: Doubling.apply(x), torch.full((1,), 5.0)).item() == 10
    """
    run_python(program, PYTHONPATH=ROOT / "tests")
