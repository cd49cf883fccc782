"""float16, bfloat16 and float8, against torch. Sums are taken in float32, and rounded once."""

import itertools

import pytest
import torch

from opmux import stdops

HALVES = [torch.float16, torch.bfloat16]
FLOAT8S = [torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.float8_e5m2, torch.float8_e5m2fnuz]
SIZES = [(37, 290, 300), (1, 70, 300), (70, 2, 300), (3, 5, 0)]


def integers(*shape, dtype):
    return torch.randint(-7, 8, shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def layouts(matrix):
    return [matrix, matrix.mT.contiguous().mT]


def assert_same(actual, expected):
    assert actual.dtype == expected.dtype
    torch.testing.assert_close(actual.float(), expected.float(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize(("m", "n", "k"), SIZES)
@pytest.mark.parametrize(
    ("plain", "added", "batch"), [(stdops.mm, stdops.addmm, ()), (stdops.bmm, stdops.baddbmm, (2,))]
)
def test_products_of_halves(dtype, m, n, k, plain, added, batch):
    c = integers(n, dtype=dtype)
    for a, b in itertools.product(*(layouts(integers(*batch, *shape, dtype=dtype)) for shape in [(m, k), (k, n)])):
        product = a.float() @ b.float()
        total = 0.5 * c.float() + 3 * product
        assert_same(plain(a, b), product.to(dtype))
        assert_same(plain(a, b, torch.float32), product)
        assert_same(plain(a, b, out_dtype=dtype, out=torch.empty_like(product, dtype=dtype)), product.to(dtype))
        assert_same(added(c, a, b, beta=0.5, alpha=3), total.to(dtype))
        assert_same(added(c, a, b, torch.float32, beta=0.5, alpha=3), total)
        assert_same(added(c.float(), a, b, torch.float32, beta=0.5, alpha=3, out=torch.empty_like(total)), total)


@pytest.mark.parametrize("dtype", HALVES)
def test_add_halves(dtype):
    a, b = integers(3, 40, dtype=dtype) / 7, integers(40, dtype=dtype) / 3
    assert_same(stdops.add(a, b, alpha=2), (a.float() + 2 * b.float()).to(dtype))


@pytest.mark.parametrize(
    ("first", "second"), [*zip(FLOAT8S, reversed(FLOAT8S), strict=True), (torch.bfloat16, FLOAT8S[0])]
)
@pytest.mark.parametrize(("m", "n", "k"), SIZES)
def test_scaled_mm_of_any_pair_to_any_dtype(first, second, m, n, k):
    scale_a, scale_b = integers(m, 1, dtype=torch.float32) / 64, integers(1, n, dtype=torch.float32) / 32
    bias = integers(n, dtype=torch.bfloat16)
    for a, b in itertools.product(layouts(integers(m, k, dtype=first)), layouts(integers(k, n, dtype=second))):
        expected = (a.float() @ b.float()) * scale_a * scale_b + bias
        assert_same(stdops.scaled_mm(a, b, scale_a, scale_b, bias), expected.to(first))
        for dtype in [torch.float32, *HALVES, *FLOAT8S]:
            assert_same(stdops.scaled_mm(a, b, scale_a, scale_b, bias, out_dtype=dtype), expected.to(dtype))


@pytest.mark.parametrize("dtype", [*HALVES, *FLOAT8S])
def test_scaled_mm_reads_every_value(dtype):
    column = torch.arange(256**dtype.itemsize).to(torch.uint8 if dtype in FLOAT8S else torch.int16).view(dtype)[:, None]
    one = torch.ones(1, 1)
    assert_same(stdops.scaled_mm(column, one, one, one, out_dtype=torch.float32), column.float())


@pytest.mark.parametrize("by_row", [False, True])
def test_scaled_mm_agrees_with_torchs(by_row):
    torch.manual_seed(0)
    a, b = torch.randn(32, 64).to(torch.float8_e4m3fn), torch.randn(48, 64).to(torch.float8_e4m3fn).T
    scales = (torch.rand(32, 1), torch.rand(1, 48)) if by_row else (torch.tensor(0.3), torch.tensor(1.7))
    keywords = {"bias": torch.randn(48), "out_dtype": torch.float32}
    torch.testing.assert_close(stdops.scaled_mm(a, b, *scales, **keywords), torch._scaled_mm(a, b, *scales, **keywords))
