"""Over a million calls, by every way in and out, leak neither references nor memory.

Each case is an expression, which is evaluated for several rounds. A cache grows in some rounds, and a leak in all.
"""

import contextlib
import ctypes
import gc
import importlib
import logging
import pickle  # noqa: F401 - the expressions use it
import sys
import types

import numpy as np
import pytest
import torch

import opmux
from opmux import heuristics, stdops
from support import arrays
from support.arrays import Foreign

ROUNDS = 3
CALLS_IN_A_ROUND = 3000
# For each call. The caches of malloc count as in use, and its smallest block has 32 bytes.
NOISE_IN_BYTES, NOISE_IN_OBJECTS = 8, 0.1


class Failing(Foreign):
    def __dlpack__(self, **options):
        raise BufferError("not today")


class Lying(Foreign):
    def __dlpack__(self, **options):
        return self.array


def refuse(*arguments, **keywords):
    raise KeyError(arguments)


class Proposing(heuristics.TemplateConfigHeuristics):
    def _get_template_configs_impl(self, kernel_inputs, op_name):
        yield {"BM": 16, "BN": 128}

    def get_extra_kwargs(self, kernel_inputs, op_name):
        return {"op": op_name, "sizes": [1, 2.5, None], "dtype": np.float32}


class Raising(heuristics.TemplateConfigHeuristics):
    should_run = refuse


class Unreadable(heuristics.TemplateConfigHeuristics):
    def _get_template_configs_impl(self, kernel_inputs, op_name):
        yield {"BM": kernel_inputs}


class Unmakeable:
    __init__ = refuse


def floats(*shape):
    return np.ones(shape, np.float32)


KINDS = {"numpy": np.asarray, "torch": torch.from_numpy, "opmux": opmux.from_dlpack, "dlpack": Foreign}
FOR_EACH_KIND = [
    ("lab.twice(x)", None),
    ("lab.axpy(x, y, alpha=half, out=out)", None),
    ("lab.negate_(x)", None),
    ("lab.negate(x, out=strided)", None),
    ("lab.same(x)", None),
    ("lab.flipped(x)", None),
    ("lab.bounds(matrix)", None),
    ("lab.fill(out, [strided, y], value=half)", None),
    ("lab.count([x, y], None, [1, 2], more=(1,))", None),
    ("(lab.keep(x), lab.kept(), lab.drop())", None),
    ("lab.axpy(x, word)", TypeError),
    ("lab.no_kernel(x)", NotImplementedError),
    ("lab.negate(x, out=matrix)", opmux.Error),
    ("lab.bounds(empty)", opmux.Error),
]
CALLS = [
    ("lab.twice(arrays.Old(x))", None),
    ("lab.twice(arrays.WithNamespace(x))", None),
    ("lab.duplicate(deep)", None),
    ("lab.twice(x.view(type('Short', (np.ndarray,), {})))", None),
    ("pickle.loads(pickle.dumps((own, lab.bounds(matrix))))", None),
    ("lab.duplicate(torch_bfloat16)", None),
    ("lab.twice(x, out=opmux.empty(0))", None),
    ("lab.twice.default(x)", None),
    ("lab.bounds(matrix, out=(x, y))", None),
    ("lab.accumulate(x, out)", None),
    ("lab.shift_all([x] * 70)", None),
    ("lab.describe(x)", None),
    ("lab.full([2, 2], half, dtype=np.float32, device='cpu')", None),
    ("lab.echo(1j, torch.int8, words=[word, word], seed=large)", None),
    ("(lab.pick(half), lab.pick([large]), lab.pick(np.int8(1)))", None),
    ("lab.meet_released(x, 0)", None),
    ("(lab.keep(x), lab.drop(on_another_thread=True))", None),
    ("declared.report([matrix], None, [None])", None),
    ("declared.cast(x, 'float16')", None),
    ("stdops.addmm(x, matrix, matrix)", None),
    ("np.from_dlpack(opmux.from_dlpack(x).to('cpu'))", None),
    ("(own.__dlpack__(), own.shape, own.dtype, repr(own), np.asarray(own))", None),
    ("(edges.aligned(needs_grad), edges.first(torch_x, 1), edges.twins(torch_x))", None),
    ("(in_torch.first(torch_x, 1), in_torch.table(torch_x), in_torch.show.Scalar(torch_x, half))", None),
    ("(infer(in_torch.show.sizes, torch_x, [1, 2]), infer(in_torch.show.float, torch_x, half))", None),
    ("infer(in_torch.write_then_fail, torch_x)", opmux.Error),
    ("lab.twice()", TypeError),
    ("lab.twice(x, unknown=y)", TypeError),
    ("lab.pick(word)", TypeError),
    ("lab.count([x, word], None, [1])", TypeError),
    ("lab.echo(words=[word, large])", TypeError),
    ("lab.fail(word)", opmux.Error),
    ("lab.fail('standard')", opmux.Error),
    ("lab.fail('unknown')", opmux.Error),
    ("lab.write(x, x)", opmux.Error),
    ("lab.negate_(read_only)", opmux.Error),
    ("lab.axpy(x, swapped)", opmux.Error),
    ("lab.axpy(x, Failing(y))", opmux.Error),
    ("lab.axpy(Foreign(x), Lying(y))", opmux.Error),
    ("tiles.pick(needs_grad, 1)", opmux.Error),
    ("declared.liar(x)", opmux.Error),
    ("own.__dlpack__(dl_device=(2, 0))", BufferError),
    ("lab.twice.unknown", AttributeError),
    ("(tiles.pick(x, 1), tiles.ask('tiles::mm', 'cpu', 'mm', x, 1))", None),
    ("heuristics.get_template_heuristic('tiles::mm', 'cpu', 'mm')", None),
    ("heuristics.get_template_heuristic(word, 'cpu', op_name='mm')", None),
    ("configs(heuristics.KernelInputs([x, needs_grad], {'M': large}))", None),
    ("heuristics.explain('tiles::mm', 'cpu', 'mm', inputs)", None),
    ("configs(heuristics.KernelInputs([x]))", opmux.Error),
    ("heuristics.KernelInputs([x, word])", TypeError),
    ("heuristics.get_template_heuristic(word, large, word)", TypeError),
    ("heuristics.register_template_heuristic('leaks::mm', 'cpu')(Proposing)", None),
]
PYTHON_KERNELS = [
    (lambda x: x + 1, "lab.twice(x)", None),
    (lambda x: x, "lab.twice(torch_x, out=out)", None),
    (lambda x: x, "lab.sextuple(own)", None),
    (lambda x: x + 1, "lab.twice_on_a_thread(x)", None),
    (refuse, "lab.sextuple(x)", KeyError),
    (refuse, "lab.twice_on_a_thread(x)", KeyError),
    (lambda x: [x], "lab.twice(x)", TypeError),
]
PYTHON_HEURISTICS = [
    (Proposing, "tiles.pick(x, 1)", None),
    (Proposing, "tiles.ask('tiles::mm', 'cpu', 'mm', x, 1)", None),
    (Proposing, "configs(inputs)", None),
    (Raising, "tiles.pick(x, 1)", KeyError),
    (Unreadable, "tiles.pick(x, 1)", TypeError),
    (Unmakeable, "configs(inputs)", KeyError),
]


