"""The tools for kernels, beside torch's and NumPy's own. tests/frameworks/torch has those in which torch takes part."""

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
        stdops.scaled_mm(pairs, pairs, scale, scale, None, "float32")
