"""Operators under JAX's transforms give what JAX's own do."""

import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import opmux
import opmux.jax
from support import transforms
from support.building import run_python
from support.transforms import DIFFERENTIABLE


def assert_close(found, expected):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for one, other in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-9, atol=1e-12, strict=True)


def normal(*shape):
    return jnp.asarray(np.random.default_rng(sum(shape)).normal(size=shape))


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_check_grads(m, name, is_compiled):
    def call(*arrays):
        # check_grads passes NumPy's arrays for its finite differences.
        return DIFFERENTIABLE[name][0](m, *map(jnp.asarray, arrays))

    if name == "transformed::doubled" and not is_compiled:  # an eager array is always row-major
        call = opmux.jax.functional(m.transformed.doubled)
    order = 1 if name in transforms.ONLY_FIRST_DERIVATIVE else 2
    options = {"eps": 1e-2} if name in transforms.FLOAT32_ONLY else {}
    check_grads(jax.jit(call) if is_compiled else call, transforms.samples(name), order, modes=["rev"], **options)


def test_complex_gradients_follow_jax(m):
    a, b = normal(3) + 2j, normal(1, 3)[0] * 1j - 1
    assert_close(jax.vjp(m.transformed.mul, a, b)[1](a * a), jax.vjp(jnp.multiply, a, b)[1](a * a))
    assert_close(jax.vjp(m.transformed.to_complex, a.real)[1](b), (b.real,))


@pytest.mark.parametrize("wrap", [jax.jit, lambda step: step])
def test_a_network_trains_as_on_jaxs_own_operators(m, wrap):
    def train(loss, parameters):
        step = wrap(jax.value_and_grad(lambda parameters: loss(*parameters)))
        losses = []
        for _ in range(50):
            value, gradients = step(parameters)
            parameters = [each - 0.1 * gradient for each, gradient in zip(parameters, gradients, strict=True)]
            losses.append(float(value))
        return losses

    transforms.assert_same_training(train, jnp, m)


def test_only_what_a_needed_formula_names_is_saved(m):
    def saved_by(function, *arrays):
        return [leaf.shape for leaf in jax.tree.leaves(jax.vjp(function, *arrays)[1])]

    assert saved_by(m.transformed.total, normal(3)) == saved_by(m.stdops.add, normal(3), normal(3)) == []
    assert saved_by(lambda a: m.stdops.mm(a, normal(3, 4)), normal(2, 3)) == [(3, 4)]


@pytest.mark.parametrize("wrap", [jax.jit, lambda function: function])
def test_a_missing_formula_is_an_error_and_not_zero(m, wrap):
    x = normal(3)
    for function, name in [
        (lambda x: m.transformed.center(x, None, x).y, "center has no backward formula for fixed"),
        (m.transformed.minus_total, "minus_total has no backward formula for x"),
        (jax.grad(lambda x: m.llm.rms_norm(x, x).sum()), "rms_norm_backward has no backward formula"),
    ]:
        with pytest.raises(opmux.Error, match=rf"{name}.*give it one with `backward`.*stop_gradient"):
            jax.grad(lambda x, function=function: wrap(function)(x).sum())(x)
    accumulate = wrap(opmux.jax.functional(m.stdops.add_))
    with pytest.raises(opmux.Error, match=r"add_ has no backward formula for other; .* call a functional form"):
        jax.grad(lambda x: accumulate(jnp.ones(3), x).sum())(x)
    stopped = wrap(lambda x: (x * m.transformed.minus_total(jax.lax.stop_gradient(x))).sum())
    assert_close(jax.grad(stopped)(x), x - x.sum())
    assert_close(jax.grad(wrap(lambda x: m.transformed.center(x).mean))(x), jnp.zeros(3))


@pytest.mark.parametrize("wrap", [jax.jit, lambda function: function])
def test_a_result_that_the_loss_does_not_depend_on_needs_no_formula(m, wrap):
    def loss(x):
        result = m.transformed.minus_total(x)
        return (x * jax.lax.stop_gradient(result)).sum(), result

    x = normal(3)
    assert_close(jax.grad(wrap(loss), has_aux=True)(x), (x - x.sum(), x - x.sum()))


def test_results_have_one_type_in_and_out_of_a_trace(m):
    x = normal(3)
    carry = jax.lax.fori_loop(0, 2, lambda _, carry: m.transformed.center(carry.y), m.transformed.center(x))
    assert_close(carry.y, x - x.mean())


def test_a_formula_of_the_users_own_wins(m):
    op = jax.custom_vjp(m.transformed.exponential)
    op.defvjp(lambda x: (op(x), None), lambda _, gradient: (7 * gradient,))
    assert jax.jit(jax.grad(op))(0.0) == 7


def test_each_call_of_a_random_operator_draws_anew_and_has_its_own_gradient(m):
    def twice(x):
        first, second = m.transformed.noisy(x), m.transformed.noisy(x)
        return first.y.sum(), (first.noise, second.noise)

    gradient, (first, second) = jax.jit(jax.grad(twice, has_aux=True))(normal(3))
    assert_close(gradient, first)
    assert first[0] != second[0]


