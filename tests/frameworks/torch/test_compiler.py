"""What torch's compiler is apt to get wrong with an operator that is not its own."""

import math
from pathlib import Path

import pytest
import torch
import torch._inductor.config
from torch._subclasses import FakeTensorMode

import opmux
from support.building import run_python

slow = pytest.mark.slow
SAVED = Path(__file__).parents[2] / "contracts/stored"


@pytest.fixture(params=[True, False], ids=["v2", "v1"])
def functionalization(request):
    with torch._inductor.config.patch(enable_auto_functionalized_v2=request.param):
        yield


either_functionalization = pytest.mark.usefixtures("functionalization")


def assert_compiled_alike(function, *inputs, **options):
    """The results, and the inputs afterwards. Gives the results as lists."""
    eager, compiled = ([each.clone() for each in inputs] for _ in range(2))
    results = torch.compile(function, fullgraph=True, **options)(*compiled)
    torch.testing.assert_close((results, compiled), (function(*eager), eager), rtol=0, atol=0)
    return [each.tolist() for each in results]


@slow
def test_what_an_out_or_in_place_form_wrote_is_kept(registered):
    def write_twice(a, b):
        p, q, r, s = torch.empty_like(a), torch.empty_like(a), a * 1.0, b * 1.0
        opmux.stdops.add(a, a, out=p)
        opmux.stdops.add(b, b, out=q)
        return p, q, opmux.stdops.add_(r, a), opmux.stdops.add_(s, b)

    assert assert_compiled_alike(write_twice, torch.ones(1), torch.full((1,), 10.0)) == [[2], [20], [2], [20]]


@slow
@either_functionalization
def test_a_copy_that_inductor_drops_is_made_again(registered, edges):
    def copies(x, y, z):
        edges.add_into(x, x.clone())
        edges.add_into(y[1:], y[:-1].clone())
        edges.negate_aligned(shifted := (z + 1)[1:].clone())
        return edges.aligned(z[1:].clone()), shifted

    x = torch.arange(5.0)
    assert assert_compiled_alike(copies, x, x, x) == [[1, 2, 3, 4], [-2, -3, -4, -5]]


@slow
@pytest.mark.parametrize("offset", [0, 2])
@either_functionalization
def test_a_write_lands_where_and_when_it_should(registered, lab, offset):
    def writes(x, y, z):
        w = x + 1
        read_before = w * 1
        lab.shift(read_before, out=w)
        copy = lab.thrice_(x[1:].clone())
        lab.thrice_(y[-1])
        lab.thrice_(z[1:3])
        return w, read_before * 2, copy, lab.thrice_((x * 2)[1:].clone()[1:]) * 2

    eager, compiled = ([torch.arange(8.0)[offset:].detach() for _ in range(3)] for _ in range(2))
    torch._dynamo.mark_dynamic(compiled[1], 0)
    torch.testing.assert_close((torch.compile(writes, fullgraph=True)(*compiled), compiled), (writes(*eager), eager))


@slow
@either_functionalization
def test_a_written_copy_of_a_written_input_stays_apart_from_it(registered, lab):
    def writes(x):
        copy = x.clone()
        lab.thrice_(view := x.view(-1, 1))
        lab.negate(view + 1, out=view)
        return [lab.negate_(copy), view * 2]

    assert_compiled_alike(writes, torch.arange(4.0), dynamic=True)


@slow
@either_functionalization
def test_a_copy_of_a_written_input_keeps_its_values(registered, lab):
    def writes(x, y, z, v, w):
        returned = lab.thrice_(x).clone()
        later = lab.thrice_(lab.thrice_(y[1:]))[:2].clone()
        lab.negate_(z)
        v.copy_(z)
        w.copy_(lab.thrice_(z))
        x.add_(1)
        lab.negate_(y)
        z.add_(1)
        return returned, later

    assert assert_compiled_alike(writes, *[torch.arange(3.0)] * 5) == [[0, 3, 6], [9, 18]]


@slow
def test_an_input_gets_what_another_held_before_it_was_written(registered, lab):
    def writes(x, y):
        x.sin()  # Inductor writes inputs back in the order of their first use
        y.copy_(x)
        return [lab.thrice_(x) + 1]

    assert assert_compiled_alike(writes, torch.ones(2), torch.zeros(2)) == [[4, 4]]


