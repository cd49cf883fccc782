"""`constants`, `require`, `strides`, `like` and `data_dependent` under torch's compiler, with dynamic sizes."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.fx.experimental.proxy_tensor import make_fx

import opmux


@pytest.fixture
def ops(registered):
    return registered["extended"]


def assert_compiles_once(program, inputs, backend="inductor", check_stride=True):
    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(program, backend=counter, fullgraph=True, dynamic=True)
    for x in inputs:
        torch.testing.assert_close(compiled(x), program(x), check_stride=check_stride)
    assert counter.frame_count == 1
    return compiled


@pytest.mark.slow
def test_another_value_of_a_constant_compiles_nothing(ops):
    compiled = assert_compiles_once(
        lambda x: ops.scale(x.T, "shift") + 1, [torch.rand(width, 7) for width in (4, 2, 6, 10)]
    )
    with pytest.raises(opmux.Error, match="`D % 2 == 0` is false for D = 5"):
        compiled(torch.rand(5, 7))


def test_the_example_is_checked_while_tracing(ops):
    with torch._subclasses.FakeTensorMode():
        with pytest.raises(opmux.Error, match="`D % 2 == 0` is false for D = 5"):
            ops.scale(torch.empty(7, 5), "shift")
        with pytest.raises(opmux.Error, match="expected the strides"):
            ops.padded(torch.empty(7, 5).T)


def test_a_symbolic_division_by_zero_names_the_operator(ops):
    with pytest.raises(opmux.Error, match=r"^extended::part: the size .* is divided by zero"):
        make_fx(lambda x: ops.part(x, None, False), tracing_mode="symbolic")(torch.empty(6, 2))


@pytest.mark.slow
def test_results_have_the_strides_that_the_graph_expects(ops):
    def program(x):
        permuted = x.permute(2, 0, 1)
        return ops.convert(permuted, torch.float64) * 2, ops.mirror(permuted), ops.padded(x[0]), ops.padded(x[1]) + 1

    assert_compiles_once(program, [torch.rand(size + 3, size + 5, size + 9) for size in (0, 1, 8)])


def test_sizes_come_from_expressions(ops):
    def program(x):
        return ops.resize(x[:1], [x.shape[0], x.shape[1] * 2], least=3), ops.resize(x[:1], [1], flat=True)

    assert_compiles_once(program, [torch.rand(4, 5), torch.rand(6, 9)], "aot_eager")


def data_dependent(ops, x):
    values, indices = ops.positive(x)
    low, high = ops.split(x)
    again = ops.convert(ops.positive(values - 1)[0])
    return values * 2, indices + 1, low.sum() + high.sum(1), ops.repeat((x > 0).sum()), again


SIGNS = [torch.tensor(values) for values in ([1.0, -2, 3], [-1.0, -2, -3, -4], [2.0, 3, 4, 5, 6], [5.0, -1])]


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_a_data_dependent_size_is_unbacked(ops, backend):
    assert_compiles_once(lambda x: data_dependent(ops, x), SIGNS, backend, check_stride=False)


def test_export_keeps_a_data_dependent_size_and_its_bound(ops):
    class Module(torch.nn.Module):
        def forward(self, x):
            return data_dependent(ops, x)

    dynamic = torch.export.export(Module(), (SIGNS[0],), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    for x in SIGNS:
        torch.testing.assert_close(dynamic.module()(x), data_dependent(ops, x))
    static = torch.export.export(Module(), (SIGNS[0],))
    assert (0, 3) in {(limits.lower, limits.upper) for limits in static.range_constraints.values()}


def test_a_data_dependent_size_breaks_the_graph_unless_it_is_captured(ops):
    compiled = torch.compile(lambda x: ops.positive(x)[0] * 2, backend="aot_eager")
    assert [compiled(x).tolist() for x in SIGNS[:2]] == [[2, 6], []]


def test_the_outputs_of_an_out_form_tell_the_sizes(ops):
    def program(x):
        return ops.split(x, low=x.new_empty(1), high=x.new_empty(2, 2))

    assert_compiles_once(program, SIGNS[:1], "aot_eager")
