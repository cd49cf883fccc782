"""One store: each language finds, calls, extends and overrides the other's heuristics."""

import itertools
import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import opmux
from opmux.heuristics import (
    KernelInputs,
    TemplateConfigHeuristics,
    clear_registry,
    explain,
    get_registered_heuristic_class,
    get_template_heuristic,
    override_template_heuristics,
    register_template_heuristic,
    snapshot_registry,
)
from support.building import run_python

X = np.ones((2, 3), np.float32)
MM = [("tiles::mm", "mm")]


def with_rows(M):
    return KernelInputs([X], {"M": M})


@pytest.fixture(params=["pick", "pick_on_thread"])
def pick(request, tiles):
    """The kernel, on the caller's thread and on one that Python did not start."""
    return getattr(tiles, request.param)


def test_a_kernel_calls_a_python_heuristic_once_for_each_question(pick):
    seen = []

    @register_template_heuristic("tiles::mm", "cpu")
    class Recording(TemplateConfigHeuristics):
        def _get_template_configs_impl(self, kernel_inputs, op_name):
            seen.append((kernel_inputs, op_name, threading.get_ident()))
            yield {"BN": np.int64(8), "BM": 8}

    assert pick(X, 5) == pick(X, 5) == [8, 8]
    [(inputs, op_name, thread)] = seen
    assert inputs.nodes()[0] is X
    assert (inputs.get_scalar("M"), inputs.shapes_hinted(), op_name) == (5, ((2, 3),), "mm")
    assert (thread == threading.get_ident()) == (pick.__name__ == "pick")


@pytest.mark.parametrize("method", ["__init__", "should_run", "_get_template_configs_impl"])
def test_a_python_exception_comes_back_as_itself(pick, method):
    class Refusal(Exception):
        pass

    error = Refusal()

    def refuse(*arguments):
        raise error

    register_template_heuristic("tiles::mm", "cpu")(type("Refusing", (TemplateConfigHeuristics,), {method: refuse}))
    with pytest.raises(Refusal) as caught:
        pick(X, 5)
    assert caught.value is error
    assert caught.traceback[-1].name == "refuse"


def test_a_miss_in_cpp_reaches_logging(pick, tiles, caplog):
    clear_registry()
    with pytest.raises(opmux.Error, match=r"no heuristic is registered for \(tiles::mm, cpu, mm\)"):
        pick(X, 5)
    tiles.end_override()  # the log of a foreign thread arrives by the end of the next call
    assert [(record.name, record.levelname) for record in caplog.records] == [("opmux.heuristics", "ERROR")]


@pytest.mark.parametrize(
    ("config", "error", "message"),
    [
        ({"BM": 5, "BN": 5}, opmux.Error, r"Proposing for .* chose \{BM: 5, BN: 5\}, but .* only for \[\{BM: 16, "),
        ({"BM": 8}, opmux.Error, r"chose \{BM: 8\}"),
        ({"BM": 8, "BN": 8, "BK": 8}, opmux.Error, "compiled only for"),
        ({"BM": object()}, TypeError, "cannot read the object in a config's `BM`"),
        ([8, 8], TypeError, "a config must be a dict, not list"),
    ],
)
def test_a_config_that_was_not_compiled_is_refused(tiles, proposing, config, error, message):
    with override_template_heuristics("cpu", MM, proposing(config)), pytest.raises(error, match=message):
        tiles.pick(X, 5)


def test_cpp_reaches_every_method_of_a_python_class(tiles):
    @register_template_heuristic("own", None)
    class Complete(TemplateConfigHeuristics):
        def should_run(self, inputs):
            return inputs.get_scalar("M")

        def _get_template_configs_impl(self, kernel_inputs, op_name):
            yield {"tile": (1, 2.5), "order": "row", "bias": None, "accumulate": torch.float32}

        def get_extra_kwargs(self, kernel_inputs, op_name):
            return {"op": op_name}

        def adjust_kernel_inputs(self, kernel_inputs, op_name):
            return KernelInputs([kernel_inputs.nodes()[0].T])

    config = '[{tile: [1, 2.5], order: "row", bias: null, accumulate: float32}]'
    assert tiles.ask("own", "cpu", "mm", X, 1) == ["true", config, '{op: "mm"}', "[[3, 2]]"]
    assert tiles.ask("own", "cpu", "mm", X, 0)[:2] == ["false", "[]"]