@slow
@either_functionalization
def test_torchs_own_writes_to_a_copy_of_a_written_input_leave_it_alone(registered, lab):
    def writes(x, y, z):
        first = torch.tensor([0])
        copy = lab.thrice_(x).clone()
        x.add_(1)
        copy[first] = -7.0
        later = lab.thrice_(y) + 1
        changed = y.index_put((first,), torch.tensor(5.0))
        y.copy_(later)
        z[first] = 2.0
        earlier = lab.thrice_(z).clone()
        z.zero_()
        return copy, changed, earlier

    assert assert_compiled_alike(writes, *[torch.ones(2)] * 3) == [[-7, 3], [5, 3], [6, 3]]


@slow
@either_functionalization
def test_results_share_memory_as_they_do_in_an_eager_call(registered, lab):
    def writes(x, y):
        copy = lab.thrice_(x).clone()
        return copy, lab.thrice_(y)[1:], copy[1:]

    x, y = torch.ones(3), torch.ones(3)
    copy, view_of_y, view_of_copy = torch.compile(writes, fullgraph=True)(x, y)
    copy.add_(10)
    y.add_(20)
    assert [each.tolist() for each in (x, view_of_copy, view_of_y)] == [[3, 3, 3], [13, 13], [23, 23]]


@slow
def test_a_copy_stays_apart_without_the_pattern_matcher(registered, lab):
    copy = torch.compile(lambda x: lab.thrice_(x).clone(), options={"pattern_matcher": False})(x := torch.ones(2))
    x.add_(1)
    assert (copy.tolist(), x.tolist()) == ([3, 3], [4, 4])


@slow
def test_a_gradient_stays_apart_from_what_backward_writes(registered, lab):
    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, state):
            ctx.save_for_backward(state)
            return x * 2

        @staticmethod
        def backward(ctx, grad):
            return lab.thrice_(ctx.saved_tensors[0]).clone(), None

    def forward(x, state, other):
        result = Function.apply(x, state)
        return other[1:], other[2:], other[3:], result  # views, in the places that gradients have in the backward

    x, state = torch.ones(2, requires_grad=True), torch.ones(2)
    (gradient,) = torch.autograd.grad(torch.compile(forward, fullgraph=True)(x, state, torch.ones(4))[-1].sum(), x)
    state.add_(1)
    assert (gradient.tolist(), state.tolist()) == ([3, 3], [4, 4])


@slow
@pytest.mark.skipif(torch.__version__ < "2.13", reason="a branch of torch.cond may not write")
def test_a_write_compiles_beside_a_branch_that_writes(registered, lab):
    def writes(x, y):
        return lab.thrice_(x) + 1, torch.cond(y.sum() > 0, lambda y: y.add_(1) * 2, lambda y: y.sub_(1) * 3, (y,))

    with torch.no_grad():
        assert assert_compiled_alike(writes, torch.ones(1), torch.ones(1)) == [[4], [4]]


@slow
def test_a_package_returns_no_input_for_a_copy_of_it(registered, lab, tmp_path):
    class Model(torch.nn.Module):
        def forward(self, x):
            return lab.thrice_(x).clone()

    program = torch.export.export(Model(), (torch.ones(2),))
    package = torch._inductor.aoti_compile_and_package(program, package_path=str(tmp_path / "model.pt2"))
    copy = torch._inductor.aoti_load_package(package)(x := torch.ones(2))
    x.add_(1)
    assert (copy.tolist(), x.tolist()) == ([3, 3], [4, 4])


@slow
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("dynamic", [False, True])
def test_a_large_input_is_written_in_place(registered, lab, mode, dynamic):
    addresses = []

    def step(cache, weight):
        lab.thrice_(cache[0])
        lab.thrice_(cache[1, 2:])
        lab.thrice_(cache)
        return weight * 2, cache[1]

    cache, weight = torch.ones(2, 4), torch.ones(1, requires_grad=True)
    with mode(), opmux.override_kernel(lab.thrice_, "CPU", lambda given: addresses.append(given.data_ptr())):
        torch.compile(step, fullgraph=True, dynamic=dynamic)(cache, weight)
    assert addresses == [cache[0].data_ptr(), cache[1, 2:].data_ptr(), cache.data_ptr()]


