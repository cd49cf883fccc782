"""Binding of arguments, overloads, conversions and errors."""

import copy
import inspect
import pickle
import threading
import weakref

import numpy as np
import pytest
import torch

import opmux

X = np.array([1, 2], np.float32)
X.flags.writeable = False


def test_positional_keyword_and_default_arguments(demo):
    assert demo.scale(X).tolist() == [2, 4]
    assert demo.scale(X, 3).tolist() == demo.scale(factor=3.0, x=X).tolist() == [3, 6]
    assert demo.scale(**{"".join(["fac", "tor"]): np.float32(0.5), "x": X}).tolist() == [0.5, 1]


def test_outputs_come_back_as_the_same_objects(demo):
    out = np.zeros(2, np.float32)
    assert demo.add(X, X, out=out) is out
    assert demo.add_(out, X) is out
    assert out.tolist() == [3, 6]
    assert demo.add(X, X, out=None).tolist() == [2, 4]


def test_several_outputs(lab):
    matrix = np.array([[1, 5], [4, 2]], np.float32)
    result = lab.bounds(matrix, dim=0)
    assert (result.low.tolist(), result.high.tolist()) == ([1, 2], [4, 5])
    assert pickle.loads(pickle.dumps(result))[1].tolist() == [4, 5]
    low, high = np.zeros((2, 2), np.float32)
    assert lab.bounds(matrix, out=(low, high)).high is high
    assert lab.bounds(matrix, high=low, low=high)[0] is high
    assert (low.tolist(), high.tolist()) == ([5, 4], [1, 2])


def test_lists_and_optionals_reach_a_shape_function(lab):
    assert lab.count([X, X[:1]], None, (3,)).shape == (3, 2, 1)
    assert lab.count([], X, [], more=range(3, 5)).shape == (3, 4, 2)


@pytest.mark.parametrize(
    ("value", "overload"),
    [
        (1, "int"),
        (np.int8(1), "int"),
        (1.5, "float"),
        (np.float32(1), "float"),
        (1j, "Scalar"),
        (True, "Scalar"),
        (np.True_, "Scalar"),
        (np.complex64(1), "Scalar"),
        ([1], "list"),
        (np.array(1), "Tensor"),
        (torch.tensor(1), "Tensor"),
    ],
)
def test_the_exact_overload_wins(lab, value, overload):
    assert lab.pick(value) == overload


def test_an_overload_can_be_named(lab, demo):
    assert (lab.pick.float(1), lab.pick.Scalar(1)) == ("float", "Scalar")
    assert demo.add.default(X, X).tolist() == [2, 4]
    with pytest.raises(AttributeError, match="demo::add has no overload `Tensor`; it has out, default"):
        demo.add.Tensor  # noqa: B018


def test_values_round_trip(lab):
    assert lab.echo() == (True, "int64", "cpu", "strided", "contiguous_format", 1, ["a", "é"], None)
    given = (2 + 1j, torch.bfloat16, torch.device("meta"), torch.sparse_coo, "channels_last", -5, ("\0",), 1234)
    assert lab.echo(*given) == (2 + 1j, "bfloat16", "meta", "sparse_coo", "channels_last", -5, ["\0"], 1234)


@pytest.mark.parametrize(
    "dtype", ["float64", "torch.float64", "jax.numpy.float64", np.float64, np.dtype("f8"), torch.double, float]
)
def test_spellings_of_a_dtype(lab, dtype):
    assert lab.echo(dtype=dtype)[1] == "float64"


@pytest.mark.parametrize("code", "?bhilqpBHILQPefdFD")
def test_each_of_numpys_scalar_types_is_a_dtype(lab, code):
    assert lab.echo(dtype=np.dtype(code).type)[1] == np.dtype(code).name


