"""Seeded random sizes, strides and factors, for each operator, form and config."""

import numpy as np
import pytest

import opmux
from opmux import heuristics, stdops
from support.products import CPU_CONFIGS, OPS, forced, strided

DTYPES = ["float32", "float64", "int32", "int64"]
SIZES = [0, 1, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 130]
WIDEST = {"avx512": 512, "avx2": 256}.get(heuristics.KernelInputs([np.ones(1)]).arch(), 128)


def broadcastable(rng, shape):
    return tuple(rng.choice([size, size, 1]) for size in shape[rng.integers(len(shape) + 1) :])


def random_call(rng, op, dtype, sizes, addend_is_whole=False):
    """The arguments, the keywords and NumPy's result."""
    m, n, k = sizes
    batch = (rng.choice([0, 1, 2, 3, 3]),) if "bmm" in op else ()
    a, b = strided(rng, (*batch, m, k), dtype), strided(rng, (*batch, k, n), dtype)
    product = (a.astype(float) @ b.astype(float)).astype(dtype)
    if op == "scaled_mm":
        scale_a, scale_b, bias = (strided(rng, broadcastable(rng, shape), dtype) for shape in [(m, 1), (1, n), (n,)])
        scaled = product * scale_a * scale_b
        return (
            ((a, b, scale_a, scale_b, bias), {}, scaled + bias)
            if rng.integers(2)
            else ((a, b, scale_a, scale_b), {}, scaled)
        )
    if "add" not in op:
        return (a, b), {}, product
    addend = strided(rng, product.shape if addend_is_whole else broadcastable(rng, product.shape), dtype, False)
    beta, alpha = (int(rng.choice([0, 1, 1, -2, 3])) for _ in range(2))
    expected = beta * addend + alpha * product
    if beta == 0 and "float" in dtype:
        addend[...] = np.nan
    return (addend, a, b), {"beta": beta, "alpha": alpha}, expected


def check_written(out, expected, call):
    """The call fills `out`, and changes nothing around it."""
    memory = out.base
    before = memory.copy()
    assert call() is out
    np.testing.assert_array_equal(out, expected, strict=True)
    if out.size:
        out[...] = np.ndarray(out.shape, out.dtype, before, out.ctypes.data - memory.ctypes.data, out.strides)
    np.testing.assert_array_equal(memory, before)


def check_each_form(rng, op, dtype, sizes):
    function = getattr(stdops, op)
    arguments, keywords, expected = random_call(rng, op, dtype, sizes)
    np.testing.assert_array_equal(function(*arguments, **keywords), expected, strict=True)
    out = strided(rng, expected.shape, dtype, may_repeat=False)
    check_written(out, expected, lambda: function(*arguments, **keywords, out=out))
    if "add" in op:
        arguments, keywords, expected = random_call(rng, op, dtype, sizes, addend_is_whole=True)
        check_written(arguments[0], expected, lambda: getattr(stdops, f"{op}_")(*arguments, **keywords))


@pytest.mark.parametrize(
    ("op", "dtype"), [(op, dtype) for op in OPS for dtype in DTYPES if op != "scaled_mm" or "float" in dtype]
)
def test_each_form_with_the_default_configs(op, dtype):
    rng = np.random.default_rng([OPS.index(op), DTYPES.index(dtype)])
    for _ in range(150):
        check_each_form(rng, op, dtype, rng.choice(SIZES, 3))


@pytest.mark.parametrize("config", CPU_CONFIGS, ids=lambda config: "-".join(map(str, config.values())))
def test_each_config_at_the_edges_of_its_tiles_and_blocks(config):
    rng = np.random.default_rng(list(config.values()))
    with forced(config):
        if config["BITS"] > WIDEST:
            with pytest.raises(opmux.Error, match=f"needs vectors of {config['BITS']} bits, which this CPU lacks"):
                stdops.mm(np.ones((2, 2)), np.ones((2, 2)))
            return
        for dtype in DTYPES:
            lanes = config["BITS"] // 8 // np.dtype(dtype).itemsize
            tile = [config["TM"], config["TN"] * (1 if config["DOT"] else lanes), lanes]
            for trial in range(18):
                sizes = [edge * rng.integers(1, 3) + rng.choice([-1, 0, 0, 1]) for edge in tile]
                if trial % 6 < 3:
                    sizes[trial % 6] = config[("BM", "BN", "BK")[trial % 6]] + [0, 1, 37][trial // 6]
                check_each_form(rng, rng.choice(OPS[:4]), dtype, sizes)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("sizes", [(300, 530, 700), (1, 700, 5000), (700, 1, 5000), (3, 4200, 50), (1100, 7, 300)])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_rounding_stays_within_the_bound_for_a_sum(dtype, sizes, orders):
    rng = np.random.default_rng(0)
    m, n, k = sizes
    a, b = (
        rng.standard_normal(shape).astype(dtype, order) for shape, order in zip([(m, k), (k, n)], orders, strict=True)
    )
    error = stdops.mm(a, b) - a.astype(float) @ b.astype(float)
    assert (abs(error) <= k**0.5 * np.finfo(dtype).eps * (abs(a) @ abs(b))).all()


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integers_wrap(dtype):
    limits = np.iinfo(dtype)
    a, b, c = np.random.default_rng(0).integers(limits.min, limits.max, (3, 20, 20), dtype)
    np.testing.assert_array_equal(stdops.addmm(c, a, b, beta=-7, alpha=5), -7 * c + 5 * (a @ b), strict=True)
    np.testing.assert_array_equal(stdops.add(a, b, alpha=-3), a - 3 * b, strict=True)


def test_infinity_and_nan_reach_only_their_own_rows_and_columns():
    a, b = np.ones((2, 19, 19), np.float32)
    a[18, 3], b[5, 18], b[0, 0] = np.inf, np.nan, 0
    np.testing.assert_array_equal(stdops.mm(a, b), (a[:, :, None] * b).sum(1))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_an_alpha_of_zero_leaves_the_matrices_unread(dtype):
    addend, spoilt = np.arange(9, dtype=dtype).reshape(3, 3), np.full((3, 3), np.nan, dtype)
    np.testing.assert_array_equal(stdops.addmm(addend, spoilt, spoilt, alpha=0, beta=2), 2 * addend)
    np.testing.assert_array_equal(stdops.baddbmm(spoilt, spoilt[None], spoilt[None], alpha=0, beta=0), 0)


def test_an_empty_sum_is_zero_whatever_its_factors():
    a, b, addend, infinity = np.ones((2, 0)), np.ones((0, 2)), np.full(2, 3.0), np.array(np.inf)
    np.testing.assert_array_equal(stdops.addmm(addend, a, b, alpha=np.inf), 3)
    np.testing.assert_array_equal(stdops.scaled_mm(a, b, infinity, infinity, addend), 3)


@pytest.mark.parametrize("dtype", [*DTYPES, "float16"])
def test_add_a_number(dtype):
    rng = np.random.default_rng(0)
    for shape in [(), (0, 2), (5,), (4, 1, 3)]:
        x, out = (strided(rng, shape, dtype, may_repeat=False) for _ in range(2))
        expected = np.array(x + 6)
        np.testing.assert_array_equal(stdops.add(x, 6), expected, strict=True)
        np.testing.assert_array_equal(stdops.add(x, 2, 3, out=out), expected, strict=True)
        np.testing.assert_array_equal(stdops.add_(x, 3, alpha=2), expected, strict=True)
        np.testing.assert_array_equal(x, expected)