def test_a_decomposed_program_drops_no_derivative(registered):
    class Model(torch.nn.Module):
        def forward(self, x):
            return opmux.stdops.add_(x * 1, x, alpha=9)

    module = torch.export.export(Model(), (torch.ones(2),)).run_decompositions().module()
    result = module(torch.ones(2, requires_grad=True))
    assert result.tolist() == [10, 10]
    with pytest.raises(RuntimeError, match="no backward formula"):
        result.sum().backward()
    with torch.autograd.forward_ad.dual_level(), pytest.raises(opmux.Error, match="dual tensor"):
        module(torch.autograd.forward_ad.make_dual(torch.ones(2), torch.ones(2)))


@slow
def test_a_kernel_that_torch_is_given_is_compiled_in_and_out_again(registered, edges):
    def compiled():
        torch.compiler.reset()
        return torch.compile(lambda x: edges.aligned(x + 0), fullgraph=True)(torch.ones(1)).item()

    assert compiled() == 1
    with torch.library._scoped_library("edges", "FRAGMENT") as library:
        library.impl("aligned", lambda x: x * 100, "CPU")
        assert compiled() == 100
    assert compiled() == 1


@slow
def test_memory_that_a_kernel_keeps_is_never_reused(registered, edges):
    compiled = torch.compile(lambda x: (edges.table(x) + x).sin().sum(), fullgraph=True)
    compiled(torch.ones(4))
    torch.compile(lambda x: edges.table(x) + x, fullgraph=True)(torch.ones(4))
    assert edges.table(torch.ones(1)).tolist() == [1] * 4


@slow
def test_a_scalar_stays_exact(registered, edges):
    numbers = [True, 2**63 - 1, -(2**53) - 1, -0.0, 0.1, -math.inf, 2 - 1j]

    torch._dynamo.mark_dynamic(x := torch.ones(5), 0)

    def show_each(x):
        return [edges.show.Scalar(x, number) for number in (*numbers, x.shape[0])]

    assert assert_compiled_alike(show_each, x)[1:3] == [[11, n, 0] for n in numbers[1:3]]


@slow
def test_a_scalar_may_be_computed_from_a_size_or_from_data(registered, edges):
    def scalars(x):
        size = x.shape[0]
        shown = [edges.show.Scalar(x, number) for number in (1 / size, size > 4, x[0].item())]
        return [opmux.stdops.add_(x[1:], x[:-1].clone(), alpha=size**-0.5), *shown]

    for size in 4, 16:
        assert_compiled_alike(scalars, torch.arange(size) + 0.5, dynamic=True)


@slow
def test_a_scalar_reaches_an_operator_that_was_given_an_effect(registered, edges):
    with torch.library._scoped_library("edges", "FRAGMENT") as library:
        library._register_effectful_op("edges::show.Scalar", torch._library.effects.EffectType.ORDERED)
        for size in 4, 16:
            assert_compiled_alike(lambda x: [edges.show.Scalar(x, 1 / x.shape[0])], torch.ones(size), dynamic=True)


@slow
@pytest.mark.parametrize("scalar", [lambda x: 1 / x.shape[0], lambda x: x.shape[0] > 5, lambda x: x[0].item()])
def test_a_package_freezes_no_scalar(registered, edges, scalar, tmp_path):
    class Model(torch.nn.Module):
        def forward(self, x):
            return edges.show.Scalar(x, scalar(x))

    program = torch.export.export(Model(), (torch.ones(4),), dynamic_shapes=[[torch.export.Dim("n")]])
    with pytest.raises(Exception, match=r"edges::show\.Scalar cannot be packaged with the Scalar"):
        torch._inductor.aoti_compile_and_package(program, package_path=str(tmp_path / "model.pt2"))


@slow
def test_a_package_takes_a_scalar_that_the_range_of_a_size_decides(registered, edges, tmp_path):
    class Model(torch.nn.Module):
        def forward(self, x):
            return edges.show.Scalar(x, x.shape[0] > 1)

    program = torch.export.export(Model(), (torch.ones(4),), dynamic_shapes=[[torch.export.Dim("n", min=3)]])
    path = torch._inductor.aoti_compile_and_package(program, package_path=str(tmp_path / "model.pt2"))
    assert torch.equal(torch._inductor.aoti_load_package(path)(torch.ones(8)), Model()(torch.ones(8)))


