"""What `constants`, `require`, `strides`, `like`, `data_dependent` and the like do in a call."""

import itertools
import json
import platform
import sys

import numpy as np
import pytest
import torch

import opmux
from support.building import ROOT, run, run_python


def refusal(function, *args, **kwargs):
    with pytest.raises(opmux.Error) as caught:
        function(*args, **kwargs)
    return str(caught.value).partition(": ")[2]


def query(size=64, dtype=torch.float16):
    return torch.zeros(2, 3, size, dtype=dtype)


LENGTHS = torch.tensor([5, 6], dtype=torch.int32)


def test_each_combination_runs_its_own_instance(extended):
    combinations = itertools.product(
        ["float16", "bfloat16"], [64, 128, 80], [False, True], ["auto", "fp8"], [None, LENGTHS]
    )
    for dtype, size, causal, cache, bias in combinations:
        arguments = query(size, getattr(torch, dtype)), LENGTHS, bias, causal, cache
        if (dtype, cache) == ("float16", "fp8"):
            assert (
                refusal(extended.attend, *arguments) == 'an fp8 cache needs bfloat16 (cache_dtype = "fp8", T = float16)'
            )
        else:
            flags = " causal" * causal + " fp8" * (cache == "fp8") + " biased" * (bias is not None)
            assert extended.attend(*arguments) == f"{dtype} {'other' if size == 80 else size}{flags} [5, 6]"


def test_a_strided_query_and_a_copied_column(extended):
    column = torch.tensor([[5, 0], [6, 0]], dtype=torch.int32)[:, :1]
    assert extended.attend(torch.zeros(2, 9, 64).half()[:, 3:6], column, None, False) == "float16 64 [5, 6]"


@pytest.mark.parametrize(
    ("q", "lengths", "cache", "message"),
    [
        (query(12), LENGTHS, "auto", "`D % 8 == 0 and D <= 256` is false for D = 12"),
        (query(), LENGTHS, "fp4", 'cache_dtype is "fp4", expected "auto" or "fp8"'),
        (query(), LENGTHS[:1], "auto", "lengths has shape [1], expected [N] or [N, 1] with N = 2 (from q)"),
        (
            query(128)[..., :64],
            LENGTHS,
            "auto",
            "q has shape [2, 3, 64] and strides [384, 128, 1], expected the strides [_, D, 1] with D = 64",
        ),
    ],
)
def test_messages(extended, q, lengths, cache, message):
    assert refusal(extended.attend, q, lengths, None, False, cache) == message


def test_a_stride_that_reaches_no_element_matches_anything(extended):
    assert extended.attend(torch.zeros(2, 1, 128).half()[..., :64], LENGTHS, None, False) == "float16 64 [5, 6]"
    assert extended.attend(torch.zeros(0, 3, 128).half()[..., ::2], LENGTHS[:0], None, False) == "float16 64 []"


@pytest.mark.parametrize("width", [2, 4, 6])
@pytest.mark.parametrize("mode", ["double", "negate", "shift"])
def test_constants_reach_a_heuristic_and_its_template(extended, mode, width):
    x = np.arange(3.0 * (width + 1)).reshape(3, -1)[:, 1:]
    expected = {"double": 2 * x, "negate": -x, "shift": x + 100 * (width < 6)}[mode]
    assert np.array_equal(extended.scale(x, mode), expected)
    assert np.array_equal(extended.scale(x, mode, out=np.zeros((width, 3)).T), expected)
    assert extended.scale_(x, mode) is x
    assert np.array_equal(x, expected)


def test_a_refusal_has_written_nothing(extended):
    out = np.zeros((2, 3))
    assert refusal(extended.scale, np.ones((2, 3)), "double", out=out) == "`D % 2 == 0` is false for D = 3"
    assert not out.any()


