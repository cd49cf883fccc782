"""Each operator of the examples and of stdops, under each of torch's tracers."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

import opmux

SIZES = (7, 10, 11, 13)


def rand(*shape, dtype=torch.float32):
    return (torch.randn(shape) * 4).to(dtype)


def forms(namespace, name, inputs, out, overload="", out_overload="out", in_place=True, **options):
    """For each form, a function from a size to its arguments and keywords."""
    suffix = f".{overload}" if overload else ""
    samples = {f"{namespace}::{name}{suffix}": lambda n: (inputs(n), options)}
    samples[f"{namespace}::{name}.{out_overload}"] = lambda n: (inputs(n), {**options, "out": rand(*out(n))})
    return samples | ({f"{namespace}::{name}_{suffix}": lambda n: (inputs(n), options)} if in_place else {})


def products(name, with_addend, batch):
    """The plain overloads, and those that widen float16."""

    def factors(n, dtype=torch.float32):
        return rand(*batch, n, 3, dtype=dtype), rand(*batch, 3, 4, dtype=dtype)

    def shape(n):
        return [*batch, n, 4]

    def widened(n):
        return *factors(n, torch.float16), torch.float32

    widening = {"overload": "dtype", "out_overload": "dtype_out", "in_place": False}
    return {
        **forms("stdops", name, factors, shape, in_place=False),
        **forms("stdops", name, widened, shape, **widening),
        **forms("stdops", with_addend, lambda n: (rand(*shape(n)), *factors(n)), shape, beta=2),
        **forms("stdops", with_addend, lambda n: (rand(4), *widened(n)), shape, **widening),
    }


def positional(inputs):
    return lambda n: (inputs(n), {})


def query_and_key(n):
    buffer = rand(n, 6, 4)
    return buffer[:, :4], buffer[:, 4:5]


def paged(n):
    """Two sequences with grouped heads, whose size is n."""
    block_tables, lengths = torch.tensor([[2, 0], [1, 1]], dtype=torch.int32), torch.tensor([6, 3], dtype=torch.int32)
    return rand(2, 6, n)[:, :4], rand(3, 4, 2, n), rand(3, 4, 2, n), block_tables, lengths, 0.1


SAMPLES = {
    "demo::scale": positional(lambda n: (rand(n, 3), 1.5)),
    **forms("demo", "add", lambda n: (rand(n), rand(n)), lambda n: [n]),
    "llm::silu_and_mul": positional(lambda n: (rand(n, 3), rand(n, 6))),
    "llm::fused_add_rms_norm": positional(lambda n: (rand(2, n), rand(2, n), rand(n))),
    "llm::rms_norm": positional(lambda n: (rand(2, n), rand(n))),
    "llm::rms_norm_backward": positional(lambda n: (rand(2, n), rand(2, n), rand(n), 0.1)),
    "llm::rotary_embedding": positional(lambda n: (torch.arange(n), *query_and_key(n), 500.0, rand(2))),
    **forms("llm", "paged_attention", paged, lambda n: [2, 4, n], in_place=False),
    "llm::top_k": positional(lambda n: (rand(n), 5, 0.01)),
    "llm::top_k.out": lambda n: ((rand(n), 3), {"values": rand(3), "tokens": rand(3, dtype=torch.int64)}),
    **forms("aten_subset", "add", lambda n: (rand(n, 3), rand(3)), lambda n: [n, 3], "Tensor", alpha=2),
    **forms("aten_subset", "add", lambda n: (rand(n), 0.5), lambda n: [n], "Scalar", "Scalar_out"),
    **forms("aten_subset", "mm", lambda n: (rand(n, 3), rand(3, 4)), lambda n: [n, 4], in_place=False),
    **forms("aten_subset", "addmm", lambda n: (rand(n, 4), rand(n, 3), rand(3, 4)), lambda n: [n, 4], beta=2),
    **forms("aten_subset", "cumsum", lambda n: (rand(n, 3), 0), lambda n: [n, 3], dtype=torch.float32),
    "aten_subset::max.dim": positional(lambda n: (rand(n, 3), 1)),
    "aten_subset::max.dim_max": lambda n: ((rand(n, 3), 1), {"max": rand(n), "max_values": rand(n, dtype=torch.int64)}),
    **forms("stdops", "add", lambda n: (rand(n, 3), rand(n, 1)), lambda n: [n, 3], alpha=2),
    **forms("stdops", "add", lambda n: (rand(n), 2), lambda n: [n], "Scalar", "Scalar_out"),
    **products("mm", "addmm", ()),
    **products("bmm", "baddbmm", (2,)),
    **forms(
        "stdops",
        "scaled_mm",
        lambda n: (rand(n, 3), rand(3, 4), rand(n, 1), rand(1, 4), rand(4)),
        lambda n: [n, 4],
        in_place=False,
    ),
    # What the others do not show: derived forms, sizes that are solved for or passed in, and lists.
    **forms("declared", "cast", lambda n: (rand(n, 2), torch.float32), lambda n: [n, 2], in_place=False),
    "declared::halves": positional(lambda n: (torch.arange(2 * n + 1), 3)),
    "declared::tally": positional(lambda n: (rand(n), rand())),
    "declared::tally_functional": positional(lambda n: (rand(n), rand())),
    "declared::first": positional(lambda n: ([rand(n), rand(n)],)),
}
NAMESPACES = sorted({name.partition("::")[0] for name in SAMPLES})


def lookup(root, name):
    base, _, overload = name.partition("::")[2].partition(".")
    return getattr(getattr(root, base), overload or "default")


def tensors_of(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class CallEach(torch.nn.Module):
    """Calls each sampled operator of a module by the module's own function. Only the tensors are inputs."""

    def __init__(self, module, namespace):
        super().__init__()
        self.namespace = namespace
        self.names = [name for name in SAMPLES if name.startswith(f"{namespace}::")]
        self.functions = [lookup(module, name) for name in self.names]
        leaves, self.structure = tree_flatten([SAMPLES[name](1) for name in self.names])
        self.constants = [None if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]

    def forward(self, tensors):
        remaining = iter(tensors)
        samples = tree_unflatten([next(remaining) if leaf is None else leaf for leaf in self.constants], self.structure)
        return [function(*args, **kwargs) for function, (args, kwargs) in zip(self.functions, samples, strict=True)]

    def inputs(self, size):
        torch.manual_seed(size)
        return tensors_of([SAMPLES[name](size) for name in self.names])

    def assert_same(self, traced, size):
        """The results, and the inputs afterwards."""
        ours, theirs = self.inputs(size), self.inputs(size)
        torch.testing.assert_close(tensors_of([traced(ours), ours]), tensors_of([self(theirs), theirs]), rtol=0, atol=0)

    def assert_all_in(self, graph):
        assert sum(getattr(node.target, "namespace", "") == self.namespace for node in graph.nodes) == len(self.names)


