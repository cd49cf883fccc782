"""Each kind of array goes in and comes out without a copy."""

import copy
import gc
import pickle
import sys
import weakref

import numpy as np
import pytest
import torch

import opmux
from support.arrays import Foreign, Old, WithNamespace


class Subclass(np.ndarray):
    pass


KINDS = {
    "numpy": (lambda a: a, np.ndarray),
    "subclass": (lambda a: a.view(Subclass), np.ndarray),
    "torch": (torch.from_numpy, torch.Tensor),
    "opmux": (opmux.from_dlpack, opmux.Tensor),
    "dlpack": (Foreign, opmux.Tensor),
    "old dlpack": (Old, opmux.Tensor),
    "array api": (WithNamespace, WithNamespace),
}
NUMPY_DTYPES = ["?", *"bhilqBHILQ", *"efdFD"]
TORCH_DTYPES = ["bool", "complex64", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
TORCH_DTYPES += ["float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"]


@pytest.mark.parametrize("kind", KINDS)
def test_results_are_the_callers_kind_and_share_memory(lab, kind):
    convert, result_type = KINDS[kind]
    memory = np.arange(6, dtype=np.float32)
    x = convert(memory[1::2])
    assert lab.describe(x) == ([3], [2], "float32", memory.ctypes.data + 4, True)
    result = lab.twice(x)
    assert type(result) is result_type
    lab.shift_(result)
    assert np.from_dlpack(result).tolist() == [3, 7, 11]
    assert lab.negate_(x) is x
    assert memory.tolist() == [0, -1, 2, -3, 4, -5]


def test_the_first_tensor_decides_the_kind(demo):
    assert type(demo.add(torch.ones(2), np.ones(2, np.float32))) is torch.Tensor


@pytest.mark.parametrize("code", NUMPY_DTYPES)
def test_numpy_dtypes_round_trip(lab, code):
    x = np.arange(6).astype(code).reshape(2, 3)[:, ::-1]
    result = lab.duplicate(x)
    assert lab.describe(x).dtype == x.dtype.name
    assert (result.dtype, result.tolist()) == (x.dtype, x.tolist())


@pytest.mark.parametrize("name", TORCH_DTYPES)
def test_torch_dtypes_round_trip(lab, name):
    x = torch.tensor([0.5, 1, 2, 4]).to(getattr(torch, name))
    result = lab.duplicate(x)
    assert (lab.describe(x).dtype, result.dtype) == (name, x.dtype)
    assert torch.equal(result.view(torch.uint8), x.view(torch.uint8))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros(2, np.dtype("f4").newbyteorder()), "its dtype .f4 is byte-swapped"),
        (np.zeros(2, np.longdouble), "opmux has no dtype for float"),
        (np.zeros(2, object), "opmux has no dtype for object"),
        (np.zeros(2, "datetime64[s]"), "opmux has no dtype for datetime64"),
        (np.zeros(2, "f4,i1")["f0"], "its stride of 5 bytes is not a whole number of float32 elements"),
        (np.ma.masked_equal([1.0, -9999.0], -9999.0), "it has masked elements"),
        (np.ma.masked, "it has masked elements"),
        (torch.empty(2, dtype=torch.uint4), "opmux has no dtype for torch.uint4"),
        (torch.empty(2, dtype=torch.int2, device="meta"), "opmux has no dtype for torch.int2"),
        (torch.zeros(2).to_sparse(), ""),
        (torch.zeros(2, requires_grad=True), "it requires grad"),
        (torch.zeros(2, dtype=torch.cfloat).conj(), "it has the conjugate bit set"),
        (torch.zeros(2, dtype=torch.cfloat).conj().imag, "it has the negative bit set"),
        (torch._efficientzerotensor(2), "there is no data"),
    ],
)
def test_what_would_be_misread_is_refused(lab, array, message):
    with pytest.raises(opmux.Error, match=f"^lab::duplicate: x cannot be used: {message}"):
        lab.duplicate(array)


def test_a_mask_is_looked_at_in_every_call_and_place(lab):
    x = np.ma.array(np.float32([1, 2]), mask=False).view(type("Derived", (np.ma.MaskedArray,), {}))
    assert lab.twice(x).tolist() == [2, 4]
    x[1] = np.ma.masked
    for call in (lambda: lab.twice(x.data, out=x), lambda: lab.fill(None, [x]), lambda: opmux.from_dlpack(x)):
        with pytest.raises(opmux.Error, match="it has masked elements"):
            call()
    assert x.data.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("base", "make"),
    [
        (np.ndarray, lambda cls: np.ones(1, np.float32).view(cls)),
        (torch.Tensor, lambda cls: torch.ones(1).as_subclass(cls)),
        (WithNamespace, lambda cls: cls(np.ones(1, np.float32))),
    ],
)
def test_a_type_of_array_is_not_kept_alive(lab, base, make):
    """The second round's types may take the addresses of the first's."""
    for _ in range(2):
        types = weakref.WeakSet()
        for _ in range(50):
            array = make(type("Short", (base,), {}))
            types.add(type(array))
            assert [np.from_dlpack(lab.twice(array)).item() for _ in range(2)] == [2, 2]
        del array
        gc.collect()
        assert not types


