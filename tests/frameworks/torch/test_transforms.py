"""Autograd and torch.vmap, from `backward` and the declarations."""

import os

import pytest
import torch
from torch.utils._pytree import tree_leaves

import opmux
import opmux.torch
from support import transforms
from support.building import run_python
from support.transforms import DIFFERENTIABLE


@pytest.fixture(scope="module")
def m(registered, transformed):
    opmux.torch.register(transformed)
    return transforms.modules(registered["demo"], registered["llm"], transformed)


def leaves(*shapes, dtype=torch.float64):
    return [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def test_the_samples_cover_every_formula(m):
    assert transforms.operators_with_formulas() == DIFFERENTIABLE.keys() | transforms.HAVE_TESTS_OF_THEIR_OWN


@pytest.mark.filterwarnings("ignore:Input")
@pytest.mark.parametrize("backend", [None, "aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradcheck(m, name, backend):
    def call(*tensors):
        return DIFFERENTIABLE[name][0](m, *tensors)

    inputs = [torch.from_numpy(array).requires_grad_() for array in transforms.samples(name)]
    options = {"eps": 1e-2, "atol": 1e-3} if name in transforms.FLOAT32_ONLY else {}
    if backend:
        with torch._functorch.config.patch(donated_buffer=False):  # gradcheck runs each backward many times
            assert torch.autograd.gradcheck(torch.compile(call, backend=backend, fullgraph=True), inputs, **options)
    else:
        assert torch.autograd.gradcheck(call, inputs, check_batched_grad=False, **options)
        assert name in transforms.ONLY_FIRST_DERIVATIVE or torch.autograd.gradgradcheck(call, inputs, **options)


def test_complex_gradients(m):
    assert torch.autograd.gradcheck(m.transformed.mul, leaves(3, 3, dtype=torch.complex128))
    assert torch.autograd.gradcheck(m.transformed.to_complex, leaves(3))


def test_a_list_gets_gradients_for_the_items_that_want_them(m):
    a, b = leaves(3, 3)
    constant, scale = torch.randn(2, 3, dtype=torch.float64)
    assert torch.autograd.gradcheck(lambda a, b: m.transformed.add_all([a, constant, b], scale), (a, b))


def test_a_random_operators_gradient_uses_the_noise_of_its_forward(m):
    [x] = leaves(3)
    y, noise = m.transformed.noisy(x)
    assert not noise.requires_grad
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], noise)


@pytest.mark.parametrize("backend", [None, "aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_a_network_trains_as_on_torchs_own_operators(m, backend):
    def train(loss, parameters):
        optimizer = torch.optim.SGD([each.requires_grad_() for each in parameters], lr=0.1)
        loss = torch.compile(loss, backend=backend, fullgraph=True) if backend else loss
        losses = []
        for _ in range(50):
            optimizer.zero_grad()
            (value := loss(*parameters)).backward()
            optimizer.step()
            losses.append(value.item())
        return losses

    transforms.assert_same_training(train, torch, m)


def test_only_what_a_needed_formula_names_is_saved(m):
    def saved_by(call, *arguments):
        saved = []
        with torch.autograd.graph.saved_tensors_hooks(lambda tensor: saved.append(tensor.data_ptr()), lambda _: None):
            result = call(*arguments)
        return saved, result

    x, a, b = leaves(3, (2, 2), (2, 2))
    assert saved_by(m.transformed.total, x)[0] == saved_by(m.stdops.add, a, b)[0] == []
    assert saved_by(m.stdops.mm, a, b.detach())[0] == [b.data_ptr()]
    saved, result = saved_by(m.transformed.exponential, x)
    assert saved == [result.data_ptr()]


def test_a_gradient_of_any_layout_fits_the_callee(m):
    [x] = leaves(3)
    for gradient in (torch.ones(1).expand(3), torch.ones(6)[::2], torch.ones(4)[1:]):
        assert torch.equal(torch.autograd.grad(m.transformed.exponential(x), x, gradient.double())[0], x.exp().detach())


def test_a_missing_formula_is_an_error_and_not_zero(m):
    x, fixed, weight = leaves(3, 3, 3)
    y, mean = m.transformed.center(x, None, fixed)
    assert not mean.requires_grad
    with pytest.raises(opmux.Error, match=r"center has no backward formula for fixed; .* detach"):
        y.sum().backward()
    [first] = torch.autograd.grad(m.llm.rms_norm(x, weight).sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        first.sum().backward()


def test_the_users_own_rules_win(built):
    code = """
        import torch, opmux.torch, transformed
        opmux.torch.register(transformed)
        torch.library.register_autograd("transformed::exponential", lambda ctx, grad: grad * 7)
        torch.library.register_vmap("transformed::exponential", lambda info, dims, x: (x + 1, dims[0]))
        torch.library.register_vmap("transformed::shift_in", lambda info, dims, state, x: (x + 2, dims[1]))
        x = torch.zeros(2, dtype=float, requires_grad=True)
        print(torch.autograd.grad(transformed.exponential(x).sum(), x)[0].tolist())
        print(torch.vmap(transformed.exponential)(x).tolist(), torch.vmap(transformed.shift_in)(x, x).tolist())
    """
    printed = run_python(code, cwd=built / "lib").stdout
    assert printed.splitlines() == ["[7.0, 7.0]", "[1.0, 1.0] [2.0, 2.0]"]


@pytest.mark.parametrize(
    ("name", "shapes", "in_dims", "calls"),
    [
        ("mul", [(2, 5), (5, 2)], (1, 0), 1),
        ("mul", [(2,), (5, 2)], (None, 0), 1),
        ("center", [(5, 2, 3), (3,)], (0, None), 1),
        ("center", [(5, 3), (3, 5)], (0, 1), 5),
        ("total", [(3, 5)], (1,), 5),
    ],
)
def test_vmap_makes_one_call_where_it_can(m, name, shapes, in_dims, calls):
    op, inputs = getattr(m.transformed, name), [torch.randn(shape, dtype=torch.float64) for shape in shapes]
    m.transformed.count_calls()
    found = tree_leaves(torch.vmap(op, in_dims)(*inputs))
    assert m.transformed.count_calls() == calls
    for index in range(5):
        items = [
            x if dim is None else x.select(dim, index).contiguous() for x, dim in zip(inputs, in_dims, strict=True)
        ]
        torch.testing.assert_close([each[index] for each in found], tree_leaves(op(*items)))


def test_vmap_never_lets_a_kernel_mistake_the_batch_for_its_own_dimension(m):
    x = torch.randn(4, 3, dtype=torch.float64)
    torch.testing.assert_close(torch.vmap(lambda row: m.transformed.running_sum(row, 0))(x[:, :2]), x[:, :2].cumsum(1))
    torch.testing.assert_close(torch.vmap(m.transformed.minus_total)(x), x - x.sum(1, keepdim=True))
    with pytest.raises(opmux.Error, match=r"x has shape \[\], expected"):
        torch.vmap(m.transformed.center)(x[0])


def test_vmap_of_writes_and_lists(m):
    state, x = torch.randn(2, 3, 4, dtype=torch.float64)
    before = state.clone()
    assert torch.equal(torch.vmap(m.transformed.shift_in, 1, 1)(state, x), before)
    assert torch.equal(state, x.flip(0))
    assert torch.equal(torch.vmap(m.stdops.add_, (1, None), 1)(state, x[:, 0]), x.flip(0) + x[:, :1])
    with pytest.raises(opmux.Error, match="writes to state, so vmap must map that too"):
        torch.vmap(m.transformed.shift_in, (None, 0))(state[0], x)
    added = torch.vmap(lambda row: m.transformed.add_all([row, before[0]], row))(x)
    torch.testing.assert_close(added, (x + before[0]) * x)


def test_no_item_of_a_loop_sees_what_another_wrote(m):
    x = torch.ones(2, 3, 1)
    torch.vmap(lambda rows: torch.vmap(m.stdops.add_, (0, None))(rows, rows[0]))(x)
    assert x.unique().tolist() == [2]
    with pytest.raises(opmux.Error, match="writes to self, so vmap's items must not share memory"):
        torch.vmap(m.stdops.add_)(torch.zeros(1).expand(2, 1), torch.ones(2, 1))


def test_vmap_draws_for_each_item(m):
    x = torch.ones(2, 1, dtype=torch.float64)
    first, second = torch.vmap(m.transformed.noisy, randomness="different")(x).noise
    assert first != second
    with pytest.raises(
        opmux.Error, match='noisy draws other numbers for each item, so vmap cannot have randomness="same"'
    ):
        torch.vmap(m.transformed.noisy, randomness="same")(x)


TRANSFORMS = [
    lambda f: f,
    lambda f: lambda a, b: torch.vmap(f)(torch.stack([a, b]), torch.stack([b, -a])).mean(0),
    lambda f: lambda a, b: torch.vmap(f, (2, None), 1)(torch.stack([a, a * b], 2), b).mean(1),
    lambda f: lambda a, b: torch.vmap(f, (None, 0))(a, torch.stack([b, b * b])).mean(0),
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("OPMUX_TEST_PROGRAMS", "24"))))
def test_a_random_program_has_its_twins_value_and_two_derivatives(m, seed):
    def derivatives(function):
        a, b = (torch.tensor(matrix, requires_grad=True) for matrix in transforms.matrices(seed))
        value = function(a, b)
        first = torch.autograd.grad((value * b).sin().sum(), (a, b), create_graph=True)
        return value, first, torch.autograd.grad((first[0] * first[1]).sum(), (a, b))

    # Stacking gives an item of a batch any strides, where contiguous() would do nothing.
    ours, twin = transforms.random_program(seed, m, torch, TRANSFORMS, lambda x: torch.stack(list(x)))
    torch.testing.assert_close(derivatives(ours), derivatives(twin))