@pytest.mark.parametrize(
    ("name", "shapes", "in_axes", "calls"),
    [
        ("mul", [(2, 5), (5, 2)], (1, 0), 1),
        ("mul", [(2,), (5, 2)], (None, 0), 1),
        ("center", [(5, 2, 3), (3,)], (0, None), 1),
        ("center", [(5, 3), (3, 5)], (0, 1), 5),
        ("total", [(3, 5)], (1,), 5),
        ("shift_in", [(3,), (5, 3)], (None, 0), 1),
    ],
)
def test_vmap_makes_one_call_where_it_can(m, name, shapes, in_axes, calls):
    op, inputs = opmux.jax.functional(getattr(m.transformed, name)), [normal(*shape) for shape in shapes]
    m.transformed.count_calls()
    found = jax.block_until_ready(jax.vmap(op, in_axes)(*inputs))
    assert m.transformed.count_calls() == calls
    for index in range(5):
        items = [x if axis is None else x.take(index, axis) for x, axis in zip(inputs, in_axes, strict=True)]
        assert_close([each[index] for each in jax.tree.leaves(found)], jax.tree.leaves(op(*items)))


def test_vmap_never_lets_a_kernel_mistake_the_batch_for_its_own_dimension(m):
    x = normal(4, 2)
    assert_close(jax.vmap(lambda row: m.transformed.running_sum(row, 0))(x), x.cumsum(1))
    assert_close(jax.vmap(m.transformed.minus_total)(x), x - x.sum(1, keepdims=True))
    with pytest.raises(opmux.Error, match=r"x has shape \[\], expected"):
        jax.vmap(m.transformed.center)(x[0])


TRANSFORMS = [
    jax.jit,
    jax.checkpoint,
    lambda f: lambda a, b: jax.vmap(f)(jnp.stack([a, b]), jnp.stack([b, -a])).mean(0),
    lambda f: lambda a, b: jax.vmap(f, (2, None), 1)(jnp.stack([a, a * b], 2), b).mean(1),
    lambda f: lambda a, b: jax.vmap(f, (None, 0))(a, jnp.stack([b, b * b])).mean(0),
    lambda f: lambda a, b: jax.lax.scan(lambda carry, item: (f(carry, item) / 2, None), a, jnp.stack([b, a]))[0],
    lambda f: lambda a, b: jax.lax.cond(a[0, 0] > 0, f, lambda a, b: a - b, a, b),
    lambda f: jax.grad(lambda a, b: jnp.sin(f(a, b)).sum()),
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("OPMUX_TEST_PROGRAMS", "12"))))
def test_a_random_program_has_its_twins_value_and_gradient(m, seed):
    def with_gradient(function):
        return jax.jit(jax.value_and_grad(lambda a, b: (function(a, b) * b).sum(), (0, 1)))(*transforms.matrices(seed))

    ours, twin = transforms.random_program(seed, m, jnp, TRANSFORMS, jnp.asarray, depth=2)
    assert_close(with_gradient(ours), with_gradient(twin))


def test_export_with_symbolic_sizes(m):
    def program(x, weight):
        hidden = m.llm.rms_norm(m.stdops.add(m.stdops.mm(x, x.T), x[:, :1]), weight)
        gated = opmux.jax.functional(m.llm.silu_and_mul)(
            jnp.zeros((x.shape[0], x.shape[1] // 2), "float32"), x.astype("float32")
        )
        return hidden, gated, jax.grad(m.transformed.total)(weight), jax.vmap(m.transformed.exponential)(x)

    shapes = jax.export.symbolic_args_specs((normal(2, 2), normal(2)), ("n, 2*k", "n"))
    checks = [jax.export.DisabledSafetyCheck.custom_call("opmux")]
    exported = jax.export.export(jax.jit(program), disabled_checks=checks)(*shapes)
    for n, k in (1, 1), (3, 2):
        assert_close(exported.call(normal(n, 2 * k), normal(n)), program(normal(n, 2 * k), normal(n)))


def test_sharded_arrays(built):
    """In a process of its own, since the number of devices is fixed when JAX starts."""
    code = """
        import jax, jax.numpy as jnp, numpy as np, llm, opmux.jax
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
        jax.config.update("jax_num_cpu_devices", 2)
        opmux.jax.register(llm)

        def own_norm(x, weight):
            return x / jnp.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * weight

        def sharded(norm, x, weight):
            return jnp.sin(norm(x, weight)).sum()

        def mapped(norm, x, weight):
            def on_each(x, weight):
                return jax.lax.psum(jnp.sin(jax.vmap(norm, (0, None))(x, weight) + norm(x, weight)).sum(), "rows")
            return jax.shard_map(on_each, in_specs=(P("rows"), P()), out_specs=P(), axis_names={"rows"})(x, weight)

        def compiled(loss):
            return jax.jit(jax.value_and_grad(loss, (1, 2)), static_argnums=0)

        for names, kind, function in [
            (["rows"], AxisType.Auto, compiled(mapped)),
            (["rows"], AxisType.Auto, mapped),
            (["rows", "unmapped"], AxisType.Auto, compiled(mapped)),
            (["rows"], AxisType.Explicit, compiled(sharded)),
        ]:
            mesh = jax.make_mesh((2, 1)[: len(names)], names, axis_types=(kind,) * len(names))
            with (getattr(jax, "set_mesh", None) or jax.sharding.use_mesh)(mesh):
                x = jax.device_put(np.arange(12.0).reshape(4, 3), NamedSharding(mesh, P("rows")))
                both = [function(norm, x, jnp.arange(3.0)) for norm in (llm.rms_norm, own_norm)]
            jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), *both)
        print(len(jax.devices()))
    """
    assert run_python(code, cwd=built / "lib").stdout.split()[-1] == "2"
