"""Random declarations and calls: a real call, Meta and the fake kernel must each do what the model of the manual says.

OPMUX_TEST_DECLARATIONS=300 sets the number of operators, beside as many plain ones, and OPMUX_TEST_SEED=1 draws others.
"""

import collections
import itertools
import os
import random
import re

import pytest
import torch
import yaml
from torch._dynamo.source import ConstantSource
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext
from torch.utils._pytree import tree_leaves, tree_map_only

import opmux
import opmux.torch
from support.declarations import any_strides, draw_call, draw_operator, may_overlap_itself, tensor_of
from support.declared_model import (
    UNKNOWN,
    Accepted,
    dtype_name,
    items_of,
    keeps_order,
    may_lack_an_instance,
    meaningful_strides,
    outcome,
)
from support.doubles import build_module
from support.generator import generator

pytestmark = pytest.mark.slow
COUNT = int(os.environ.get("OPMUX_TEST_DECLARATIONS", "60"))
SEED = os.environ.get("OPMUX_TEST_SEED", "0")
REAL_CALLS, FAKE_CALLS, SYMBOLIC_CALLS = 60, 20, 4
# The mistakes that a draw does not avoid.
EXPECTED_ERRORS = "no call can meet these conditions|has a value only if an optional argument is given"


def expected(op, arguments, **options):
    return outcome(op.entry, op.written, arguments, **options)


def seeds_of(op, count):
    """Every other call is one that the model accepts, if a few tries find one."""
    for number in range(count):
        tries = [f"{SEED} {op.name} {number} {attempt}" for attempt in range(1 if number % 2 else 10)]
        seed = next((each for each in tries if isinstance(expected(op, draw_call(op, each)), Accepted)), tries[0])
        if not may_lack_an_instance(op.entry, op.written, draw_call(op, seed)):
            yield seed


def calls_of(op, count):
    return (draw_call(op, seed) for seed in seeds_of(op, count))


@pytest.fixture(scope="module")
def operators(tmp_path_factory):
    path = tmp_path_factory.mktemp("draw") / "ops.yaml"

    def is_useful(op):
        path.write_text(yaml.safe_dump(op.entries(), sort_keys=False))
        checked = generator("check", path)
        assert all(re.search(EXPECTED_ERRORS, message) for message in checked.messages), path.read_text() + checked.err
        return not checked.status and any(isinstance(expected(op, each), Accepted) for each in calls_of(op, 3))

    numbers = itertools.count()

    def draw(is_plain):
        drawn = (draw_operator(f"f{number}", f"{SEED} {number}", is_plain) for number in numbers)
        return list(itertools.islice(filter(is_useful, drawn), COUNT))

    return draw(is_plain=False) + draw(is_plain=True)


@pytest.fixture(scope="module")
def module(operators, built, tmp_path_factory):
    entries = [entry for op in operators for entry in op.entries()]
    module = build_module("drawn", entries, tmp_path_factory.mktemp("drawn"), built)
    opmux.torch.register(module)
    return module


@pytest.fixture(params=range(COUNT))
def op(request, operators):
    op = operators[request.param]
    print(yaml.safe_dump(op.entries()[0], sort_keys=False, default_flow_style=None, width=200))
    return op


def shown(arguments):
    def layout(tensor):
        return f"{dtype_name(tensor.dtype)}{list(tensor.shape)} by {tensor.stride()} at {tensor.storage_offset()}"

    return str(tree_map_only(torch.Tensor, layout, arguments))


def results_of(function, arguments, **outs):
    """A list of tensors, or the message of a refusal."""
    try:
        return [each for each in tree_leaves(function(*arguments.values(), **outs)) if each is not None]
    except opmux.Error as error:
        message = str(error)
    assert re.match(r"drawn::f\d+", message), message
    return message


def layouts(tensors):
    return [(dtype_name(each.dtype), list(each.shape), meaningful_strides(each)) for each in tensors]


def memory_of(arguments):
    return [each.untyped_storage().tolist() for each in tree_leaves(arguments) if isinstance(each, torch.Tensor)]


def check_results(results, verdict, arguments):
    """`results` are tensors of plain sizes, or a refusal."""
    call = shown(arguments)
    assert isinstance(results, list) == isinstance(verdict, Accepted), f"{call}\n{results}\n{verdict}"
    for result, wanted in zip(results, verdict.results, strict=True) if isinstance(results, list) else ():
        assert (dtype_name(result.dtype), list(result.shape)) == (wanted.dtype, wanted.shape), call
        if wanted.strides is not None:
            strides = meaningful_strides(torch.empty_strided(wanted.shape, wanted.strides, device="meta"))
            assert meaningful_strides(result) == strides, call
        else:
            dense = result.permute(sorted(range(result.ndim), key=result.stride, reverse=True))
            assert dense.is_contiguous(), call
            assert keeps_order(result, wanted.like), call