def layouts():
    """Permuted, with gaps, and with dimensions that are expanded or have one element."""
    for order in itertools.permutations(range(3)):
        yield torch.rand(2, 3, 4).permute(order)
        yield torch.rand(2, 6, 5)[:, ::2, 1:].permute(order)
        yield torch.rand(2, 1, 4).permute(order)
    yield torch.rand(3, 1).expand(3, 4)
    yield torch.rand(())


def significant_strides(tensor):
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


@pytest.mark.parametrize("dtype", [None, torch.float64, torch.int64])
@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_like_gives_what_torch_preserves(extended, dtype, device):
    for real in layouts():
        x = torch.empty_strided(real.shape, real.stride(), device="meta") if device == "meta" else real
        ours, theirs = extended.convert(x, dtype), x.to(dtype, copy=True)
        assert (ours.dtype, ours.shape, significant_strides(ours)) == (
            theirs.dtype,
            theirs.shape,
            significant_strides(theirs),
        )
        assert device == "meta" or torch.equal(ours, theirs)


def test_an_out_in_another_order_is_filled_through_a_temporary(extended):
    x = torch.rand(3, 4).T
    assert torch.equal(extended.mirror(x, out=torch.empty(4, 3).double()), x.double())
    assert refusal(extended.mirror, x, torch.int8) == "`dtype == float64` is false for dtype = int8"


@pytest.mark.parametrize(
    ("out", "dtype", "message"),
    [
        (torch.empty(3, 4).T, None, None),
        (torch.empty(3, 8).double().T[::2], torch.float64, None),
        (torch.empty(3, 4).double().T, None, "out has dtype float64, expected float32 (from x)"),
        (torch.empty(3, 4), None, "out has shape [3, 4], expected [4, 3] (from x)"),
        (torch.empty(4, 3), None, "out has strides [3, 1], expected the order of [1, 4] (from x)"),
    ],
)
def test_an_argument_can_be_like_another(extended, out, dtype, message):
    call = extended.store, out, torch.rand(3, 4).T, dtype
    assert refusal(*call) == message if message else call[0](*call[1:]) is None


def test_an_expanded_dimension_asks_for_no_order(extended):
    x = torch.rand(4, 1, 2).permute(2, 1, 0).expand(2, 3, 4)
    for out in (torch.empty_like(x), torch.empty(3, 4, 2).permute(2, 0, 1), torch.empty(4, 2, 3).permute(1, 2, 0)):
        assert extended.store(out, x) is None
    assert "expected the order of [1, 0, 2]" in refusal(extended.store, torch.empty(2, 3, 4), x)


def test_a_kernel_must_return_the_strides_that_a_trace_was_promised(extended):
    assert extended.careless(torch.ones(3, 4)).shape == (3, 4)
    assert "the result has strides [3, 1]" in refusal(extended.careless, torch.ones(3, 4).T)


def test_named_strides_and_their_alternatives(extended):
    b = torch.ones(5, 4)[:, :3].T
    assert extended.gemm(torch.ones(2, 4)[:, :3], b).tolist() == [[102] * 5] * 2
    assert extended.gemm(torch.ones(3, 2).T, b).stride() == (1, 2)
    assert extended.gemm(torch.ones(1, 3), b).shape == (1, 5)
    assert refusal(extended.gemm, torch.ones(2, 3), b) == "`LDA % 2 == 0` is false for LDA = 3"
    assert "expected the strides [LDA, 1] or [1, LDA]" in refusal(extended.gemm, torch.ones(2, 6)[:, ::2], b)
    assert "expected the strides [1, 4*_LDB]" in refusal(extended.gemm, torch.ones(3, 2).T, torch.ones(5, 3).T)


def test_an_out_that_fits_the_strides_is_written_directly(extended):
    a, b = torch.ones(4, 2).T, torch.ones(5, 4).T
    assert extended.gemm(a, b, out=torch.empty(5, 7).long().T[:2])[0, 0] == 107
    assert extended.gemm(a, b, out=torch.empty(2, 5).long())[0, 0] == 102


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_result_gets_its_declared_strides(extended, device):
    assert extended.padded(torch.ones(3, 9, device=device)).stride() == (16, 1)


