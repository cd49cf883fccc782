"""What the tuner chooses, and that a caller sees one plain call."""

import numpy as np
import pytest
import torch

import opmux
from opmux import heuristics, tuning


def floats(*shape):
    return np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape)


def float4(bits):
    return torch.tensor([bits], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)


def problems(tuner):
    (result,) = tuner.results()
    return [trial.problem for trial in result.trials]


def proposing(*variants):
    configs = [{"VARIANT": variant, "FLAG": variant != 1} for variant in variants]
    methods = {"_get_template_configs_impl": lambda self, inputs, op_name: iter(configs)}
    cls = type("Proposing", (heuristics.TemplateConfigHeuristics,), methods)
    return heuristics.override_template_heuristics("cpu", [("tunable::work", "twice")], cls)


def test_it_is_off_by_default(in_new_process, cache):
    done = in_new_process()
    assert (done.stdout, done.stderr) == ("[0]\n", "")
    assert not list(cache.parent.iterdir())


def test_the_fastest_config_wins_and_is_timed_once(tunable, autotune, runs_of):
    with autotune() as tuner:
        first = runs_of(tunable.twice, floats(2, 3))
        assert runs_of(tunable.twice, floats(2, 3)) == [2]
    assert first[-1] == 2
    assert all(first.count(variant) >= 4 for variant in range(4))
    (result,) = tuner.results()
    assert result[:3] == ("tunable::work", "cpu", "twice")
    assert (result.tensors, result.scalars) == (["float32 [2, 3] [3, 1]"], {"N": 6})
    assert (result.best, result.from_cache) == (2, False)
    assert result.trials[1].config == {"VARIANT": 1, "FLAG": False}
    assert result.trials[0].seconds >= 0.002
    assert result.gain == result.trials[0].seconds / result.trials[2].seconds


def test_hopeless_configs_get_only_the_fewest_runs(tunable, autotune, runs_of):
    tunable.behave(["slow", "fast", "fast", "slow"])
    with autotune(seconds_per_config=0.01):
        runs = runs_of(tunable.twice, floats(1000))
    assert runs.count(3) == 4 < runs.count(2)


def test_the_modes(tunable, autotune, runs_of):
    with autotune("cached"):
        assert runs_of(tunable.twice, floats(4)) == [0]
    with autotune():
        tunable.twice(floats(4))
    tunable.behave(["slow", "fast", "slow", "slow"])
    for mode, runs, results in [("off", [0], []), ("cached", [2], [True]), ("on", [2], [True])]:
        with autotune(mode) as tuner:
            assert runs_of(tunable.twice, floats(4)) == runs
        assert [result.from_cache for result in tuner.results()] == results
    with autotune("retune"):
        assert len(runs_of(tunable.twice, floats(4))) > 1
        assert runs_of(tunable.twice, floats(4)) == [1]
    with autotune("cached"):
        assert runs_of(tunable.twice, floats(4)) == [1]


def test_the_environment_sets_the_mode_and_later_processes_benefit(in_new_process):
    assert in_new_process(OPMUX_TUNING="on").stdout.startswith("[0, 0, 1, 2, 3, ")
    assert in_new_process().stdout == "[2]\n"
    assert in_new_process(OPMUX_TUNING="off").stdout == "[0]\n"
    done = in_new_process(OPMUX_TUNING="yes", status=1)
    assert "OPMUX_TUNING is `yes`, but must be off, cached, on or retune" in done.stderr


def test_the_mode_ends_with_a_block_that_raises(tunable, autotune, runs_of):
    with pytest.raises(KeyError), autotune():
        raise KeyError
    assert runs_of(tunable.twice, floats(77)) == [0]


def test_a_single_config_is_not_timed(tunable, autotune, runs_of, cache):
    with autotune() as tuner:
        assert runs_of(tunable.twice, floats(0)) == [0]
    assert not tuner.results()
    assert not cache.exists()


def test_a_result_serves_only_the_configs_that_it_compared(tunable, autotune, runs_of):
    with autotune():
        tunable.twice(floats(4))
    with autotune("cached"):
        with proposing(3, 2):
            assert runs_of(tunable.twice, floats(4)) == [3]
        assert runs_of(tunable.twice, floats(4)) == [2]