def check_kernel(op, report, verdict, arguments):
    """Which instance ran, what it was given for `copy`, and that it wrote to the caller's tensors."""
    copied = [name for name in op.types if op.entry["tensors"].get(name, {}).get("contiguous") == "copy"]
    copies = [each.contiguous().numpy().tobytes().hex() for name in copied for each in items_of(arguments[name])]
    instance = [UNKNOWN if each is UNKNOWN else str(each).lower() for each in verdict.instance]
    wanted = [f"{op.name}_cpu", *instance, *copies]
    assert len(report) == len(wanted), shown(arguments)
    assert report == [said if word is UNKNOWN else word for said, word in zip(report, wanted, strict=True)], shown(
        arguments
    )
    assert not any(each.any() for name in op.written for each in items_of(arguments[name]))


def in_the_end(verdict):
    return "bound" if isinstance(verdict, Accepted) and verdict.fails_late else verdict


@pytest.mark.parametrize("op", range(2 * COUNT), indirect=True)
def test_real_calls(module, op):
    for arguments in calls_of(op, REAL_CALLS):
        verdict, memory = expected(op, arguments), memory_of(arguments)
        results, report = results_of(getattr(module, op.name), arguments), module.report()
        check_results(results, in_the_end(verdict), arguments)
        if isinstance(results, list):
            check_kernel(op, report, verdict, arguments)
        else:
            assert memory_of(arguments) == memory, shown(arguments)
            assert not report or verdict.fails_late, shown(arguments)


def test_many_wrappers_have_an_inline_condition(operators, tmp_path):
    entries = [entry for op in operators for entry in op.entries()]
    (tmp_path / "ops.yaml").write_text(yaml.safe_dump(entries, sort_keys=False))
    assert generator("gen", tmp_path / "ops.yaml", "--namespace=drawn", f"--out={tmp_path}").status == 0
    source = "".join(path.read_text() for path in tmp_path.glob("RegisterCPU*.cpp"))
    for part in ("bool fits", "bool results_fit", ".use_given()", ".allocate(", "sizes_between", "stride_at", "% 2"):
        assert source.count(part) >= COUNT // 20, part


