"""What opmux.torch.register promises besides tracing: schemas, autograd, aliasing and clear errors."""

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

import opmux
import opmux.torch
from support.building import run_python


def compiled(function, **options):
    return torch.compile(function, backend="aot_eager", fullgraph=True, **options)


def test_mutation_marks_are_the_schemas(registered):
    schema = torch.ops.llm.fused_add_rms_norm.default._schema
    assert [argument.name for argument in schema.arguments if argument.is_write] == ["x", "residual"]
    for tag, op in (("out", torch.ops.demo.add.out), ("inplace", torch.ops.demo.add_.default)):
        assert not hasattr(torch.Tag, tag) or getattr(torch.Tag, tag) in op.tags  # older releases lack them


def test_the_fake_kernel_refuses_what_the_real_one_does(registered, declared, demo, aten_subset):
    calls = {
        r"declared::mm: b has shape \[5, 7\], expected \[K, N\] with K = 4": lambda: declared.mm(
            torch.ones(3, 4), torch.ones(5, 7)
        ),
        r"demo::add.out: out has shape \[3\], expected \[2\]": lambda: demo.add(
            torch.ones(2), torch.ones(2), out=torch.ones(3)
        ),
        "aten::max.dim: self has no elements": lambda: aten_subset.max(torch.ones(0), 0),
        "the result has dtype bool, expected float32": lambda: declared.bump(torch.ones(1), True),
    }
    for message, call in calls.items():
        with pytest.raises(opmux.Error, match=message):
            call()
        with FakeTensorMode(), pytest.raises(opmux.Error, match=message):
            call()


def test_a_size_argument_stays_symbolic(registered, declared):
    class Model(torch.nn.Module):
        def forward(self, x, like):
            return declared.halves(copies=like.shape[0], x=x).high

    shapes = (None, {0: torch.export.Dim.DYNAMIC})
    program = torch.export.export(Model(), (torch.arange(3), torch.ones(4)), dynamic_shapes=shapes)
    assert program.module()(torch.arange(3), torch.ones(2)).tolist() == [1, 2, 1, 2]


def test_calls_are_spelt_as_outside(registered, declared, aten_subset):
    def calls(x):
        values, indices = x.new_empty(2), x.new_empty(2, dtype=torch.int64)
        aten_subset.max(x, 1, out=(values, indices))
        number = aten_subset.add(x, 2, out=None)
        return aten_subset.max(x, dim=0).indices, values, number, opmux.ops.declared.cast(x, "float16")

    x = torch.randn(2, 3)
    torch.testing.assert_close(compiled(calls)(x), calls(x))


def test_an_operator_without_a_shape_rule_says_so_and_takes_a_fake(registered, declared):
    def call(x):
        return declared.unruly(x) + 1

    with pytest.raises(Exception, match="declared::unruly has no shape rule"):
        compiled(call)(torch.ones(2))
    torch.library.register_fake("declared::unruly", torch.empty_like)
    assert compiled(call)(torch.ones(2)).tolist() == [2, 2]


def test_a_result_that_no_declaration_can_determine_is_named(registered, declared):
    with FakeTensorMode(), pytest.raises(NotImplementedError, match="cannot determine a result of type int"):
        declared.width(torch.ones(2), torch.ones(2))


def test_backward_raises_until_a_formula_is_registered(registered, declared, recwarn):
    a, b = torch.randn(2, 3, dtype=float, requires_grad=True), torch.randn(3, 4, dtype=float, requires_grad=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        declared.mm(a, b).sum().backward()

    def backward(context, gradient):
        a, b = context.saved_tensors
        return declared.mm(gradient, b.T), declared.mm(a.T, gradient)

    torch.library.register_autograd(
        "declared::mm", backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs)
    )
    assert not recwarn.list
    assert torch.autograd.gradcheck(declared.mm, (a, b))
    compiled(lambda a, b: declared.mm(a, b).sum())(a, b).backward()
    torch.testing.assert_close(a.grad, b.sum(1).expand(2, 3))


def test_a_write_never_drops_a_gradient_silently(registered, llm, demo, declared):
    x, out = torch.ones(4, requires_grad=True), torch.zeros(2)
    llm.silu_and_mul(out, x)
    for tensor in (out, demo.add_(torch.ones(4), x), declared.tally(x, torch.zeros(()))):
        with pytest.raises(RuntimeError, match=r"has no backward formula; .* call a functional form"):
            (tensor.sum() + x.sum()).backward()
    for leaf in (x, x[:4]):
        with pytest.raises(RuntimeError, match="leaf Variable"):
            demo.add_(leaf, torch.ones(4))
    assert x.tolist() == [1] * 4