def test_a_python_heuristic_is_tuned_without_its_repeats_and_uncompiled_configs(tunable, autotune):
    with proposing(3, 9, 3, 2), autotune() as tuner:
        tunable.twice(floats(4))
    assert [[trial.config["VARIANT"] for trial in result.trials] for result in tuner.results()] == [[3, 2]]


def test_it_works_beside_a_recorder(tunable, autotune):
    with autotune() as tuner:
        with opmux.record() as recording:
            tunable.twice(floats(4))
        tunable.twice(floats(5))
    assert (recording.operators(), len(tuner.results())) == (["tunable::twice"], 2)


def test_a_template_on_another_thread_keeps_its_default(in_new_process):
    done = in_new_process("[tunable.twice_on_thread(opmux.empty(n)) for n in (1, 2)]", OPMUX_TUNING="on")
    assert done.stdout.startswith("[0, 0, 0, 0, 1, ")
    assert done.stderr.count("\n") == done.stderr.count("work_cpu ran outside a dispatched call") == 1


# Configs that fail or are wrong.


def test_failing_and_wrong_configs_are_dropped(tunable, autotune):
    tunable.behave(["slow", "refuses", "wrong", "throws"])
    with autotune() as tuner:
        assert tunable.twice(floats(2)).tolist() == [2, 4]
    assert problems(tuner) == [
        "",
        "fails: tunable::twice: variant 1 refuses\n100% é %41",
        "disagrees with the first result: element 0 is 3, not 2",
        "fails: thrown",
    ]
    with autotune("cached") as later:
        tunable.twice(floats(2))
    assert later.results() == [tuner.results()[0]._replace(from_cache=True)]


@pytest.mark.parametrize("failure", ["refuses", "throws", "garbles"])
def test_a_default_that_fails_gives_way(tunable, autotune, failure):
    tunable.behave([failure, "slow", "wrong", "fast"])
    x = floats(2)
    with autotune() as tuner:
        tunable.accumulate_(x, floats(2))
    assert x.tolist() == [2, 4]
    assert (tuner.results()[0].best, tuner.results()[0].gain) == (3, None)


def test_if_every_config_fails_the_call_fails_as_a_plain_one(tunable, autotune, cache):
    tunable.behave(["refuses"] * 4)
    plain, tuned = floats(2), floats(2)
    for x, mode in ((plain, "off"), (tuned, "on")):
        with autotune(mode), pytest.raises(opmux.Error, match="variant 0 refuses"):
            tunable.accumulate_(x, floats(2))
    assert tuned.tolist() == plain.tolist()
    assert not cache.exists()


@pytest.mark.parametrize("form", ["functional", "out", "resized out"])
def test_a_config_that_writes_nothing_is_not_covered_by_an_earlier_result(tunable, autotune, form):
    tunable.behave(["slow", "idle", "idle", "idle"])
    keywords = {"functional": {}, "out": {"out": 2 * floats(64)}, "resized out": {"out": opmux.empty(0)}}[form]
    with autotune() as tuner:
        assert np.array_equal(tunable.twice(floats(64), **keywords), 2 * floats(64))
    assert [bool(problem) for problem in problems(tuner)] == [False, True, True, True]


NONSENSE = "3.0039"


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy], ids=["numpy", "torch"])
@pytest.mark.parametrize("size", [1, 100, 300_001])
def test_a_new_tensor_is_filled_to_its_end_whatever_its_memory_held(tunable, autotune, convert, size):
    tunable.behave(["fast", "idle", "idle", "idle"])
    x = np.full(size, float(NONSENSE) / 2, np.float32)
    x[-1] = 1
    with autotune() as tuner:
        tunable.twice(convert(x))
    assert [f"element {size - 1} is {NONSENSE}" in each for each in problems(tuner)] == [False, True, True, True]


def test_a_result_from_another_allocator_is_not_left_for_the_next_config(tunable, autotune):
    tunable.behave(["fast", "idle", "idle", "idle"])
    with autotune() as tuner:
        tunable.twice_into_own_block(floats(10))
    assert [NONSENSE in problem for problem in problems(tuner)] == [False, True, True, True]


def tensor(values, dtype=torch.float32):
    return torch.tensor(values).to(dtype)


