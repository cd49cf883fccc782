"""What the tests of torch's and of JAX's transforms share. `xp` is torch or jax.numpy, and `m` has the modules."""

import random
from types import SimpleNamespace

import numpy as np

import opmux
import opmux.stdops
from opmux import _core

# For each operator that has a formula: a call, and the shapes of its arrays.
DIFFERENTIABLE = {
    "demo::scale": (lambda m, x: m.demo.scale(x, 1.5), (2, 3)),
    "llm::rms_norm": (lambda m, x, w: m.llm.rms_norm(x, w, 0.1), (2, 3, 4), (4,)),
    "stdops::add": (lambda m, a, b: m.stdops.add(a, b, alpha=-2.5), (3, 1), (2, 1, 4)),
    "stdops::add.Scalar": (lambda m, a: m.stdops.add(a, 2, 3), (3,)),
    "stdops::mm": (lambda m, a, b: m.stdops.mm(a, b), (2, 3), (3, 4)),
    "stdops::bmm": (lambda m, a, b: m.stdops.bmm(a, b), (2, 2, 3), (2, 3, 4)),
    "stdops_backward::add": (lambda m, a: opmux.ops.stdops_backward.add(a, 3), (3,)),
    "transformed::mul": (lambda m, a, b: m.transformed.mul(a, b), (2, 3), (2, 3)),
    "transformed::mul_conj": (lambda m, a, b: m.transformed.mul_conj(a, b), (3,), (3,)),
    "transformed::exponential": (lambda m, x: m.transformed.exponential(x), (3,)),
    "transformed::total": (lambda m, x: m.transformed.total(x), (3,)),
    "transformed::spread": (lambda m, x: m.transformed.spread(x, [3], 0.5), ()),
    "transformed::center": (lambda m, x, bias: m.transformed.center(x, bias).y, (2, 3), (3,)),
    "transformed::center_backward": (lambda m, x: m.transformed.center_backward(x), (3,)),
    "transformed::plus_minus": (lambda m, a, b: m.transformed.plus_minus(a, b).minus, (3,), (3,)),
    "transformed::doubled": (lambda m, x: m.transformed.doubled(x.mT), (2, 3)),
}
FLOAT32_ONLY = {"demo::scale"}
ONLY_FIRST_DERIVATIVE = {"llm::rms_norm"}
HAVE_TESTS_OF_THEIR_OWN = {"transformed::add_all", "transformed::noisy", "transformed::to_complex"}


def modules(demo, llm, transformed):
    return SimpleNamespace(demo=demo, llm=llm, transformed=transformed, stdops=opmux.stdops)


def operators_with_formulas():
    namespaces = ("demo", "llm", "stdops", "stdops_backward", "transformed")
    names = (name for namespace in namespaces for name in opmux.list_operators(namespace))
    return {name for name in names if '"backward"' in _core.describe(name)["transforms"]}


def samples(name):
    dtype = np.float32 if name in FLOAT32_ONLY else np.float64
    generator = np.random.default_rng(0)
    return [np.asarray(generator.normal(size=shape), dtype) for shape in DIFFERENTIABLE[name][1:]]


def own_norm(x, weight, epsilon):
    return x * ((x * x).mean(-1)[..., None] + epsilon) ** -0.5 * weight


def network(xp, norm, mm, add):
    """The loss of a small network, as a function of its parameters, and their first values."""
    generator = np.random.default_rng(1)
    x = generator.normal(size=(32, 8)).astype(np.float32)
    inputs, targets = xp.asarray(x), xp.asarray(np.sin(x[:, :2]) * x[:, 2:4])
    parameters = [
        xp.asarray(0.3 * generator.normal(size=shape).astype(np.float32)) for shape in ((8, 16), (16,), (16,), (16, 2))
    ]

    def loss(first, bias, gain, second):
        hidden = xp.tanh(norm(add(mm(inputs, first), bias), 1 + gain, 1e-5))
        return ((mm(hidden, second) - targets) ** 2).mean()

    return loss, parameters


def assert_same_training(train, xp, m):
    ours = train(*network(xp, m.llm.rms_norm, m.stdops.mm, m.stdops.add))
    theirs = train(*network(xp, own_norm, xp.matmul, xp.add))
    assert len(ours) == 50
    assert ours[-1] < ours[0] / 2
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


# Random programs. Each step takes two matrices of 3 by 3 and gives one, with our operators and with the framework's.

STEPS = [
    (lambda m, xp, a, b: m.stdops.mm(a, b), lambda m, xp, a, b: a @ b),
    (lambda m, xp, a, b: m.stdops.add(a, b[0], alpha=0.5), lambda m, xp, a, b: a + 0.5 * b[0]),
    (lambda m, xp, a, b: m.transformed.mul(a, a), lambda m, xp, a, b: a * a),
    (lambda m, xp, a, b: m.transformed.mul(a, b), lambda m, xp, a, b: a * b),
    (lambda m, xp, a, b: m.transformed.exponential(xp.sin(a)), lambda m, xp, a, b: xp.exp(xp.sin(a))),
    (lambda m, xp, a, b: m.transformed.center(a, b[1]).y, lambda m, xp, a, b: a - a.mean(-1)[:, None] + b[1]),
    (lambda m, xp, a, b: m.transformed.doubled(a.mT) + b, lambda m, xp, a, b: 2 * a.mT + b),
    (lambda m, xp, a, b: b * m.transformed.total(a[2], 0.5), lambda m, xp, a, b: b * 1.5 * a[2].sum()),
    (lambda m, xp, a, b: a * m.transformed.plus_minus(a[0], b[2]).minus, lambda m, xp, a, b: a * (a[0] - b[2])),
]


def random_program(seed, m, xp, transforms, dense, depth=3):
    """Two functions of two matrices, ours and its twin. A transform takes such a function, and gives another."""

    def build(side):
        choices = random.Random(seed)

        def program(depth):
            if depth == 0:
                step = choices.choice(STEPS)[side]
                return lambda a, b: step(m, xp, dense(a), dense(b))
            first, second = program(depth - 1), program(choices.randrange(depth))
            return choices.choice(transforms)(lambda a, b: second(xp.tanh(first(a, b)), a))

        return program(depth)

    return build(0), build(1)


def matrices(seed):
    return np.random.default_rng(seed).normal(size=(2, 3, 3)) / 2