def varying_dimensions(tensor, size):
    """No constant size in the samples is as large as these."""
    return [index for index, own in enumerate(tensor.shape) if own >= size]


def test_the_samples_cover_every_operator(registered):
    for namespace in ("demo", "llm", "stdops", "aten_subset"):
        module = registered[namespace]
        defined = opmux.list_operators(namespace.removesuffix("_subset"))
        own = {name for full in defined if hasattr(module, (name := full.partition("::")[2]).partition(".")[0])}
        assert {f"{namespace}::{name}" for name in own} == {name for name in SAMPLES if name.startswith(namespace)}


@pytest.mark.parametrize("name", SAMPLES)
def test_opcheck(registered, name):
    report = torch.library.opcheck(lookup(getattr(torch.ops, name.partition("::")[0]), name), *SAMPLES[name](7))
    assert set(report.values()) == {"SUCCESS"}


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
@pytest.mark.parametrize("namespace", NAMESPACES)
def test_one_compilation_serves_four_sizes(registered, namespace, backend):
    model, counter = CallEach(registered[namespace], namespace), CompileCounterWithBackend(backend)
    compiled = torch.compile(model, backend=counter, fullgraph=True)

    def with_free_sizes(tensors):
        for tensor in (*tensors, *(view._base for view in tensors if view._base is not None)):
            torch._dynamo.mark_dynamic(tensor, varying_dimensions(tensor, SIZES[0]))
        return compiled(tensors)

    for size in SIZES:
        model.assert_same(with_free_sizes, size)
    assert counter.frame_count == 1
    model.assert_all_in(counter.graphs[0].graph)


@pytest.mark.parametrize("strict", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("namespace", NAMESPACES)
def test_export_keeps_the_operators_and_their_sizes_free(registered, namespace, strict):
    model = CallEach(registered[namespace], namespace)
    inputs = model.inputs(SIZES[0])
    shapes = [dict.fromkeys(varying_dimensions(tensor, SIZES[0]), torch.export.Dim.DYNAMIC) for tensor in inputs]
    program = torch.export.export(model, (inputs,), dynamic_shapes=(shapes,), strict=strict)
    model.assert_all_in(program.graph)
    model.assert_same(program.module(), SIZES[1])


@pytest.mark.slow
def test_slices_that_are_made_inside_the_graph_are_written(registered, llm):
    def rotate(positions, projected):
        fused = projected * 2
        llm.rotary_embedding(positions, fused[:, :4], fused[:, 4:5])
        return fused

    counter = CompileCounterWithBackend("inductor")
    compiled = torch.compile(rotate, backend=counter, fullgraph=True, dynamic=True)
    for size in SIZES:
        inputs = torch.arange(size), rand(size, 6, 4)
        assert torch.equal(compiled(*inputs), rotate(*inputs))
    assert counter.frame_count == 1