def test_cpp_calls_a_class_that_has_no_base_and_no_dict(pick):
    @register_template_heuristic("tiles::mm", "cpu")
    class Bare:
        __slots__ = ()

        def get_template_configs(self, kernel_inputs, op_name):
            return [{"BM": 8, "BN": 8}]

    assert pick(X, 100) == [8, 8]
    assert get_template_heuristic("tiles::mm", "cpu", "mm") is get_template_heuristic("tiles::mm", "cpu", "mm")


def test_a_change_from_cpp_frees_the_instance_that_python_looked_up(tiles, proposing):
    register_template_heuristic("own", "cpu")(proposing())
    instance = weakref.ref(get_template_heuristic("own", "cpu", "mm"))
    assert get_template_heuristic("own", "cpu", "mm") is instance()
    tiles.register_doubling("own", "cpu")
    assert instance() is None


def test_python_reaches_every_method_of_a_cpp_class(tiles, configs_for):
    skinny = get_template_heuristic("tiles::mm", "cpu", "skinny")
    assert type(skinny) is get_registered_heuristic_class("tiles::mm", "cpu", "skinny")
    assert type(skinny).__name__ == "Skinny"
    assert isinstance(skinny, TemplateConfigHeuristics)
    assert configs_for("tiles::mm", "cpu", "skinny", with_rows(3)) == [{"BM": 3, "BN": 256}]
    assert configs_for("tiles::mm", "cpu", "skinny", with_rows(0)) == []
    assert skinny.adjust_kernel_inputs(with_rows(3), "skinny").get_scalar("adjusted") is True
    extra = get_template_heuristic("tiles::filtered", "cpu", "mm").get_extra_kwargs(with_rows(3), "mm")
    assert extra == {"op": "mm", "accumulate": "float32"}


def test_a_cpp_instance_has_one_wrapper(tiles):
    first = get_template_heuristic("tiles::mm", "cpu", "mm")
    tiles.register_doubling("unrelated", "cpu")
    assert get_template_heuristic("tiles::mm", "cpu", "mm") is first
    assert get_template_heuristic("tiles::mm", "cpu", "bmm") is not first


def test_python_extends_compiled_rows(pick):
    @register_template_heuristic("tiles::mm", "cpu")
    class Reversed(get_registered_heuristic_class("tiles::mm", "cpu", "mm")):
        def __init__(self):
            self.step = -1

        def _get_template_configs_impl(self, kernel_inputs, op_name):
            return list(super()._get_template_configs_impl(kernel_inputs, op_name))[:: self.step]

    assert pick(X, 100) == [8, 8]
    assert len(explain("tiles::mm", "cpu", "mm", with_rows(100)).rows) == 4


def test_a_subclass_of_rows_for_any_device_follows_the_lookups_device(tiles, configs_for):
    rows = get_registered_heuristic_class("tiles::mm", "cuda", "addmm")
    register_template_heuristic("tiles::mm", None, op_name="addmm")(type("Same", (rows,), {}))
    assert [config["BM"] for config in configs_for("tiles::mm", "cuda", "addmm", with_rows(1))] == [48, 128, 8]


def test_a_cpp_method_calls_the_parts_that_python_replaces(tiles, proposing, configs_for):
    even_only = get_registered_heuristic_class("tiles::filtered", "cpu", "mm")
    assert configs_for("tiles::filtered", "cpu", "mm", with_rows(1)) == [{"BM": 2}]
    register_template_heuristic("tiles::filtered", None)(proposing({"BM": 3}, {"BM": 4}, bases=(even_only,)))
    assert configs_for("tiles::filtered", "cpu", "mm", with_rows(1)) == [{"BM": 4}]
    assert tiles.ask("tiles::filtered", "cpu", "mm", X, 1)[1] == "[{BM: 4}]"


def test_a_cpp_base_hides_no_mixin(tiles):
    class Extra(TemplateConfigHeuristics):
        def get_extra_kwargs(self, kernel_inputs, op_name):
            return {"warps": 4}

    for bases in itertools.permutations([Extra, get_registered_heuristic_class("tiles::mm", "cpu", "skinny")]):
        register_template_heuristic("mixed", None)(type("Mixed", bases, {}))
        assert tiles.ask("mixed", "cpu", "mm", X, 2)[1:3] == ["[{BM: 2, BN: 256}]", "{warps: 4}"]


def test_python_registers_a_cpp_class_under_another_key(tiles):
    skinny = get_registered_heuristic_class("tiles::mm", "cpu", "skinny")
    register_template_heuristic("tiles::mm", "cpu")(skinny)
    assert tiles.pick(X, 1) == [1, 256]
    assert get_registered_heuristic_class("tiles::mm", "cpu", "mm") is skinny