def test_the_kernel_decides_a_size_within_its_bound(extended):
    x = np.array([1, 9, -2, 9, 3], "float32")[::2]
    assert [each.tolist() for each in extended.positive(x)] == [[1, 3], [[0], [2]]]
    assert extended.repeat(np.array(3)).tolist() == [7] * 6
    assert refusal(extended.positive, x, 1) == "indices has shape [2, 1], expected [K, 1] with K = 3 (from values)"
    assert refusal(extended.repeat, np.array(-1)) == "the size K is -1, which is negative"
    with pytest.raises(NotImplementedError, match="no kernel for Meta"):
        extended.positive(torch.ones(2, device="meta"))


def test_a_structured_kernel_returns_the_sizes(extended):
    x = np.array([1, -2, 3], "float32")
    assert [each.tolist() for each in extended.split(x)] == [[-2], [[1, 3], [-1, -3]]]
    low, high = opmux.empty([0], "float32"), np.zeros((2, 2), "float32")
    extended.split(x, low=low, high=high)
    assert (np.from_dlpack(low).tolist(), high.tolist()) == ([-2], [[1, 3], [-1, -3]])
    assert refusal(extended.split, x, 3) == "the size L is 4, but is declared to be at most 3"
    low = np.zeros(1, "float32")
    assert refusal(extended.split, x, low=low, high=np.zeros((2, 3), "float32")).startswith("high has shape [2, 3]")
    assert not low.any()


def test_expressions_read_the_arguments(extended):
    x = np.ones((1, 6), "float32")
    assert extended.resize(x, [2, 3, 4]).shape == (4, 3)
    assert extended.resize(x, [2], flat=True, least=5).shape == (6, 5)
    assert refusal(extended.resize, x, [2], p=1) == "`0 <= p < 1` is false for p = 1"
    assert refusal(extended.resize, x[:, ::2], [2]).endswith("is false for x.dtype = float32, x.stride[-1] = 2")
    assert refusal(extended.resize, x, [-2, 1], more=[None]).endswith("size[0] = -2, len(more) = 1")
    assert extended.resize(x, [-2, 1], more=[None, x, x]).shape == (1, 2)


@pytest.mark.parametrize(
    ("rows", "size", "cause"), [(1, [0], "divided by zero"), (2, [1], "does not fit 64 bits"), (1, [], "out of range")]
)
def test_an_expression_that_cannot_be_calculated_names_the_operator(extended, rows, size, cause):
    with pytest.raises(opmux.Error, match=rf"^extended::resize: `x.shape.*` cannot be calculated for .*{cause}"):
        extended.resize(np.ones((rows, 2), "float32"), size)


def test_a_condition_can_be_compared_with_a_flag(extended):
    x = np.ones((6, 4))
    assert extended.part(x, x, True).shape == extended.part(x, None, False).shape == (3,)
    assert refusal(extended.part, x, None, True) == "`(y is not None) == has_y` is false for y = None, has_y = true"


def test_what_an_absent_tensor_would_tell_is_unknown(extended):
    assert [extended.optional(np.ones(1, dtype), None) for dtype in "fd"] == ["float32", "float64"]
    assert refusal(extended.optional, np.array([1]), None) == "`require` leaves no kernel for T = int64"
    assert refusal(extended.optional, np.ones(1), np.ones(1)) == "`N > 1` is false for N = 1"
    assert refusal(extended.optional, np.ones(1), np.ones(2, "f")) == "`T == U` is false for T = float64, U = float32"


