"""What `dtypes` and `tensors` give: checks, the dtype switch, results, the Meta kernel and the docstring."""

import re

import numpy as np
import pytest
import torch

import opmux
from support.building import run, run_python


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def refusal(function, *args, **kwargs):
    with pytest.raises(opmux.Error) as caught:
        function(*args, **kwargs)
    return str(caught.value)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_instance_for_the_dtype_runs_and_the_result_is_allocated(declared, dtype):
    a, b = np.arange(6, dtype=dtype).reshape(2, 3), np.arange(12, dtype=dtype).reshape(3, 4)
    product = declared.mm(a, b)
    assert product.dtype == dtype
    assert np.array_equal(product, a @ b)


def test_a_kernel_gets_a_contiguous_output_unless_it_says_otherwise(declared):
    buffer = np.zeros((2, 8), "float32")
    declared.mm(ones(2, 3), ones(3, 4), out=buffer[:, ::2])
    assert np.array_equal(buffer, np.tile([3, 0], (2, 4)))


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (ones(3, 4), ones(5, 7), "b has shape [5, 7], expected [K, N] with K = 4 (from a)"),
        (ones(3), ones(3, 7), "a has shape [3], expected [M, K]"),
        (ones(3, 4), ones(4, 7, 1), "b has shape [4, 7, 1], expected [K, N] with K = 4 (from a)"),
        (ones(3, 4, dtype="int32"), ones(4, 7), "a has dtype int32, expected float32 or float64"),
        (ones(3, 4), ones(4, 7, dtype="float64"), "b has dtype float64, expected float32 (from a)"),
    ],
)
def test_messages(declared, a, b, message):
    assert refusal(declared.mm, a, b) == f"declared::mm: {message}"


def test_a_wrong_out_is_refused_untouched(declared):
    out = np.zeros((3, 5), "float32")
    assert refusal(declared.mm, ones(3, 4), ones(4, 7), out=out).startswith("declared::mm.out: out has shape [3, 5]")
    assert not out.any()


def test_a_declaration_of_one_dtype_alone(declared, tmp_path):
    assert [declared.width(ones(dtype=name), ones(dtype=name)) for name in ("i1", "f4", "f8")] == [1, 4, 8]
    assert refusal(declared.width, ones(dtype="i1"), ones()).endswith(
        "first has dtype int8, expected float32 (from second)"
    )
    assert "second has dtype bool, expected int8, " in refusal(declared.width, ones(dtype=bool), ones(dtype=bool))
    with opmux.record(tmp_path / "select.yaml"):
        assert declared.width(ones(), ones()) == 4
    assert "declared::width: [Float]" in (tmp_path / "select.yaml").read_text()


def test_dtypes_differ_by_backend(declared):
    half = torch.ones(2, dtype=torch.float16)
    assert refusal(declared.bump, half).endswith("self has dtype float16, expected int64 or float32 on this backend")
    assert declared.bump(half.to("meta")).dtype == torch.float16
    assert declared.bump_(np.arange(3)).tolist() == [1, 2, 3]


def test_a_shape_function_is_held_to_what_is_declared(declared):
    assert refusal(declared.bump, ones(2), True).endswith("the result has dtype bool, expected float32 (from self)")


def test_so_are_kernels_that_make_their_results(declared):
    assert refusal(declared.liar, ones(2)).endswith("the result has shape [3], expected [N] with N = 2 (from x)")
    with opmux.register_kernel(declared.by_hand, "CPU", lambda x: x[1:].copy()):
        assert refusal(declared.by_hand, ones(2, 2)) == "declared::by_hand: x has shape [2, 2], expected [N]"
        assert "the result has shape [1], expected [N]" in refusal(declared.by_hand, ones(2))


def test_a_size_is_solved_for_its_unknown(declared):
    low, high = declared.halves(np.arange(5), 2)
    assert (low.tolist(), high.tolist()) == ([[0, 1], [0, 1]], [2, 3, 4, 2, 3, 4])
    for size in (0, 4):
        assert refusal(declared.halves, np.arange(size)).endswith(f"x has shape [{size}], expected [2*H + 1]")