class MallocInfo(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost".split()  # noqa: SIM905
    )


LIBC = ctypes.CDLL(None)
if not hasattr(LIBC, "mallinfo2"):
    pytest.skip("needs glibc 2.33", allow_module_level=True)
LIBC.mallinfo2.restype = MallocInfo


def operands(kind="numpy"):
    arrays = {"x": floats(2), "y": floats(2), "out": floats(2), "strided": floats(4)[::2]}
    arrays |= {"matrix": floats(2, 2), "empty": floats(2, 0)}
    return {name: KINDS[kind](array) for name, array in arrays.items()}


def configs(inputs):
    return list(heuristics.get_template_heuristic("tiles::mm", "cpu", "mm").get_template_configs(inputs, "mm"))


@pytest.fixture(scope="module", autouse=True)
def frozen_heap():
    """So that a collection need not walk through torch."""
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="module")
def names(lab, declared, edges):
    """What the expressions can use."""
    opmux.torch.register(edges)
    made = {
        "tiles": importlib.import_module("tiles"),
        "edges": edges,
        "in_torch": torch.ops.edges,
        "infer": torch.inference_mode()(lambda op, *args: op(*args)),
        "inputs": heuristics.KernelInputs([floats(2)], {"M": 1}),
        "own": opmux.from_dlpack(floats(2)),
        "deep": floats(*[1] * 12),
        "read_only": np.broadcast_to(floats(2), 2),
        "swapped": np.ones(2, np.dtype("float32").newbyteorder()),
        "torch_x": torch.ones(2),
        "torch_meta": torch.ones(2, device="meta"),
        "torch_bfloat16": torch.ones(2, dtype=torch.bfloat16),
        "needs_grad": torch.ones(2, requires_grad=True),
        "half": 0.5,
        "large": 1 << 40,
        "word": "any word at all",
    }
    logging.disable()  # pytest would keep every record
    with heuristics.snapshot_registry():
        yield globals() | operands() | made | {"lab": lab, "declared": declared, "stdops": stdops, "arrays": arrays}
    logging.disable(logging.NOTSET)