@pytest.mark.parametrize("attribute", ["__dlpack__", "__array_namespace__"])
@pytest.mark.parametrize(("raised", "seen"), [(KeyboardInterrupt, KeyboardInterrupt), (ZeroDivisionError, opmux.Error)])
def test_only_a_missing_attribute_is_overlooked(lab, attribute, raised, seen):
    def fail(self):
        raise raised("in a lookup")

    with pytest.raises(seen, match="in a lookup"):
        lab.twice(type("Failing", (Foreign,), {attribute: property(fail)})(np.ones(1, np.float32)))


def test_unaligned_memory_is_copied_but_not_read_as_numbers(lab):
    x = np.zeros(9, np.uint8)[1:].view(np.float32)
    assert lab.duplicate(x).tolist() == [0, 0]
    with pytest.raises(opmux.Error, match="lab::twice: self is not aligned for float32"):
        lab.twice(x)


@pytest.mark.parametrize("kind", ["numpy", "opmux", "dlpack"])
def test_read_only_arrays_are_read_but_never_written(lab, kind):
    memory = np.ones(2, np.float32)
    memory.flags.writeable = False
    x = KINDS[kind][0](memory)
    assert np.from_dlpack(lab.twice(x)).tolist() == [2, 2]
    assert not np.from_dlpack(lab.flipped(x)).flags.writeable
    calls = {
        "self": lambda: lab.negate_(x),
        "out": lambda: lab.twice(np.ones(2, np.float32), out=x),
        "maybe": lambda: lab.fill(x, []),
        r"many\[1\]": lambda: lab.fill(None, [np.ones(2, np.float32), x]),
    }
    for name, call in calls.items():
        with pytest.raises(opmux.Error, match=f"{name} is read-only"):
            call()
    assert memory.tolist() == [1, 1]


def test_a_mutable_argument_is_never_converted(lab):
    with pytest.raises(TypeError, match="self must be Tensor, not list"):
        lab.negate_([1.0])
    with pytest.raises(opmux.Error, match="self has dtype float64, expected float32"):
        lab.shift_(np.ones(2))


ODD_LAYOUTS = {
    "negative strides": np.arange(6, dtype=np.float32).reshape(2, 3)[::-1, ::-2],
    "rank 0": np.array(3, np.float32),
    "empty": np.zeros((2, 0, 3), np.float32),
    "size 1 with any stride": np.lib.stride_tricks.as_strided(np.ones(3, np.float32), (1, 3), (-(2**40) + 1, 4)),
    "rank 12": np.ones((1, 2) * 6, np.float32),
}


@pytest.mark.parametrize("layout", ODD_LAYOUTS)
def test_odd_layouts(lab, layout):
    x = ODD_LAYOUTS[layout]
    expected = np.array(-x)
    np.testing.assert_array_equal(lab.negate(x), expected, strict=True)
    np.testing.assert_array_equal(lab.negate_(x), expected, strict=True)
    np.testing.assert_array_equal(lab.negate(np.ones(2, np.float32)), [-1, -1])


def test_a_tangent_is_never_dropped(lab):
    with torch.autograd.forward_ad.dual_level():
        assert lab.twice(torch.ones(1)).item() == 2
        with pytest.raises(opmux.Error, match="x cannot be used: it is a dual tensor"):
            lab.duplicate(torch.autograd.forward_ad.make_dual(torch.ones(1), torch.ones(1)))


def test_fake_tensors_are_refused(lab):
    with torch._subclasses.FakeTensorMode(), pytest.raises(opmux.Error, match="x cannot be used: it is a FakeTensor"):
        lab.duplicate(torch.ones(2))


def test_torch_empty_tensors_have_null_data(lab):
    assert torch.zeros(0, 2).data_ptr() == 0
    assert lab.negate(torch.zeros(0, 2)).shape == (0, 2)