NAN, INF = float("nan"), float("inf")
COMPARISONS = [
    (tensor([1, 2, 3]), tensor([1.00001, 2, 3]), True),
    (tensor([1, 2, 3]), tensor([1, 2, 3.01]), False),
    (tensor([1e-9, 2e-9]), tensor([1e-9, 3e-9]), False),
    (tensor([0, 5, -5]), tensor([1e-6, 5, -5]), True),  # a sum that cancels
    (tensor([-1e30, 1, 2]), tensor([-1e30, 1, 3]), False),  # a mask excuses nothing
    (tensor([NAN, INF, 1]), tensor([NAN, INF, 1]), True),
    (tensor([1, 1]), tensor([1, NAN]), False),
    (tensor([1, NAN]), tensor([1, 1]), False),
    (tensor([INF]), tensor([-INF]), False),
    (tensor([1], torch.float64), tensor([1 + 2**-23], torch.float64), False),
    (tensor([1], torch.float16), tensor([1.001], torch.float16), True),
    (tensor([1], torch.float16), tensor([1.05], torch.float16), False),
    (tensor([1], torch.bfloat16), tensor([1.008], torch.bfloat16), True),
    (tensor([1], torch.bfloat16), tensor([1.1], torch.bfloat16), False),
    (tensor([1], torch.float8_e4m3fn), tensor([1.125], torch.float8_e4m3fn), True),
    (tensor([1], torch.float8_e5m2), tensor([2], torch.float8_e5m2), False),
    (float4(0x42), float4(0x43), True),
    (float4(0x42), float4(0x4A), False),
    (float4(0x42), float4(0x72), False),
    (float4(0x00), float4(0x88), True),
    (torch.tensor([1 + 1j]), torch.tensor([1 + 1.00001j]), True),
    (torch.tensor([1 + 1j]), torch.tensor([1 + 2j]), False),
    (torch.tensor([1 << 60]), torch.tensor([(1 << 60) + 1]), False),
    (torch.tensor([True, False]), torch.tensor([True, False]), True),
    (tensor([1, 2]), tensor([[1, 2]]), False),
    (tensor([1, 2]), tensor([1, 2], torch.float64), False),
]


@pytest.mark.parametrize(("first", "other", "agrees"), COMPARISONS)
def test_what_counts_as_the_same_result(tunable, autotune, first, other, agrees):
    before = first.view(torch.uint8).clone()
    with autotune() as tuner:
        tunable.answer([first, other])
    assert [not problem for problem in problems(tuner)] == [True, agrees, True, agrees]
    assert torch.equal(first.view(torch.uint8), before)  # a result that is an input is not scrambled


@pytest.mark.parametrize(("tolerance", "other", "agrees"), [(0.1, 1.1, True), (0, 1.000001, False)])
def test_the_tolerance_can_be_set(tunable, autotune, tolerance, other, agrees):
    with autotune(tolerance=tolerance) as tuner:
        tunable.answer([tensor([1]), tensor([other])])
    assert (not problems(tuner)[1]) == agrees


# A tuned call of a mutating operator equals one plain call.