@pytest.mark.parametrize("number", [10**30, -(2**63) - 1, np.uint64(2**64 - 1)])
def test_an_integer_beyond_64_bits_is_a_float(lab, number):
    assert lab.shift_(np.zeros(1, np.float32), number)[0] == np.float32(float(number))
    assert lab.pick(number) == "float"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lab: lab.twice.default(), "lab::twice: missing argument self"),
        (lambda lab: lab.sextuple([1.0]), "lab::sextuple: self must be Tensor, not list"),
        (lambda lab: lab.sextuple(X, 1), "it takes 1 positional argument, but was given 2"),
        (lambda lab: lab.sextuple(X, self=X), "self is given twice"),
        (lambda lab: lab.sextuple(X, out=X), "there is no argument named out"),
        (lambda lab: lab.axpy(X, X, 2), "lab::axpy: the arguments fit no overload"),
        (lambda lab: lab.bounds(X, out=X), "out must be a tuple of 2 tensors"),
        (lambda lab: lab.fill(None, [X, None]), r"lab::fill: many\[1\] must be Tensor, not NoneType"),
        (lambda lab: lab.echo(reduction=1.0), "reduction must be int, not float"),
        (lambda lab: lab.echo(reduction=True), "reduction must be int, not bool"),
        (lambda lab: lab.echo(reduction=2**63), "reduction must be int, not an int beyond 64 bits"),
        (lambda lab: lab.echo(dtype="float33"), "dtype must be ScalarType, not `float33`"),
        (lambda lab: lab.echo(dtype="anything.float32"), "dtype must be ScalarType, not `anything.float32`"),
        (lambda lab: lab.echo(device="anything.cpu"), "device must be Device, not `anything.cpu`"),
        (lambda lab: lab.echo(layout=".strided"), "layout must be Layout, not `.strided`"),
        (lambda lab: lab.shift_(X, 10**400), "by must be float, not an int beyond its range"),
        (lambda lab: lab.shift_(X, np.array(2**64 - 1)), "by must be float, not numpy.ndarray"),
        (lambda lab: lab.echo(words="ab"), r"words must be str\[\], not str"),
        (lambda lab: lab.shift_(X, np.complex64(1j)), "by must be float, not numpy.complex64"),
    ],
)
def test_a_call_that_fits_no_schema(lab, call, message):
    with pytest.raises(TypeError, match=message):
        call(lab)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("words", "asked to fail with words and 1.5"),
        ("bare", 'check failed: how != "bare"'),
        ("standard", "a standard exception"),
        ("unknown", "a C++ exception of unknown type was thrown"),
    ],
)
def test_a_kernels_exception_names_the_operator(lab, how, message):
    with pytest.raises(opmux.Error) as raised:
        lab.fail(how)
    assert str(raised.value) == f"lab::fail: {message}"


def test_a_scalar_that_does_not_suit_the_dtype_is_named():
    with pytest.raises(opmux.Error, match=r"stdops::add: alpha is 1\.5, which does not suit int64"):
        opmux.stdops.add(np.arange(2), np.arange(2), alpha=1.5)


def test_no_kernel(lab):
    with pytest.raises(NotImplementedError, match="lab::twice: no kernel for Meta; it has kernels for CPU"):
        lab.twice(opmux.empty(2, device="meta"))


def test_operators_by_name(demo, lab):
    assert opmux.ops.demo.add is demo.add is pickle.loads(pickle.dumps(demo.add))
    assert opmux.ops.other.elsewhere is lab.elsewhere
    assert opmux.ops.lab.version() == lab.version_op() == 42
    assert {"add", "add_", "scale"} <= set(dir(opmux.ops.demo))
    assert not hasattr(opmux.ops, "nowhere")
    assert not hasattr(demo, "nothing")


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_and_pickles(demo, lab, duplicate):
    for named in (opmux.ops, opmux.ops.demo, demo.add, demo.add.out, demo.add.default):
        assert duplicate(named) is named
    results = lab.bounds(X[None])
    twin = duplicate(results)
    assert (type(twin), twin.low.tolist(), twin.high.tolist()) == (type(results), [1], [2])


def test_an_operator_has_weak_references(demo):
    assert weakref.ref(demo.add)() is demo.add


@pytest.mark.parametrize(
    ("name", "signature"),
    [
        ("shift_", "(self, by=1.0)"),
        ("axpy", "(self, other, *, alpha=1, out=None)"),
        ("bounds", "(self, dim=-1, *, low=None, high=None)"),
        ("pick", "(x)"),
        ("version_op", "()"),
    ],
)
def test_signatures(lab, name, signature):
    assert str(inspect.signature(getattr(lab, name))) == signature


def test_the_signature_of_one_overload(lab):
    assert str(inspect.signature(lab.axpy.out)) == "(self, other, *, alpha=1, out)"


def test_docstrings_keep_their_text(lab):
    assert inspect.isroutine(lab.axpy)
    assert lab.axpy.__name__ == "axpy"
    assert "lab::axpy(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor\n" in lab.axpy.__doc__
    assert 'Text stays text: "quotes", \\, */, ??/ and é\non two lines\\\n' in lab.axpy.__doc__


@pytest.mark.parametrize(
    ("name", "size", "releases"),
    [("meet", 1, False), ("meet", 1 << 14, True), ("meet_released", 1, True), ("meet_held", 1 << 14, False)],
)
def test_the_gil_is_released_for_large_calls_or_on_request(lab, name, size, releases):
    arguments = (np.zeros(size), 60 if releases else 0.05)
    other = threading.Thread(target=getattr(lab, name), args=arguments)
    other.start()
    assert getattr(lab, name)(*arguments) == releases
    other.join()