def test_torch_autograd_notices_a_write(lab):
    weight = torch.nn.Parameter(torch.ones(2))
    x = torch.ones(2)
    loss = (weight * x).sum()
    with torch.no_grad():
        assert lab.twice(weight).tolist() == [2, 2]
    lab.negate_(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        assert lab.negate_(torch.ones(1)).item() == -1


def test_shapes_alone(lab):
    low, _ = lab.bounds(opmux.empty((1 << 40, 3), np.float32, "meta"), 0)
    assert (low.shape, low.dtype, low.device) == ((3,), "float32", "meta")
    result = lab.column_major(torch.empty(2, 3, dtype=torch.half, device="meta"))
    assert (result.device.type, result.dtype, result.stride()) == ("meta", torch.half, (1, 2))


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_promotion_is_torchs(lab):
    names = ["bool", "uint8", "int8", "int16", "int64", "float16", "bfloat16", "float32", "float64", "complex64"]
    tensors = [torch.empty(shape, dtype=getattr(torch, n), device="meta") for n in names for shape in ((), (2,))]
    widened = {getattr(torch, "bcomplex32", None): torch.complex64}  # torch 2.14 has it, and opmux does not
    for a in tensors:
        expected = [torch.result_type(a, b) for b in tensors]
        assert [lab.axpy(a, b).dtype for b in tensors] == [widened.get(each, each) for each in expected]


@pytest.mark.parametrize("kind", ["numpy", "torch", "dlpack"])
@pytest.mark.parametrize("on_another_thread", [False, True])
def test_a_kept_argument_lives_exactly_as_long_as_it_is_kept(lab, kind, on_another_thread):
    memory = np.arange(3, dtype=np.float32)
    alive = weakref.ref(memory)
    lab.keep(KINDS[kind][0](memory))
    del memory
    gc.collect()
    assert lab.negate(np.ones(3, np.float32)).tolist() == [-1, -1, -1]
    assert np.from_dlpack(lab.kept()).tolist() == [0, 1, 2]
    lab.drop(on_another_thread)
    assert alive() is None


def test_a_kept_torch_tensor_survives_new_data(lab):
    memory = np.ones(3, np.float32)
    alive = weakref.ref(memory)
    weight = torch.from_numpy(memory)
    lab.keep(weight)
    del memory
    weight.data = torch.zeros(1)
    assert alive() is not None
    assert np.from_dlpack(lab.kept()).tolist() == [1, 1, 1]
    lab.drop()
    assert alive() is None


def test_results_outlive_inputs(lab):
    x = np.arange(3, dtype=np.float32)
    alive = weakref.ref(x)
    assert lab.same(x) is x
    view = lab.flipped(x)
    del x
    assert view.tolist() == [2, 1, 0]
    assert np.shares_memory(view, alive())
    del view
    assert alive() is None


@pytest.mark.parametrize("kind", ["numpy", "torch", "dlpack", "old dlpack"])
def test_calls_leak_no_reference_also_when_they_fail(lab, kind):
    memory = np.ones(2, np.float32)
    x = KINDS[kind][0](memory)
    before = sys.getrefcount(x), sys.getrefcount(memory)
    for _ in range(20):
        lab.fill(None, [], [x] * 100)
        lab.negate_(x)
        lab.flipped(x)
        with pytest.raises(TypeError):
            lab.axpy(x, "text")
        with pytest.raises(opmux.Error):
            lab.write(x, x)
    assert (sys.getrefcount(x), sys.getrefcount(memory)) == before


def test_tensor_objects(lab):
    out = opmux.empty(0)
    assert lab.twice(np.ones((2, 3), np.float32), out=out) is out
    assert (out.shape, out.strides, out.ndim, repr(out)) == ((2, 3), (3, 1), 2, "<opmux.Tensor float32[2, 3] on cpu>")
    assert torch.from_dlpack(out).data_ptr() == np.asarray(out).ctypes.data == lab.describe(out).address
    assert not np.shares_memory(np.from_dlpack(out, copy=True), np.asarray(out))
    assert np.asarray(out, dtype=np.int8).tolist() == [[2] * 3] * 2
    with pytest.raises(BufferError, match="meta"):
        opmux.empty(1, device="meta").__dlpack__()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_tensor_is_copied_and_pickled_by_value(sim, duplicate):
    for array in (*ODD_LAYOUTS.values(), np.broadcast_to(np.int8(3), (2, 2)), np.array([1j])):
        twin = np.asarray(duplicate(opmux.from_dlpack(array)))
        np.testing.assert_array_equal(twin, array, strict=True)
        assert twin.flags.writeable
        assert not np.shares_memory(twin, array)
    narrow = torch.tensor([1.5, -2], dtype=torch.bfloat16)
    on_device = duplicate(opmux.from_dlpack(narrow).to("sim:1"))
    assert on_device.device == "sim:1"
    assert torch.equal(torch.from_dlpack(on_device.to("cpu")), narrow)
    assert repr(duplicate(opmux.empty((1 << 40,), "int8", "meta"))) == f"<opmux.Tensor int8[{1 << 40}] on meta>"


def test_a_damaged_pickle_is_refused():
    restore, (_, *rest) = opmux.empty(2).__reduce__()
    with pytest.raises(opmux.Error, match=r"has 8 bytes for float32\[3\]"):
        restore((3,), *rest)
