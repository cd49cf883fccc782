"""What one call under jit lowers to, what it does with XLA's memory, and how it is refused."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opmux
import opmux.jax
from opmux.jax import functional
from support.building import ROOT, run, run_python

X = np.arange(4.0)


def test_an_operator_is_one_custom_call_and_no_callback(m):
    text = jax.jit(m.llm.rms_norm).lower(X, X).as_text()
    assert re.findall(r"custom_call @(\w+)", text) == ["opmux"]
    assert "callback" not in text


def test_shapes_come_from_the_rule_and_no_kernel_runs(m):
    m.transformed.count_calls()
    y, mean = jax.eval_shape(m.transformed.center, jax.ShapeDtypeStruct((5, 2, 3), "float64"))
    assert (y.shape, mean.shape, mean.dtype, m.transformed.count_calls()) == ((5, 2, 3), (5, 2), "float64", 0)


def test_a_kernel_writes_straight_into_the_result(m):
    result = jax.jit(m.transformed.address)(X)
    assert int(result) == result.unsafe_buffer_pointer()


def test_results_that_are_not_in_their_own_buffers_are_moved_there(m):
    plus, minus = jax.jit(m.transformed.plus_minus)(X, 3 * X)
    assert (plus.tolist(), minus.tolist()) == ((4 * X).tolist(), (-2 * X).tolist())
    assert jax.jit(lambda x: m.transformed.keep(x, False))(X).tolist() == X.tolist()


def test_a_kernel_must_not_keep_xlas_memory(m):
    with pytest.raises(Exception, match="transformed::keep: the kernel kept an argument"):
        jax.jit(lambda x: m.transformed.keep(x, True))(X).block_until_ready()
    m.transformed.keep(X, False)


def test_a_donated_buffer_is_updated_in_place(m):
    state = jnp.arange(4.0) + 1
    address = state.unsafe_buffer_pointer()
    new = jax.jit(functional(m.stdops.add_), donate_argnums=0)(state, X)
    assert (new.tolist(), new.unsafe_buffer_pointer(), state.is_deleted()) == ([1, 3, 5, 7], address, True)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_functional_returns_results_and_then_writes_and_changes_nothing(m, wrap):
    state, x = jnp.zeros(4), jnp.asarray(X)
    old, new = wrap(functional(m.transformed.shift_in))(state, x=x)
    assert (old.tolist(), new.tolist(), state.tolist()) == ([0] * 4, [3, 2, 1, 0], [0] * 4)
    assert wrap(lambda a, out: functional(m.stdops.add)(a, a, out=out))(x, state).tolist() == [0, 2, 4, 6]
    query = jnp.ones((1, 1, 2), "float32")
    turned, absent = wrap(functional(m.llm.rotary_embedding))(jnp.zeros(1, "int64"), query)
    assert (turned.tolist(), absent) == (query.tolist(), None)


def test_an_array_that_is_read_and_written_is_read_as_it_was(m):
    call = jax.jit(lambda x: functional(m.transformed.shift_in)(x, x), donate_argnums=0)
    assert [each.tolist() for each in call(jnp.asarray(X) + 0)] == [[0, 1, 2, 3], [3, 2, 1, 0]]


def test_a_derived_form_has_its_sources_shapes(m):
    x, count = np.ones(3, "float32"), np.zeros((), "float32")
    found, expected = jax.jit(m.declared.tally_functional)(x, count), m.declared.tally_functional(x, count)
    assert [each.tolist() for each in found] == [each.tolist() for each in expected]


def test_every_kind_of_argument_reaches_the_kernel(m):
    seen = []
    values = (True, -(2**63), -0.0, 1 + 2j, "é\0 nine bytes", "bfloat16", "cpu", "strided", 5, ["", "a"])
    with opmux.register_kernel(m.transformed.note, "CPU", lambda x, *rest: seen.append(repr(rest))):
        m.transformed.note(X, *values)
        jax.jit(lambda x: m.transformed.note(x, *values))(X)
        jax.effects_barrier()
        jax.block_until_ready(jax.jit(lambda x: (m.transformed.note(x, *values), x + 1))(X))
    assert len(seen) >= 2
    assert len(set(seen)) == 1


@pytest.mark.parametrize(
    "dtype",
    [
        "bool",
        "int8",
        "uint16",
        "int64",
        "float16",
        "bfloat16",
        "complex64",
        "float8_e4m3fn",
        "float8_e5m2fnuz",
        "float8_e8m0fnu",
    ],
)
def test_dtypes(m, dtype):
    seen = []
    with opmux.override_kernel(m.transformed.address, "CPU", lambda x: seen.append(x.dtype) or np.zeros((), "uint64")):
        jax.jit(m.transformed.address)(np.ones(1, dtype)).block_until_ready()
    assert seen == [dtype]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda m, x: m.transformed.running_sum(x, x.argmax()),
            TypeError,
            "dim must be int, not a value that JAX traces; make it static",
        ),
        (
            lambda m, x: m.transformed.spread(x[0], [x.argmax()]),
            TypeError,
            r"size\[0\] must be SymInt, not a value that JAX traces",
        ),
        (
            lambda m, x: m.declared.unruly(x),
            NotImplementedError,
            "declared::unruly has no shape rule.*describe its results",
        ),
        (lambda m, x: m.llm.top_k(x.astype("float32"), 2), NotImplementedError, "depends on the data.*pads the result"),
        (lambda m, x: m.transformed.each_times(x, x, [x]), NotImplementedError, "each result must be one Tensor"),
        (lambda m, x: m.stdops.add_(x, x), opmux.Error, "writes to self.*opmux.jax.functional"),
        (lambda m, x: m.stdops.mm(x, x), opmux.Error, r"self has shape \[4\], expected \[M, K\]"),
        (lambda m, x: m.transformed.noisy(x, np.random.default_rng()), TypeError, "cannot hold the generator"),
        (lambda m, x: m.transformed.keep(x.astype("int4"), False), TypeError, "the dtype of x must be .* not `int4`"),
        (lambda m, x: m.transformed.address(jax.random.key(0)), TypeError, "x is a random key; pass .*key_data"),
    ],
)
def test_a_call_that_cannot_be_traced_says_what_to_do(m, call, error, message):
    with pytest.raises(error, match=message):
        jax.jit(lambda x: call(m, x))(X)


def test_a_result_of_64_bits_is_never_narrowed(m):
    jax.config.update("jax_enable_x64", False)
    with pytest.raises(opmux.Error, match="returns uint64, so JAX needs its option jax_enable_x64"):
        jax.jit(m.transformed.address)(X)


def test_a_kernels_error_reaches_jax_with_its_text(m):
    def fail(x):
        raise ValueError("the cause")

    with (
        opmux.override_kernel(m.transformed.exponential, "CPU", fail),
        pytest.raises(Exception, match=r"transformed::exponential: .*the cause"),
    ):
        jax.jit(m.transformed.exponential)(X).block_until_ready()


def test_the_arguments_of_a_program_that_was_exported_keep_their_meaning(m):
    """Format 1, as opmux 0.2 wrote it. Never edit these words."""
    words = [1, 1, 1, 3, 1, 4, -5, 5, 0x4000000000000000, 6, 0, 0x4000000000000000, 7, 2, 0x6968, 8, 0, 9, 3, 0x757063]
    words += [4, 0, 10, 2, 4, 1, 4, 2, 10, 0, 0, 4, 7]
    seen = []
    call = jax.ffi.ffi_call("opmux", [], has_side_effect=True)
    with opmux.register_kernel(m.transformed.note, "CPU", lambda x, *rest: seen.append(rest)):
        call(X, op="transformed::note", arguments=np.array(words))
        jax.effects_barrier()
        assert seen == [(True, -5, 2.0, 2j, "hi", "bool", "cpu", "strided", [1, 2], [], None, 7)]
        for damaged, message in ([2, *words[1:]], "format 2, which needs a later opmux"), (words[:6], "cut short"):
            with pytest.raises(Exception, match=message):
                call(X, op="transformed::note", arguments=np.array(damaged))


def test_nothing_is_imported_or_traced_unless_it_is_asked_for(built):
    code = """
        import sys, opmux, demo
        assert not {"jax", "torch"} & sys.modules.keys()
        import jax
        for _ in range(2):
            try:
                jax.jit(demo.scale)(jax.numpy.ones(2))
            except opmux.Error as error:
                print(error)
            import opmux.jax
        assert "torch" not in sys.modules
    """
    assert run_python(code, cwd=built / "lib").stdout.count("call opmux.jax.register()") == 2


def test_our_declarations_have_the_layouts_of_xlas(tmp_path):
    pairs = {
        "Api": (
            "Api",
            {
                "create_error": "XLA_FFI_Error_Create",
                "destroy_error": "XLA_FFI_Error_Destroy",
                "get_stream": "XLA_FFI_Stream_Get",
                "allocate": "XLA_FFI_DeviceMemory_Allocate",
                "free": "XLA_FFI_DeviceMemory_Free",
                "get_device": "XLA_FFI_DeviceOrdinal_Get",
            },
        ),
        "CallFrame": (
            "CallFrame",
            {"api": "api", "context": "ctx", "operands": "args", "results": "rets", "attributes": "attrs"},
        ),
        "Buffer": ("Buffer", {"dtype": "dtype", "data": "data", "rank": "rank", "sizes": "dims"}),
        "Metadata": ("Metadata", {"version": "api_version", "traits": "traits"}),
        "GetStream": ("Stream_Get_Args", {"context": "ctx", "stream": "stream"}),
        "GetDevice": ("DeviceOrdinal_Get_Args", {"context": "ctx", "ordinal": "device_ordinal"}),
        "Allocate": ("DeviceMemory_Allocate_Args", {"bytes": "size", "alignment": "alignment", "data": "data"}),
        "Free": ("DeviceMemory_Free_Args", {"bytes": "size", "data": "data"}),
        "DestroyError": ("Error_Destroy_Args", {"error": "error"}),
    }
    lines = ['#include "ffi.h"', "#include <xla/ffi/api/c_api.h>", "using namespace opmux::jax::ffi;"]
    for ours, (theirs, members) in pairs.items():
        lines += [
            f"static_assert(offsetof({ours}, {a}) == offsetof(XLA_FFI_{theirs}, {b}));" for a, b in members.items()
        ]
    (tmp_path / "layouts.cpp").write_text("\n".join(lines))
    includes = f"-I{ROOT / 'csrc/jax'}", "-isystem", jax.ffi.include_dir()
    run("c++", "-std=c++17", "-fsyntax-only", *includes, tmp_path / "layouts.cpp")