VIEWS = {
    "contiguous": lambda buffer: buffer[1:3],
    "every other": lambda buffer: buffer[::2, 1::2],
    "transposed": lambda buffer: buffer.T,
    "reversed": lambda buffer: buffer[::-1, ::-2],
}
CALLS = {
    "in place": lambda ops, x: ops.accumulate_(x, np.ones_like(x)),
    "on a temporary": lambda ops, x: ops.accumulate(x, np.ones_like(x)),
    "derived out": lambda ops, x: ops.accumulate(np.ones_like(x), np.ones_like(x), out=x),
    "structured out": lambda ops, x: ops.twice(np.ones_like(x), out=x),
    "out that is the input": lambda ops, x: ops.twice(x, out=x),
    "list and optional": lambda ops, x: ops.step_([x[0], x[1, :2]], None),
    "nested": lambda ops, x: ops.nested_(x[0]),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("call", CALLS)
def test_a_tuned_call_equals_one_plain_call(tunable, autotune, view, call):
    tunable.behave(["slow", "wrong", "fast", "refuses"])
    plain, tuned = floats(4, 6), floats(4, 6)
    with autotune("off"):
        expected = CALLS[call](tunable, VIEWS[view](plain))
    with autotune() as tuner:
        returned = CALLS[call](tunable, VIEWS[view](tuned))
    assert np.array_equal(tuned, plain)
    assert np.array_equal(returned, expected)
    assert {result.best for result in tuner.results()} == {2}


def test_an_unstructured_kernel_never_finds_nonsense_in_an_integer_out(tunable, autotune):
    lock = np.zeros((), np.int64)
    with autotune() as tuner:
        tunable.lock(floats(2), out=lock)
    assert (lock, problems(tuner)) == (1, [""] * 4)


def test_each_site_is_tuned_and_a_write_outside_the_template_happens_once(tunable, autotune):
    weights, count = [floats(2), floats(3), floats(2)], np.zeros((), np.int64)
    with autotune() as tuner:
        for _ in range(2):
            tunable.step_(weights, count)
    assert ([weight.tolist() for weight in weights], count) == ([[3, 4], [3, 4, 5], [3, 4]], 2)
    assert sorted(result.scalars["N"] for result in tuner.results()) == [2, 3]


def test_nested_calls_are_all_tuned(tunable, autotune, runs_of):
    with autotune():
        assert tunable.nested_(floats(2)).tolist() == [4, 8]
        assert runs_of(tunable.nested_, floats(2)) == [2, 2, 2]


def test_a_strided_argument_on_another_device_is_restored(tunable, autotune, sim):
    weight = opmux._core.tuning.sample([3, 2], "float32", "sim:1", True, 0)
    before = np.asarray(weight.to("cpu"))
    with autotune() as tuner:
        tunable.step_([weight], None)
    assert (weight.strides, len(tuner.results())) == ((1, 2), 1)
    assert np.array_equal(weight.to("cpu"), before + 1)


def test_an_interrupt_is_not_a_failed_config_and_leaves_the_arguments_as_they_were(tunable, autotune, cache):
    class Interrupted(heuristics.get_registered_heuristic_class("tunable::work", "cpu", "step")):
        def should_run(self, inputs):
            if 3 in tunable.take_runs():  # in a trial of the second site, after the first has written
                raise KeyboardInterrupt
            return True

    weights, count = [floats(2), floats(3)], np.zeros((), np.int64)
    overridden = heuristics.override_template_heuristics("cpu", [("tunable::work", "step")], Interrupted)
    with overridden, autotune(), pytest.raises(KeyboardInterrupt):
        tunable.step_(weights, count)
    assert ([weight.tolist() for weight in weights], count) == ([[1, 2], [1, 2, 3]], 0)
    assert not cache.exists()


@pytest.mark.parametrize(("failure", "message"), [("starves", "out of memory"), ("escapes", "of unknown type")])
@pytest.mark.parametrize("variant", [0, 2])
def test_nor_is_a_lack_of_memory_or_an_unknown_exception(tunable, autotune, cache, failure, message, variant):
    tunable.behave([failure if each == variant else "fast" for each in range(4)])
    x = floats(2)
    with autotune(), pytest.raises(opmux.Error, match=message):
        tunable.accumulate_(x, floats(2))
    assert (x.tolist(), cache.exists()) == ([1, 2], False)


def test_an_argument_that_there_is_no_memory_to_copy_warns_once(in_new_process):
    setup = (
        "import resource; x, y = (opmux.empty(1 << 28, 'int8') for _ in 'xy'); "
        "size = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize() + (1 << 27); "
        "resource.setrlimit(resource.RLIMIT_AS, (size, size)); tunable.behave(['idle'] * 4); "
        "[tunable.accumulate_(x, y) for _ in 'ab']"
    )
    done = in_new_process(setup, OPMUX_TUNING="on")
    assert done.stderr.count("\n") == done.stderr.count("accumulate_ is not tuned, since the arguments") == 1


def test_a_refused_call_keeps_its_error(tunable, autotune):
    with autotune(), pytest.raises(opmux.Error, match="self overlaps itself"):
        tunable.accumulate_(np.lib.stride_tricks.as_strided(floats(1), (3,), (0,)), floats(3))


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"mode": "yes"}, ValueError, "mode is 'yes', but must be one of 'off', 'cached', 'on', 'retune'"),
        ({"seconds_per_config": "1"}, TypeError, "seconds_per_config must be a number, not str"),
        ({"seconds_per_config": INF}, opmux.Error, "seconds_per_config is inf, but must be a finite number"),
        ({"tolerance": NAN}, opmux.Error, "tolerance is nan"),
        ({"cache": "a\0b"}, ValueError, "null character"),
    ],
)
def test_wrong_settings(settings, error, message):
    with pytest.raises(error, match=message), tuning.autotune(**settings):
        pass