def test_the_safe_tags_reach_every_form(registered):
    for op in (torch.ops.edges.count.default, torch.ops.edges.count.out):
        names = {tag.name for tag in op.tags}
        assert {"nondeterministic_seeded", "cudagraph_unsafe"} <= names
        assert not names & {"inplace_view", "out_variant"}
    assert torch.Tag.pointwise in torch.ops.demo.add.default.tags


@slow
def test_a_random_operator_is_not_frozen(registered, edges):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def forward(self, x):
            return edges.count(self.weight) + x

    start, compiled = edges.count(torch.ones(1)).item(), torch.compile(Model().eval(), fullgraph=True)
    with torch.no_grad(), torch._inductor.config.patch(freezing=True):
        assert [compiled(torch.zeros(1)).item() - start for _ in range(3)] == [1, 2, 3]


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=slow)])
def test_an_operator_that_only_has_an_effect_is_not_dropped(registered, edges, backend):
    x = torch.ones(1)
    start = edges.count(x).item()
    torch.compile(lambda x: (edges.tick(x), edges.tick(x), x + 1)[-1], backend=backend, fullgraph=True)(x)
    assert edges.count(x).item() == start + 3


def test_graphs_keep_the_public_operator_for_a_users_passes(registered, edges):
    class Model(torch.nn.Module):
        def forward(self, x):
            edges.add_into(y := opmux.stdops.add(x, 2), x)
            return y

    code = torch.export.export(Model(), (torch.ones(2),)).run_decompositions().graph_module.code
    assert "stdops.add.Scalar" in code
    assert "edges.add_into.default" in code


@slow
def test_a_rebuilt_library_misses_the_cache_and_an_unchanged_one_hits_it(built, tmp_path):
    program = """
        import opmux.torch, torch, torch._inductor.config, rebuilt_{0} as module
        from torch._dynamo.utils import counters

        torch._inductor.config.cpp.vec_isa_ok = torch._inductor.config.cpp_cache_precompile_headers = False
        opmux.torch.register(module)
        result = torch.compile(lambda x: module.three(x) + 1, fullgraph=True)(torch.ones(2))
        print(result.tolist(), counters["inductor"]["fxgraph_cache_hit"])
    """
    printed = [
        run_python(program.format(dtype), PYTHONPATH=built / "lib", TORCHINDUCTOR_CACHE_DIR=tmp_path).stdout.strip()
        for dtype in ("float32", "int32", "int32")
    ]
    assert printed == ["[4.0, 4.0] 0", "[4, 4] 0", "[4, 4] 1"]


def test_a_fake_call_checks_devices_as_a_real_one_does(registered, edges):
    def on(*devices):
        return [torch.empty(2, device=device) for device in devices]

    def as_opmux(*devices):
        return [opmux.empty(2, device=device) for device in devices]

    for make, mode in ((as_opmux, torch.no_grad), (on, torch.no_grad), (on, FakeTensorMode)):
        with mode():
            assert str(edges.gather(*make("meta", "cpu")).device) == "meta"
            with pytest.raises(opmux.Error, match="index is on meta, expected cpu"):
                edges.gather(*make("cpu", "meta"))
    with FakeTensorMode():
        assert edges.gather(*on("cuda:0", "cpu")).device == torch.device("cuda:0")
        assert edges.anywhere(*on("cuda:0", "cpu")).device == torch.device("cuda:0")
        with pytest.raises(opmux.Error, match="index is on cuda:0, expected cpu"):
            edges.gather(*on("cuda:0", "cuda:0"))


@pytest.mark.parametrize("way", ["as saved", "decomposed", pytest.param("compiled", marks=slow)])
@pytest.mark.parametrize("name", ["exported-1", "exported-1-decomposed"])
def test_a_program_that_the_first_release_saved_runs(registered, name, way):
    if not hasattr(torch.Tag, "out") and "decomposed" in name:
        pytest.skip("torch 2.13 wrote nodes for `out` forms that its older releases lack")
    program = torch.export.load(SAVED / f"{name}.pt2")
    module = (program.run_decompositions() if way == "decomposed" else program).module()
    results = (torch.compile(module) if way == "compiled" else module)(torch.ones(4), torch.full((4,), 10.0))
    expected = [[2.0] * 4, [30.0] * 4, [12.5] * 4, [100 * torch.tensor(10.0).sigmoid().item()] * 2, [[43.0] * 4]]
    torch.testing.assert_close(list(results), [torch.tensor(each) for each in expected])