def test_a_tangent_is_never_dropped(registered, demo):
    with pytest.raises(opmux.Error, match="demo::scale was given a dual tensor"):
        torch.func.jvp(demo.scale, (torch.ones(1),), (torch.ones(1),))


def test_the_detour_takes_numpys_numbers_and_names_mistakes(registered, demo, declared):
    x = torch.ones(1, requires_grad=True)
    assert demo.scale(x, np.float32(3)).item() == 3
    assert declared.cast(x, np.float16).dtype == declared.cast(x, np.dtype("float16")).dtype == torch.float16
    with pytest.raises(TypeError, match=r"factor must be float, not NoneType\n  demo::scale\(Tensor x"):
        demo.scale(x, None)


def test_sizes_that_depend_on_data(registered, declared):
    def call(x, copies):
        kept = x[x > 0]
        return declared.halves(kept, copies.item()).high, opmux.stdops.add(kept, kept)

    inputs = torch.arange(6), torch.tensor(2)
    with torch._dynamo.config.patch(capture_scalar_outputs=True, capture_dynamic_output_shape_ops=True):
        torch.testing.assert_close(compiled(call)(*inputs), call(*inputs))


def test_the_fake_kernel_wants_one_device(registered):
    with pytest.raises(opmux.Error, match="x is on meta, but out is on cpu"):
        torch.ops.llm.silu_and_mul(torch.ones(1), torch.ones(2, device="meta"))


def test_lazy_negation_is_resolved(registered, demo):
    negated = torch.tensor([1j]).conj().imag
    assert negated.is_neg()
    assert demo.scale(negated).tolist() == [-2]
    assert demo.add_(negated, torch.full((1,), 5.0)) is negated
    assert negated.tolist() == [4]
    registered["edges"].add_into(negated, negated.clone())
    assert negated.tolist() == [8]
    with pytest.raises(opmux.Error, match="edges::first: x has the negative or conjugate bit set"):
        registered["edges"].first(negated, 1)


def test_other_libraries_arrays_keep_their_errors(registered, demo):
    with pytest.raises(opmux.Error, match="x cannot be used: opmux has no dtype for object"):
        demo.scale(np.zeros(1, object))


def test_registering_again_changes_nothing_and_mistakes_are_named(registered, demo):
    op = torch.ops.demo.add.default
    opmux.torch.register(demo)
    assert torch.ops.demo.add.default is op
    with pytest.raises(opmux.Error, match="demo::scale is already registered with torch, as demo::scale"):
        opmux.torch.register(demo, namespace="other")
    with pytest.raises(TypeError, match="a module with opmux operators is needed, not <module 'numpy'"):
        opmux.torch.register(np)


def test_whole_libraries_beside_the_users_own_operators(built):
    program = """
        import aten_subset, lab, opmux, pytest, spellings, torch

        with pytest.raises(opmux.Error, match="torch already has an operator aten::.*another `namespace`"):
            opmux.torch.register(aten_subset)

        own = torch.library.Library("lab", "DEF")
        own.define("mine(Tensor x) -> Tensor")
        own.impl("mine", torch.neg, "CPU")
        x = torch.arange(4.0)
        unregistered = torch.compile(lambda x: lab.negate(x + 1), backend="eager")
        assert unregistered(x).tolist() == [-1, -2, -3, -4]
        opmux.torch.register(lab)
        opmux.torch.register(spellings)
        ops = torch.ops.lab
        compiled = torch.compile(backend="aot_eager", fullgraph=True, dynamic=True)
        assert torch.equal(ops.mine(x), ops.negate(x))

        # A result aliases an input only if the schema says so.
        assert x.data_ptr() not in (lab.same(x).data_ptr(), ops.same(x).data_ptr())
        assert ops.full([2], 3.0).tolist() == [3, 3]
        assert compiled(lambda x: lab.shift(x))(x).tolist() == [1, 2, 3, 4]
        assert torch.compile(lambda x: lab.flipped(x + 1), backend="aot_eager")(x).tolist() == [4, 3, 2, 1]
        maybe, many = torch.zeros(1), [torch.zeros(1)]
        compiled(lambda: lab.fill(maybe, many))()
        assert maybe.item() == many[0].item() == 7
        count = compiled(lambda x: lab.count([x, x], None, [x.shape[0], 2]))
        assert torch.equal(count(x), lab.count([x, x], None, [4, 2]))
    """
    run_python(program, PYTHONPATH=built / "lib")
