"""Random programs give what their twins of torch's own operators give, however they are run.

OPMUX_TEST_PROGRAMS sets the number of seeds.
"""

import functools
import io
import os
import traceback

import pytest
import torch
import torch._inductor.config

from support.programs import INPUTS, KINDS, NAMESPACES, generate, gradients_of

DEFAULT_COUNT = 36
SEEDS = range(int(os.environ.get("OPMUX_TEST_PROGRAMS", DEFAULT_COUNT)))


@pytest.fixture(scope="module")
def modules(registered):
    fakes = {
        "lab::twice": lambda x: x.new_empty(x.shape),
        "lab::same": lambda x: x.new_empty(x.shape),
        "spellings::sym": lambda x, *sizes: x.new_empty(3, dtype=torch.float64),
    }
    for name, fake in fakes.items():
        torch.library.register_fake(name, fake, allow_override=True)
    return {name: registered[name] for name in NAMESPACES}


def eager(program, function):
    return function


def compiled(program, function, backend):
    torch.compiler.reset()
    with_options = functools.partial(torch.compile, function, backend=backend, dynamic=program.dynamic)

    def call(*inputs):
        try:
            return with_options(fullgraph=not program.breaks_graph)(*inputs)
        except torch._dynamo.exc.Unsupported as error:
            # Dynamo breaks the graph at a strided `out=` of any operator, torch's own too. Nothing has run yet.
            if "non-contiguous `out=`" not in str(error):
                raise
        return with_options(fullgraph=False)(*inputs)

    return call


def exported(program, function, decompose, save):
    class Model(torch.nn.Module):
        def forward(self, x, y, u, v, p, q):
            return function(x, y, u, v, p, q)

    @functools.cache
    def export(size):
        free = {0: torch.export.Dim.AUTO} if program.dynamic else None
        result = torch.export.export(Model(), program.inputs(size), dynamic_shapes=(free, free, free, free, None, None))
        if decompose:
            result = result.run_decompositions()
        if save:
            torch.export.save(result, file := io.BytesIO())
            result = torch.export.load(io.BytesIO(file.getvalue()))
        return result.module()

    # A shape function fixes a size that it gets as a Scalar, so such a program is exported for each size.
    is_fixed = "size as Scalar" in program.kinds
    return lambda *inputs: export(len(inputs[0]) if is_fixed else program.sizes[0])(*inputs)


def observe(program, function, size, with_memory):
    inputs = program.inputs(size)
    versions = [tensor._version for tensor in inputs]
    results = function(*inputs)
    tensors = dict(zip((*INPUTS, *program.results), (*inputs, *results), strict=True))
    seen = {"values": tensors, "gradients": gradients_of(results, inputs)}
    if with_memory:
        storages = [tensor.untyped_storage().data_ptr() for tensor in tensors.values()]
        seen["first to share its storage"] = dict(zip(tensors, map(storages.index, storages), strict=True))
        seen["version is bumped"] = {n: tensors[n]._version > old for n, old in zip(INPUTS, versions, strict=True)}
    return seen


def failure(program, modules, name, way):
    """How the function `name`, run in this way, differs from the eager twin, if it does."""
    functions = program.define(modules)
    function = way(program, functions[name])
    for size in program.sizes:
        # torch's compilers keep values, but not which results share memory.
        expected = observe(program, functions["twin"], size, with_memory=way is eager)
        try:
            torch.testing.assert_close(observe(program, function, size, way is eager), expected, rtol=0, atol=0)
        except Exception:
            return f"With inputs({size}, {program.gradients}):\n{traceback.format_exc(limit=-6)}"
    return None


def check(seed, modules, way, needs_one_graph=False):
    """Judges the first program of the seed whose twin torch itself runs rightly in this way.

    The twin has nothing of ours, so no fault of ours can get a program passed over. It is run only after a failure,
    which gives the same verdict in half the time.
    """
    for attempt in range(5):
        program = generate(seed, attempt)
        if needs_one_graph and program.breaks_graph:
            continue
        problem = failure(program, modules, "ours", way)
        if problem is None:
            return
        if failure(program, modules, "twin", way) is None:
            break
    else:
        problem = f"torch itself fails on every twin. {problem}"
    imports = "import declared, demo, lab, llm, opmux.torch, spellings\nfrom opmux import stdops\n"
    registering = f"for module in {', '.join(NAMESPACES)}:\n    opmux.torch.register(module)\n"
    options = f"# dynamic={program.dynamic}, fullgraph={not program.breaks_graph}, formulas and fakes of {__file__}\n"
    pytest.fail(f"{imports}{registering}{options}{program.source()}\n{problem}", pytrace=False)


def test_the_default_seeds_cover_every_kind_of_step():
    programs = [generate(seed) for seed in range(DEFAULT_COUNT)]
    assert KINDS - {kind for program in programs for kind in program.kinds} == set()


@pytest.mark.parametrize("seed", SEEDS)
def test_eager(modules, seed):
    check(seed, modules, eager)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled(modules, backend, seed):
    # So many programs repay the time that precompiling Inductor's header takes.
    with torch._inductor.config.patch(cpp_cache_precompile_headers=True):
        check(seed, modules, functools.partial(compiled, backend=backend))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("decompose", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["traced", "decomposed"])
def test_exported(modules, decompose, seed):
    check(seed, modules, functools.partial(exported, decompose=decompose, save=seed % 5 < 2), needs_one_graph=True)