def test_lists_and_optionals_are_copied_also_for_a_kernel_that_is_registered_by_hand(extended):
    xs, y = [np.ones(4)[::2], np.ones(2)], np.ones((2, 3)).T
    assert extended.copies(xs, y)
    assert extended.copies([], None)

    def are_contiguous(xs, y, k):
        return all(np.from_dlpack(each).flags.c_contiguous for each in (*xs, y))

    with opmux.register_kernel("extended::by_hand", "CPU", are_contiguous):
        assert extended.by_hand(xs, y, -1)
        assert refusal(extended.by_hand, xs, y, 3) == "k is 3, expected -1 or 2"


@pytest.mark.parametrize("limit", ["baseline", "avx2", "avx512"] if platform.machine() == "x86_64" else ["baseline"])
def test_the_first_architecture_that_matches_is_taken(built, limit):
    program = """
        import extended, numpy as np, opmux
        print(opmux.heuristics.KernelInputs([]).arch(), extended.level(np.ones(1, "f")), extended.level(np.array(1)))
        try:
            print(extended.wide_only())
        except NotImplementedError as error:
            print(error)
    """
    first, second = run_python(program, PYTHONPATH=built / "lib", OPMUX_CPU_ARCH=limit).stdout.splitlines()
    arch = first.split()[0]
    level = {"baseline": "plain", "avx2": "wide", "avx512": "widest"}[arch]
    assert first == f"{arch} {level} float32 {level} int64"
    assert second == "wide" if level != "plain" else second.endswith("is baseline; there are kernels for [avx2, neon]")


def test_a_recording_selects_the_instances_that_ran(extended, tmp_path):
    with opmux.record(tmp_path / "select.yaml"):
        extended.attend(query(80, torch.bfloat16), LENGTHS, None, True, "fp8")
        extended.attend(query(64, torch.bfloat16), LENGTHS, None, True, "fp8")
    listed = "extended::attend: [BFloat16, D=64, D=other, causal=true, cache_dtype=fp8, BIASED=false]"
    assert listed in (tmp_path / "select.yaml").read_text()
    check = "check", ROOT / "tests/fixtures/extended/ops.yaml", "--select", tmp_path / "select.yaml", "--instances"
    assert run(sys.executable, "-m", "opmux", *check).stdout.split()[:2] == ["2", "attend_cpu"]


def test_a_selection_leaves_constants_out(built):
    program = """
        import narrowed, numpy as np, torch
        print(narrowed.optional(np.ones(1), None))
        for size in (64, 80, 128):
            try:
                print(narrowed.attend(torch.zeros(1, 1, size).bfloat16(), np.ones(1, "int32"), None, True))
            except NotImplementedError as error:
                print(error)
    """
    assert run_python(program, PYTHONPATH=built / "lib").stdout.splitlines() == [
        "float64",
        "bfloat16 64 causal [1]",
        "bfloat16 other causal [1]",
        'extended::attend: the kernel for T = bfloat16, D = 128, causal = true, cache_dtype = "auto", BIASED = false '
        "is not in this build: the selection in select.yaml leaves it out",
    ]


def test_the_docstring_and_inspect_show_the_declaration(extended, built):
    lines = [
        "q: T, [N, H, D], strides [_, D, 1]",
        "lengths: int32, [N] or [N, 1], copied unless contiguous",
        "T is float16 or bfloat16",
        "D is 64, 128 or other",
        "causal is false or true",
        "cache_dtype is auto or fp8",
        "BIASED is whether bias is not None",
        "requires D % 8 == 0 and D <= 256",
        'requires cache_dtype == "auto" or T == bfloat16',
    ]
    assert all(line in extended.attend.__doc__ for line in lines)
    command = sys.executable, "-m", "opmux", "inspect", "extended"
    listing = run(*command, PYTHONPATH=built / "lib").stdout
    assert "level_widest on avx512, else level_wide on avx2, neon, else level_plain" in listing
    assert "K depends on the data, and is at most N" in listing
    assert json.loads(run(*command, "--json", PYTHONPATH=built / "lib").stdout)["operators"][0]["declaration"] == lines