def test_outputs_of_structured_operators(module, operators):
    draw = random.Random(SEED)
    for op in (each for each in operators if each.is_structured):
        for arguments in calls_of(op, REAL_CALLS // 2):
            verdict = in_the_end(expected(op, arguments))
            is_accepted = isinstance(verdict, Accepted)
            wanted = [each[:2] for each in verdict.results] if is_accepted else [("float32", [2])] * len(op.results)
            outs = [tensor_of(shape, any_strides(draw, shape), dtype) for dtype, shape in wanted]
            named = dict(zip(op.results, outs, strict=True))
            check_outputs(op, getattr(module, op.name), arguments, named, outs, is_accepted)
            if op.has_in_place_form and not may_overlap_itself(target := arguments["self"]):
                fits = is_accepted and wanted == [(dtype_name(target.dtype), list(target.shape))]
                check_outputs(op, getattr(module, op.name + "_"), arguments, {}, [target], fits)
    module.report()


def check_outputs(op, function, arguments, named, outputs, is_accepted):
    call, memory = f"{op.entries()[0]}\n{shown(arguments | named)}", memory_of(outputs)
    results = results_of(function, arguments, **named)
    assert isinstance(results, list) == is_accepted, f"{call}\n{results}"
    assert not any(each.any() for each in outputs) if is_accepted else memory_of(outputs) == memory, call


def on_meta(tensor):
    memory = torch.empty(tensor.untyped_storage().nbytes() // tensor.itemsize, dtype=tensor.dtype, device="meta")
    return memory.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def real_layouts(module, op, arguments):
    results = results_of(getattr(module, op.name), arguments)
    module.report()
    return layouts(results) if isinstance(results, list) else None


def test_meta(module, op):
    for arguments in calls_of(op, FAKE_CALLS):
        on_device = tree_map_only(torch.Tensor, on_meta, arguments)
        if "data_dependent" in op.entry:
            with pytest.raises(NotImplementedError, match="no kernel for Meta"):
                getattr(module, op.name)(*on_device.values())
            continue
        results = results_of(getattr(module, op.name), on_device)
        check_results(results, expected(op, arguments, unseen=["align"]), arguments)
        if isinstance(results, list):
            assert real_layouts(module, op, arguments) in (None, layouts(results)), shown(arguments)


class Trace:
    """A call of the fake kernel. With `is_symbolic`, each size above 1 and each `SymInt` is a symbol of its own."""

    def __init__(self, op, arguments, is_symbolic):
        self.symbols = ShapeEnv(duck_shape=False)
        mode = FakeTensorMode(shape_env=self.symbols)
        kind = DimDynamic.DYNAMIC if is_symbolic else DimDynamic.STATIC
        sources = (ConstantSource(f"integer{number}") for number in itertools.count())

        def fake(tensor):
            return mode.from_tensor(tensor.detach(), symbolic_context=StatelessSymbolicContext([kind] * tensor.ndim))

        def symbol(integer):
            return self.symbols.create_unspecified_symint_and_symbol(integer, next(sources), kind)

        self.arguments = tree_map_only(torch.Tensor, fake, arguments)
        for name in (name for name in arguments if is_symbolic and "SymInt" in op.types[name]):
            self.arguments[name] = tree_map_only(int, symbol, arguments[name])
        with mode:
            self.results = results_of(getattr(torch.ops.drawn, op.name).default, self.arguments)

    def results_for(self, arguments):
        """What the trace says of a call with other sizes, or None if torch would trace again."""
        pairs = zip(tree_leaves(self.arguments), tree_leaves(arguments), strict=True)
        placeholders, given = zip(
            *(each for each in pairs if isinstance(each[0], torch.Tensor | torch.SymInt)), strict=True
        )
        try:
            if not self.symbols.evaluate_guards_for_args(placeholders, given, ignore_static=False):
                return None
        except ZeroDivisionError:  # torch tests `a % (s - 1)` before `s > 1`, and a guard that raises has failed
            return None
        values = self.symbols.bind_symbols(placeholders, given)

        def plain(size):
            if isinstance(size, int):
                return size
            expression = size.node.expr.xreplace(values)
            if not isinstance(expression, int):  # what is left depends on the data
                expression = expression.xreplace(dict.fromkeys(expression.free_symbols, arguments.get("count")))
            return int(expression)

        return [
            torch.empty_strided(*([*map(plain, sizes)] for sizes in (each.shape, each.stride())), dtype=each.dtype)
            for each in self.results
        ]


def check_trace(module, op, arguments, is_symbolic):
    verdict = expected(op, arguments, unseen=["align", "contiguous"])
    trace = Trace(op, arguments, is_symbolic)
    if isinstance(trace.results, str) or not isinstance(verdict, Accepted):
        check_results(trace.results, verdict, arguments)
    elif not verdict.fails_late:
        results = trace.results_for(arguments)
        check_results(results, verdict, arguments)
        assert real_layouts(module, op, arguments) in (None, layouts(results)), shown(arguments)
    return trace


def test_fake_calls(module, op):
    for arguments in calls_of(op, FAKE_CALLS):
        check_trace(module, op, arguments, is_symbolic=False)


def kind_of(arguments):
    """What torch guards besides sizes and strides."""
    return tree_map_only(torch.Tensor, lambda tensor: (tensor.dtype, tensor.ndim), arguments)


def check_symbolic_traces(module, op):
    """Gives the number of further calls that met the guards of a trace."""
    reuses = 0
    for seed in seeds_of(op, SYMBOLIC_CALLS):
        arguments = draw_call(op, seed)
        trace = check_trace(module, op, arguments, is_symbolic=True)
        others = (draw_call(op, seed, sizes) for sizes in range(1, 9) if isinstance(trace.results, list))
        for other in (each for each in others if kind_of(each) == kind_of(arguments)):
            if (real := real_layouts(module, op, other)) and (results := trace.results_for(other)):
                assert layouts(results) == real, f"traced with {shown(arguments)}\ncalled with {shown(other)}"
                reuses += shown(other) != shown(arguments)
    return reuses


def test_a_symbolic_trace_is_right_for_every_call_that_meets_its_guards(module, op):
    check_symbolic_traces(module, op)


def test_traces_do_serve_other_sizes(module, operators):
    reuses = itertools.accumulate(check_symbolic_traces(module, op) for op in operators)
    assert any(count >= 10 for count in reuses)


FEATURES = (
    *("structured", "dtypes", "constants", "require", "else:", "data_dependent", "K: null", "like", "kind or", "align"),
    *(
        "contiguous: copy",
        "contiguous: true",
        "shape: [[",
        "strides: [[",
        "strides: [",
        "...",
        "other",
        "FIRST",
        "mode:",
    ),
    *("flag:", "Tensor?[]", "Tensor[]", "Tensor?", "Tensor!", " if ", " in (", " not in ", " is None", "min(", "max("),
    *("cdiv(", "len(", "size[", ".ndim", ".numel", ".dtype", ".shape[", ".stride[", " / ", " // ", " % ", "1.5"),
)
PARTS = {"dtype", "shape", "strides", "like", "contiguous", "align", "constant", "require", "calculation", "result"}


def test_the_draws_reach_each_feature_and_each_outcome(operators):
    outcomes, reached = collections.Counter(), collections.defaultdict(set)
    for op in operators[:COUNT]:
        verdicts = [in_the_end(expected(op, arguments)) for arguments in calls_of(op, REAL_CALLS // 2)]
        own = ["accepted" if isinstance(each, Accepted) else each for each in verdicts]
        outcomes.update(own)
        text = yaml.safe_dump(op.entries()[0], default_flow_style=None, width=1000).replace("\n    - [", " [[")
        for feature in (each for each in FEATURES if each in text):
            reached[feature] |= {each == "accepted" for each in own}
    assert set(outcomes) == {"accepted", "bound", *PARTS}
    assert 0.4 < outcomes["accepted"] / outcomes.total() < 0.8
    assert [feature for feature in FEATURES if reached[feature] != {False, True}] == []
