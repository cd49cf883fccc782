import re

import numpy as np
import pytest

import opmux
from opmux import stdops


def f(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def i(*shape):
    return f(*shape, dtype="int32")


def d(*shape):
    return f(*shape, dtype="float64")


SQUARE = f(2, 2)
MISALIGNED = np.frombuffer(bytes(17), np.float32, offset=1).reshape(2, 2)
REFUSALS = [
    ("add", (i(2), 0.5), {}, "other is 0.5, which does not suit int32"),
    ("add_", (i(2), 2**31), {}, "int32"),
    ("mm", (f(2), f(2, 2)), {}, "self has shape [2], expected"),
    ("mm", (f(2, 3), f(2, 2)), {}, "mat2 has shape [2, 2], expected"),
    ("mm", (f(2, 2), d(2, 2)), {}, "mat2 has dtype float64, expected float32"),
    ("mm", (f(2, 2, dtype="int8"),) * 2, {}, "self has dtype int8, expected"),
    ("mm", (f(2, 2), MISALIGNED), {}, "aligned"),
    ("mm", (f(2, 2), f(2, 2), "float16"), {}, "out_dtype is float16, expected float32"),
    ("mm", (*(f(2, 2, dtype="float16"),) * 2, "float64"), {}, "out_dtype is float64, expected float16 or float32"),
    ("bmm", (f(2, 2), f(2, 2)), {}, "self has shape [2, 2], expected"),
    ("bmm", (f(3, 2, 2), f(1, 2, 2)), {}, "mat2 has shape [1, 2, 2], expected"),
    ("addmm", (f(3), f(2, 2), f(2, 2)), {}, "self has shape [3], which does not broadcast to [2, 2]"),
    ("addmm", (f(1, 2, 2), f(2, 2), f(2, 2)), {}, "self has shape [1, 2, 2], which does not broadcast to [2, 2]"),
    ("addmm", (d(2), f(2, 2), f(2, 2)), {}, "has dtype float"),
    ("addmm", (i(2), i(2, 2), i(2, 2)), {"beta": 0.5}, "beta is 0.5, which does not suit int32"),
    ("addmm", (f(2), f(2, 2), f(2, 2)), {"alpha": 1j}, "which does not suit float32"),
    ("addmm_", (f(2), f(2, 2), f(2, 2)), {}, "self has shape [2], expected [2, 2]"),
    ("addmm_", (SQUARE, SQUARE, f(2, 2)), {}, "self overlaps mat1"),
    ("baddbmm_", (i(1, 2, 2), i(1, 2, 2), i(1, 2, 2)), {"alpha": 2**40}, "int32"),
    ("baddbmm", (f(2, 1, 1), f(3, 2, 2), f(3, 2, 2)), {}, "self has shape [2, 1, 1], which does not broadcast to"),
    ("scaled_mm", (i(2, 2), i(2, 2), f(), f()), {}, "self has dtype int32, expected"),
    ("scaled_mm", (d(2, 2), f(2, 2), d(), d()), {}, "mat2 has dtype float32, expected float64"),
    ("scaled_mm", (f(2, 2), f(2, 2), d(), d()), {}, "scale_a has dtype float64, expected float32"),
    ("scaled_mm", (f(2, 2), f(2, 2), f(2), f()), {}, "scale_a has shape [2], which does not broadcast to [2, 1]"),
    ("scaled_mm", (f(2, 2), f(2, 2), f(), f(2, 1)), {}, "scale_b has shape [2, 1], which does not broadcast to [1, 2]"),
    ("scaled_mm", (f(2, 2), f(2, 2), f(), f(), f(3)), {}, "bias has shape [3], which does not broadcast to [1, 2]"),
    ("scaled_mm", (f(2, 2), f(2, 2), f(), f(), i(2)), {}, "bias has dtype int32, expected"),
    ("scaled_mm", (f(2, 2), f(2, 2), f(), f()), {"out_dtype": "int32"}, "out_dtype is int32, expected float32"),
]


@pytest.mark.parametrize(("op", "arguments", "keywords", "message"), REFUSALS)
def test_a_refused_call_names_the_cause_and_writes_nothing(op, arguments, keywords, message):
    with pytest.raises(opmux.Error, match=rf"stdops::{op}\b.*{re.escape(message)}"):
        getattr(stdops, op)(*arguments, **keywords)
    assert (arguments[0] == 1).all()