def test_arithmetic_neither_overflows_nor_goes_negative(declared):
    huge = (torch.empty(shape, device="meta") for shape in ([2**40, 0, 0, 0], [0, 1], [2**40]))
    assert refusal(declared.heads, *huge).endswith(f"the size {2**40} * {2**40} does not fit 64 bits")
    message = "low would have shape [-1, 2], from [copies, H] with H = 2 (from x), copies = -1"
    assert refusal(declared.halves, np.arange(5), -1).endswith(message)


def test_a_size_waits_for_a_later_tensor_to_give_its_names(declared):
    declared.heads(ones(3, 8, 9, 3, 1, 4), ones(5, 12), ones(4))
    assert refusal(declared.heads, ones(2, 3, 1, 4), ones(5, 13), ones(4)).endswith(
        "packed has shape [5, 13], expected [B, H*D] with H = 2 (from out), D = 4 (from one)"
    )
    assert "out has shape [3, 2, 1, 4]" in refusal(declared.heads, ones(3, 2, 1, 4), ones(5, 12), ones(4))
    assert "out has shape [3, 3, 1, 10]" in refusal(declared.heads, ones(3, 3, 1, 10), ones(5, 12), ones(4))


def test_contiguity_and_alignment(declared):
    message = refusal(declared.cast, ones(8)[::2], "float16")
    assert message.endswith("x has shape [4] and strides [2], expected a contiguous tensor")
    aligned = np.from_dlpack(opmux.empty([8]))
    declared.placed(aligned[4:], ones(1), ones(1))
    declared.placed(aligned[1:1], ones(1), ones(1))
    message = refusal(declared.placed, aligned[1:], ones(1), ones(1))
    assert message.endswith("out starts 4 bytes past a multiple of 16, expected an aligned tensor")


def test_may_alias_frees_only_the_named_pair(declared):
    buffer = np.from_dlpack(opmux.empty([8]))
    declared.placed(buffer, buffer[1:], ones(1))
    assert "out overlaps table" in refusal(declared.placed, buffer, ones(1), buffer[1:])


def test_a_host_argument_stays_on_the_cpu(declared):
    elsewhere = torch.empty(2, device="meta")
    declared.placed(elsewhere, elsewhere, torch.ones(1))
    assert refusal(declared.placed, torch.ones(4), torch.ones(1), elsewhere).endswith("table is on meta, expected cpu")
    assert "x is on cpu, but out is on meta" in refusal(declared.placed, elsewhere, torch.ones(1), torch.ones(1))


def test_optionals_and_lists_bind_names_and_heuristics_see_them(declared):
    part = ones(2, 3, dtype="complex64")
    assert declared.report([part, part], ones(3, dtype="int64")) == "complex64 int64 3 R=2 width=3 MORE=7"
    assert declared.report([], masks=[None, ones(5, dtype="bool")]) == "bool int32 1 R=5 MORE=7"
    assert refusal(declared.report, [part, part[:1]]).endswith(
        "parts[1] has shape [1, 3], expected [R, width] with R = 2 (from parts[0]), width = 3 (from parts[0])"
    )
    assert refusal(declared.report, [part], width=4).endswith("expected [R, width] with width = 4")
    assert refusal(declared.report, [], None, [None, ones(1)]).endswith(
        "masks[1] has dtype float32, expected bool or uint8"
    )


def test_an_empty_list_determines_nothing(declared):
    assert declared.first([ones(2)]).tolist() == [1, 1]
    assert refusal(declared.first, []) == "declared::first: these arguments do not determine N"
    declared.grouped(ones(6), ones(6), [ones(2)])
    assert "these arguments do not determine" in refusal(declared.grouped, ones(1), ones(6), [])


def test_an_operator_without_arguments(declared):
    assert np.from_dlpack(declared.zero()) == 0


def test_an_argument_chooses_a_dtype(declared):
    assert declared.cast(ones(2, 3), "float16").dtype == "float16"
    assert "declared::cast: dtype is int8, expected float16, bfloat16, " in refusal(declared.cast, ones(2), "int8")


