"""A module of opmux.load that is registered with torch or JAX, and then loaded again."""

import warnings

import jax
import pytest
import torch

import opmux
import opmux.jax
import opmux.torch

pytestmark = pytest.mark.slow
OPS = """
- func: fill.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  tensors: {x: {dtype: float32, shape: [N]}, out: {dtype: float32, shape: [%s]}}
  dispatch: {CPU: fill_cpu}
- func: fill(Tensor x) -> Tensor
  structured_delegate: fill.out
- func: same(Tensor x) -> Tensor
  tensors: &like_x {x: {dtype: float32, shape: [N]}, return: {like: x}}
  backward: {x: "left_out::same(grad)"}
  dispatch: {CPU: same}
- func: left_out::same.backward(Tensor x) -> Tensor
  tensors: *like_x
  dispatch: {CPU: same_backward}
"""
SOURCE = """
using opmux::Tensor;
constexpr int kValue = %d;
void edited::kernels::fill_cpu(const Tensor&, const Tensor& out) { opmux::fill(out, kValue); }
Tensor edited::kernels::same(const Tensor& x) { return x.clone(); }
Tensor edited::kernels::same_backward(const Tensor& x) {
  const Tensor gradient = x.clone();
  opmux::fill(gradient, kValue);
  return gradient;
}
"""
EXTRA = "- func: extra(Tensor x, Scalar by) -> Tensor\n  tensors: *like_x\n  dispatch: {CPU: extra}\n"
EXTRA_SOURCE = (
    "opmux::Tensor edited::kernels::extra(const opmux::Tensor& x, const opmux::Scalar&) { return x.clone(); }"
)


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPMUX_BUILD_CACHE", str(tmp_path_factory.mktemp("builds")))
        yield


def load(value, size="N", ops="", source=""):
    return opmux.load_inline("edited", OPS % size + ops, SOURCE % value + source)


@pytest.fixture
def module():
    module = load(1)
    opmux.torch.register(module, namespace="moved")
    return module


def test_every_caller_gets_the_new_kernel_and_its_shapes(module):
    compiled = torch.compile(lambda x: module.fill(x) + 0.5, fullgraph=True)
    through_ops = torch.compile(lambda x: torch.ops.moved.fill(x) * 1, backend="aot_eager", fullgraph=True)
    held, x = torch.ops.moved.fill.default, torch.ones(2)
    # The last is the first again, which Inductor's cache must not take for the one before it.
    for value, size, count in ((1, "N", 2), (2, "N", 2), (3, "2 * N", 4), (1, "N", 2)):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            load(value, size)
        expected = [value] * count
        for call in (module.fill, torch.ops.moved.fill, held, through_ops, torch.inference_mode()(held)):
            assert call(x).tolist() == expected
        assert torch.ops.moved.fill.out(x, out=torch.empty(count)).tolist() == expected
        assert (compiled(x) - 0.5).tolist() == expected
        leaf = torch.ones(1, requires_grad=True)
        assert torch.autograd.grad(module.same(leaf), leaf)[0].tolist() == [value]
        assert opmux.ops.left_out.same(x).tolist() == [value] * 2


def test_jax_gets_the_new_kernels_and_their_shapes():
    module = load(1)
    opmux.jax.register(module)
    compiled, gradient = jax.jit(module.fill), jax.jit(jax.grad(lambda x: module.same(x).sum()))
    x = jax.numpy.ones(2, "float32")
    for value, size, count in ((1, "N", 2), (2, "N", 2), (3, "2 * N", 4), (1, "N", 2)):
        load(value, size)
        assert compiled(x).tolist() == opmux.jax.functional(module.fill)(x).tolist() == [value] * count
        assert gradient(x).tolist() == [value] * 2
    load(1, ops=EXTRA, source=EXTRA_SOURCE)
    assert jax.jit(lambda x: module.extra(x, 2))(x).tolist() == [1, 1]


def test_a_program_that_jax_has_started_ends_on_the_old_build():
    load(2)
    module = load(1)
    opmux.jax.register(module)

    @jax.jit
    def late(matrix):
        return module.fill(jax.lax.fori_loop(0, 100, lambda _, power: power @ matrix, matrix)[0, :1])

    started = late(jax.numpy.eye(500, dtype="float32"))
    load(2)
    assert started.tolist() == [1]


def test_operators_come_and_go(module):
    load(1, ops=EXTRA, source=EXTRA_SOURCE)
    held = torch.ops.moved.extra.default
    assert held(torch.ones(1), 2).tolist() == [1]
    load(1)
    assert not hasattr(torch.ops.moved, "extra")
    with pytest.raises(RuntimeError):
        held(torch.ones(1), 2)
    opmux.torch.register(module, namespace="moved")


def test_a_formula_ends_with_its_build(module):
    def gradient():
        return torch.autograd.grad(module.fill(x).sum(), x)[0].tolist()

    x = torch.ones(2, requires_grad=True)
    torch.library.register_autograd("moved::fill", lambda context, grad: grad * 0)
    assert gradient() == [0, 0]
    load(2)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        gradient()
    torch.library.register_autograd("moved::fill", lambda context, grad: grad * 2)
    assert gradient() == [2, 2]


def test_a_build_that_cannot_be_loaded_leaves_the_old_one_registered(module):
    with pytest.raises(opmux.Error, match="cannot be loaded"):
        load(1, source="int elsewhere(); int value = elsewhere();")
    assert torch.ops.moved.fill(torch.ones(1)).tolist() == [1]