def objects_at_stake(names):
    """The arguments, what opmux and the libraries hold, the types of all these, and the constants."""
    modules = [module for name, module in sys.modules.items() if name.partition(".")[0] == "opmux"]
    held = [value for module in (*modules, names["lab"]) for value in vars(module).values()]
    wrapped = [value.array for value in names.values() if isinstance(value, Foreign)]
    objects = [*names.values(), *modules, *held, *wrapped]
    objects += [*map(type, objects), TypeError, NotImplementedError, KeyError, BufferError, AttributeError]
    objects += [None, True, False, NotImplemented, (), 0, 1, 2, np.dtype("float32"), np.dtype("int64"), "out", "cpu"]
    return list({id(each): each for each in objects}.values())


def usage(objects):
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    gc.collect()
    heap = LIBC.mallinfo2()
    return np.array([heap.uordblks + heap.hblkhd, sys.getallocatedblocks(), *map(sys.getrefcount, objects)])


def find_leaks(expression, raises, names, calls=CALLS_IN_A_ROUND):
    """What grows in every round, and what loses references in every round."""
    call = eval(f"lambda: {expression}", names)
    with pytest.raises(raises) if raises else contextlib.nullcontext():
        call()
    objects = objects_at_stake(names)
    seen = np.zeros((ROUNDS + 1, 2 + len(objects)), np.int64)
    seen[0] = usage(objects)
    for index in range(ROUNDS):
        for _ in range(calls):
            with contextlib.suppress(raises or ()):
                call()
        seen[index + 1] = usage(objects)
    growth = np.diff(seen, axis=0) / calls
    noise = np.array([NOISE_IN_BYTES, *[NOISE_IN_OBJECTS] * (1 + len(objects))])
    is_leak = (growth.min(axis=0) > noise) | (growth.max(axis=0) < -noise)
    labels = ["malloc's bytes", "Python's blocks", *objects]
    return [labels[index] for index in np.flatnonzero(is_leak)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("expression", "raises"), FOR_EACH_KIND)
def test_each_kind_of_array(names, kind, expression, raises):
    assert find_leaks(expression, raises, names | operands(kind)) == []


@pytest.mark.parametrize(("expression", "raises"), CALLS)
def test_other_arguments_results_and_failures(names, expression, raises):
    assert find_leaks(expression, raises, names) == []


@pytest.mark.parametrize(("kernel", "expression", "raises"), PYTHON_KERNELS)
def test_python_kernels(names, kernel, expression, raises):
    with opmux.override_kernel("lab::twice", "CPU", kernel):
        assert find_leaks(expression, raises, names | {"kernel": kernel}) == []


@pytest.mark.parametrize(("cls", "expression", "raises"), PYTHON_HEURISTICS)
def test_python_heuristics(names, cls, expression, raises):
    with heuristics.override_template_heuristics("cpu", [("tiles::mm", "mm")], cls):
        assert find_leaks(expression, raises, names) == []


def test_torchs_meta_tensors(names):
    """Few calls, since torch takes milliseconds to say that it cannot export one."""
    assert find_leaks("lab.duplicate(torch_meta)", None, names, calls=300) == []


def test_a_removed_kernel_leaves_only_its_record(names):
    """That is never freed, since a call may be reading it."""
    leaks = find_leaks("opmux.override_kernel('lab::twice', 'CPU', refuse).remove()", None, names)
    assert leaks in ([], ["malloc's bytes"])


def test_the_cases_add_up_to_a_million_calls():
    cases = len(KINDS) * len(FOR_EACH_KIND) + len(CALLS) + len(PYTHON_KERNELS) + len(PYTHON_HEURISTICS)
    assert cases * ROUNDS * CALLS_IN_A_ROUND >= 1_000_000


def test_a_deliberate_leak_of_each_kind_is_found(names):
    victim = types.SimpleNamespace()
    names = names | {"victim": victim, "keep": lambda each: ctypes.pythonapi.Py_IncRef(ctypes.py_object(each))}
    assert find_leaks("LIBC.malloc(1)", None, names) == ["malloc's bytes"]
    assert find_leaks("keep(object())", None, names) == ["Python's blocks"]
    assert find_leaks("keep(victim)", None, names) == [victim]