def test_meta_kernels_come_from_the_declaration(declared):
    low, high = declared.halves(torch.empty(7, dtype=torch.int64, device="meta"), 5)
    assert (low.shape, high.shape, high.device.type) == ((5, 3), (20,), "meta")
    assert declared.mm(torch.empty(2, 3, device="meta"), torch.empty(3, 4, device="meta")).shape == (2, 4)
    assert "expected [B, H*D]" in refusal(declared.heads, *(torch.empty(3, device="meta") for _ in range(3)))


def test_the_docstring(declared):
    described = "a: T, [M, K]\nb: T, [K, N]\nthe result: T, [M, N], contiguous\nT is float32 or float64"
    assert f"The product of two matrices.\n\n{described}" in declared.mm.__doc__


def test_a_recording_notes_dtypes(declared, tmp_path):
    with opmux.record(tmp_path / "select.yaml"):
        declared.mm(ones(1, 1, dtype="float64"), ones(1, 1, dtype="float64"))
        declared.cast(ones(1), "float16")
    text = (tmp_path / "select.yaml").read_text()
    assert text.endswith("kernel_metadata:\n  declared::cast: [Half, Float]\n  declared::mm: [Double]\n")


NARROW = [
    *("float16", "bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu")
]


def bits(tensor):
    return tensor.view({1: torch.int8, 2: torch.int16, 4: torch.int32}[tensor.itemsize])


@pytest.mark.parametrize("name", NARROW)
def test_every_narrow_value_widens_as_in_torch(declared, name):
    dtype = getattr(torch, name)
    every = torch.arange(256**dtype.itemsize).to(bits(torch.empty(1, dtype=dtype)).dtype).view(dtype)
    assert torch.equal(bits(declared.cast(every, torch.float32)), bits(every.float()))


@pytest.mark.parametrize("name", NARROW)
def test_floats_round_as_in_torch(declared, name):
    """Every pattern of the upper 20 bits, which holds every tie, with the values just above and below it."""
    patterns = (torch.arange(1 << 20) << 12)[:, None] + torch.tensor([0, 1, 0xFFF])
    floats = patterns.flatten().to(torch.int32).view(torch.float32)
    ours, theirs = declared.cast(floats, name), floats.to(getattr(torch, name))
    # Which NaN a bfloat16 gets depends, in torch, on whether the loop is vectorised.
    is_settled = ~floats.isnan() if name == "bfloat16" else torch.ones_like(floats, dtype=bool)
    assert torch.equal(bits(ours)[is_settled], bits(theirs)[is_settled])
    assert torch.equal(ours.float().isnan(), theirs.float().isnan())


def test_pruned_dtypes_are_not_in_the_binary(built):
    def instances(library):
        symbols = run("nm", "--demangle", "--defined-only", built / "fixtures" / f"lib{library}.a").stdout
        return set(re.findall(r" \w declared::kernels::(\w+<.*>)\(", re.sub(r"(?<= \w )\S+ (?=declared)", "", symbols)))

    assert {"mm_cpu<float>", "mm_cpu<double>", "bump_cpu<float>"} < instances("declared")
    assert {name for name in instances("pruned") if not name.startswith("cast")} == {"mm_cpu<double>"}
    assert len(instances("pruned")) == 1 + 2 * 2


def test_a_pruned_dtype_names_the_operator_the_dtype_and_the_selection(built):
    program = """
        import numpy as np, pruned
        print(pruned.mm(np.ones((1, 2)), np.ones((2, 1))))
        for call in (lambda x: pruned.mm(x, x), pruned.bump):
            try:
                call(np.ones((1, 1), "float32"))
            except NotImplementedError as error:
                print(error)
    """
    reason = "the kernel for float32 is not in this build: the selection in select.yaml leaves it out"
    printed = run_python(program, PYTHONPATH=built / "lib").stdout.splitlines()
    assert printed == ["[[2.]]", f"declared::mm: {reason}", f"declared::bump: {reason}"]
