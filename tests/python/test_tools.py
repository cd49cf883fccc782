"""The tools for kernels, beside torch's and NumPy's own. tests/frameworks/torch has those in which torch takes part."""

import math
import random
import sys

import numpy as np
import pytest
import torch

import opmux
from opmux import stdops

FLOAT4_VALUES = [sign * size for sign in (1, -1) for size in (0.0, 0.5, 1, 1.5, 2, 3, 4, 6)]


def test_every_float4_pair_unpacks_and_packs(toolbox):
    every = torch.arange(256).to(torch.uint8)
    numbers = toolbox.unpack(every.view(torch.float4_e2m1fn_x2))
    assert numbers.tolist() == [FLOAT4_VALUES[half] for byte in range(256) for half in (byte % 16, byte // 16)]
    assert torch.equal(toolbox.pack(numbers).view(torch.uint8), every)


def test_floats_round_to_the_nearest_float4_and_ties_to_even(toolbox):
    ties = np.arange(0, 8, 0.25, dtype=np.float32)
    sizes = np.concatenate([ties, np.nextafter(ties, 9), np.nextafter(ties, 0), np.float32([1e9, np.inf])])
    x = np.concatenate([sizes, -sizes])
    nearest = [min(range(8), key=lambda i: (abs(FLOAT4_VALUES[i] - min(float(size), 9)), i % 2)) for size in sizes]
    assert np.asarray(toolbox.unpack(toolbox.pack(x))).tolist() == [
        FLOAT4_VALUES[i + s] for s in (0, 8) for i in nearest
    ]


def test_float4_crosses_dlpack_both_ways(toolbox):
    pairs = torch.from_dlpack(toolbox.pack(np.float32([1, -2, 3, 4])))
    assert (pairs.dtype, pairs.view(torch.uint8).tolist()) == (torch.float4_e2m1fn_x2, [0xC2, 0x65])
    assert np.asarray(toolbox.unpack(opmux.from_dlpack(Exported(pairs)))).tolist() == [1, -2, 3, 4]


class Exported:
    """Hides that an array is torch's."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


def test_the_samples_of_float4_vary_in_both_halves(toolbox):
    numbers = np.asarray(toolbox.unpack(opmux._core.tuning.sample([200], "float4_e2m1fn_x2", "cpu", False, 0)))
    assert set(numbers[::2]) == set(numbers[1::2]) == {-1, -0.5, 0, 0.5, 1}
    assert (numbers[::2] != numbers[1::2]).any()


def test_stdops_refuses_to_multiply_float4():
    pairs, scale = opmux.empty((2, 2), "float4_e2m1fn_x2"), np.ones((1, 1), np.float32)
    with pytest.raises(opmux.Error, match="float4_e2m1fn_x2"):
        stdops.scaled_mm(pairs, pairs, scale, scale, out_dtype="float32")


def random_layout(chooser):
    """A view of 0, 1, 2 and so on, whose dimensions may be permuted, strided, repeated or empty."""
    shape = [chooser.choice([0, *[1, 2, 3, 4, 6] * 4]) for _ in range(chooser.randint(0, 4))]
    steps = [chooser.choice([1, 1, 1, 2]) for _ in shape]
    whole = [size * step for size, step in zip(shape, steps, strict=True)]
    x = torch.arange(math.prod(whole)).view(whole)[tuple(slice(None, None, step) for step in steps)]
    if chooser.random() < 0.4:
        x = x.permute(chooser.sample(range(x.ndim), x.ndim))
    return x.expand([3 if size == 1 and chooser.random() < 0.3 else size for size in x.shape])


def random_shape(chooser, count):
    """Mostly one that has `count` elements."""
    sizes = []
    while count != 1 and len(sizes) < 5:
        sizes.append(chooser.choice([size for size in range(count or 4, 0, -1) if count % size == 0]))
        count //= sizes[-1]
    sizes += [count] * (count != 1) + [1] * chooser.randint(0, 1)
    return [chooser.choice([*[size] * 12, -1, -1, size + 1, -2]) for size in sizes]


@pytest.mark.parametrize(("name", "count"), [("select", 2), ("narrow", 3), ("transpose", 2), ("view", 0)])
def test_a_view_is_torchs_or_both_refuse(toolbox, name, count):
    chooser, accepted = random.Random(name), 0
    for _ in range(5000):
        x = random_layout(chooser)
        arguments = [chooser.randint(-4, 4) for _ in range(count)] or [random_shape(chooser, x.numel())]
        try:
            expected = getattr(x, name)(*arguments)
        except (IndexError, RuntimeError):
            with pytest.raises(opmux.Error, match=f"^toolbox::{name}: x has (shape|rank)"):
                getattr(toolbox, name)(x.numpy(), *arguments)
            continue
        array = x.numpy()
        result = getattr(toolbox, name)(array, *arguments)
        assert (result.shape, result.tolist()) == (expected.shape, expected.tolist()), (x.shape, x.stride(), arguments)
        assert result.size == 0 or np.shares_memory(result, array)
        accepted += 1
    assert 500 < accepted < 4500


def test_views_follow_negative_strides(toolbox):
    x = np.arange(24).reshape(2, 3, 4)[::-1, ::-1, ::-2]
    assert np.array_equal(toolbox.select(x, 1, -1), x[:, -1])
    assert np.array_equal(toolbox.narrow(x, 1, 1, 2), x[:, 1:])
    assert np.array_equal(toolbox.view(x, [4, -1]), x.reshape(4, 3))


DTYPES = [
    *("bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64", "float16", "bfloat16"),
    *("float32", "float64", "complex32", "complex64", "complex128", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2"),
    *("float8_e5m2fnuz", "float8_e8m0fnu"),
]


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("name", DTYPES)
def test_fill_and_zeros_give_torchs_bytes(toolbox, name):
    dtype = getattr(torch, name)
    number = 0.3 - 2j if dtype.is_complex else 0.3 if dtype.is_floating_point else 77
    ours, theirs = (torch.ones(3, 5 * dtype.itemsize, dtype=torch.uint8) for _ in range(2))
    toolbox.fill(ours.view(dtype).T[::2], number)
    theirs.view(dtype).T[::2].fill_(number)
    assert torch.equal(ours, theirs)
    assert not toolbox.zeros(ours.view(dtype)).view(torch.uint8).any()


def test_fill_sets_both_numbers_of_a_float4(toolbox):
    pairs = toolbox.zeros(opmux.empty(2, "float4_e2m1fn_x2"))
    toolbox.fill(toolbox.select(pairs, 0, 1), -1.4)
    assert np.asarray(toolbox.unpack(pairs)).tolist() == [0, 0, -1.5, -1.5]


def test_fill_touches_only_its_elements(toolbox):
    chooser = random.Random(0)
    for _ in range(300):
        ours, theirs = np.zeros((2, 4, 5, 6), np.int16)
        cut = tuple(slice(chooser.randrange(4), None, chooser.choice([1, 1, 2, -1, -3])) for _ in range(3))
        toolbox.fill(ours[cut].transpose(chooser.sample(range(3), 3)), -300)
        theirs[cut] = -300
        assert np.array_equal(ours, theirs)


def test_numpys_generator_makes_seeds_reproducible(toolbox):
    def seeds(generator):
        return [seed for _ in range(2) for seed in toolbox.seeds(np.empty(1), generator=generator)[:, 0].tolist()]

    assert seeds(np.random.default_rng(1)) == seeds(np.random.default_rng(1)) != seeds(np.random.default_rng(2))
    assert len(set(seeds(np.random.default_rng(1)))) == 4


def test_without_a_generator_the_offset_advances(toolbox):
    (seed, offset), second = toolbox.seeds(np.empty(1)).tolist()
    assert second == [seed, offset + 8]


def test_a_generator_passes_through_unchanged_and_is_not_kept(lab):
    generator = np.random.default_rng()
    references = sys.getrefcount(generator)
    assert lab.echo(1, "int8", seed=generator)[-1] is generator
    assert lab.echo(1, "int8", seed=7)[-1] == 7
    assert sys.getrefcount(generator) == references


def test_what_is_no_generator_is_refused(toolbox):
    with pytest.raises(opmux.Error, match=r"^toolbox::seeds: the Generator 7 is only a number"):
        toolbox.seeds(np.empty(1), generator=7)
    with pytest.raises(TypeError, match=r"generator must be Generator\?, not Random"):
        toolbox.seeds(np.empty(1), generator=random.Random())