def test_an_override_in_either_language_is_seen_by_both(tiles, proposing, configs_for):
    with override_template_heuristics("cpu", MM, proposing({"BM": 32, "BN": 32})):
        assert tiles.pick(X, 100) == [32, 32]
        tiles.begin_override("tiles::mm", "cpu", "mm")
        assert configs_for("tiles::mm", "cpu", "mm", with_rows(100)) == [{"BM": 200}]
        tiles.end_override()
        with override_template_heuristics("cpu", MM), pytest.raises(opmux.Error, match="yields no config"):
            tiles.pick(X, 100)
        assert tiles.pick(X, 100) == [32, 32]
    assert tiles.pick(X, 100) == [64, 64]


def test_a_snapshot_brings_the_compiled_heuristics_back(tiles):
    with snapshot_registry():
        clear_registry()
        assert get_registered_heuristic_class("tiles::mm", "cpu", "mm") is None
    assert tiles.pick(X, 100) == [64, 64]


def test_a_library_that_loads_inside_scopes_keeps_its_heuristics(built):
    code = """
        from opmux.heuristics import *
        with snapshot_registry(), override_template_heuristics("cpu", [("tiles::mm", "skinny")]):
            import tiles
            print(get_registered_heuristic_class("tiles::mm", "cpu", "skinny").__name__)
        print(get_registered_heuristic_class("tiles::mm", "cpu", "skinny").__name__)
    """
    assert run_python(code, PYTHONPATH=built / "lib").stdout.split() == ["TemplateConfigHeuristics", "Skinny"]


def test_python_threads_share_the_registry_with_kernels(tiles, proposing):
    def work(_):
        tiles_seen = set()
        for M in range(100, 300):
            with override_template_heuristics("cpu", MM, proposing({"BM": 8, "BN": 8})):
                tiles_seen.add(tuple(tiles.pick_on_thread(X, M)))
        return tiles_seen

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{(8, 8)}] * 4
    assert tiles.pick(X, 100) == [64, 64]


def test_100_exits_with_a_cpp_thread_in_a_python_heuristic(built):
    code = """
        import threading, tiles
        from opmux.heuristics import TemplateConfigHeuristics, register_template_heuristic

        called = threading.Event()

        @register_template_heuristic("tiles::mm", "cpu")
        class Busy(TemplateConfigHeuristics):
            def _get_template_configs_impl(self, kernel_inputs, op_name):
                called.set()
                if kernel_inputs.get_scalar("M") % 2:
                    raise ValueError("the thread catches this")
                yield {"BM": 8, "BN": 8}

        tiles.pick_for_good()
        print(called.wait(60))
    """
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        ends = pool.map(lambda _: run_python(code, PYTHONPATH=built / "lib", status=None, timeout=120), range(100))
        assert [(end.returncode, end.stdout, end.stderr) for end in ends] == [(0, "True\n", "")] * 100


def test_an_exit_waits_for_a_heuristics_finalizer(built):
    program = """
        import threading, time
        from opmux.heuristics import *

        class Slow(TemplateConfigHeuristics):
            def __del__(self):
                time.sleep(0.002)

        def churn():
            while True:
                with override_template_heuristics("cpu", [("t", "op")], Slow):
                    get_template_heuristic("t", "cpu", "op")

        for _ in range(4):
            threading.Thread(target=churn, daemon=True).start()
        time.sleep(0.05)
    """
    for _ in range(5):
        assert "terminate" not in run_python(program).stderr


def test_a_kept_exception_does_not_keep_its_heuristic_registered_as_a_callback(built):
    program = """
        import threading, numpy as np, lab, tiles
        from opmux.heuristics import *

        class Failing(TemplateConfigHeuristics):
            def should_run(self, inputs):
                raise KeyError

        with override_template_heuristics("cpu", [("tiles::mm", "mm")], Failing):
            try:
                tiles.ask("tiles::mm", "cpu", "mm", np.ones(1), 1)
            except KeyError as error:
                kept = error
        # Two small calls meet only if one has released the GIL, as all do while Python has a callback.
        other = threading.Thread(target=lab.meet, args=(np.ones(1), 0.05))
        other.start()
        print(type(kept).__name__, lab.meet(np.ones(1), 0.05))
    """
    assert run_python(program, PYTHONPATH=built / "lib").stdout == "KeyError False\n"
