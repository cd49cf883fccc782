"""`run_template`, and through it, results that serve nearby shapes."""

import time

import numpy as np
import pytest
import torch

import opmux
from opmux import heuristics, tuning
from opmux.heuristics import KernelInputs
from support.building import ROOT, run, run_python


@pytest.fixture
def rows(tmp_path):
    """Loads rows for the template `py`, before any that it has."""

    def load(*texts, nearest=""):
        listed = ", ".join(f"{{{text}}}" for text in texts)
        field = f"nearest: {nearest}, " if nearest else ""
        (tmp_path / "py.yaml").write_text(f"- {{template: py, params: [how], {field}heuristics: [{listed}]}}")
        heuristics.load(tmp_path / "py.yaml")

    with heuristics.snapshot_registry():
        yield load


def configs(*behaviours):
    return f"configs: [{', '.join(f'{{how: {how!r}}}' for how in behaviours)}]"


RUNS = []
FAILURES = {"raises": ValueError, "interrupt": KeyboardInterrupt, "memory": MemoryError, "exit": SystemExit}


def add_one(x, how):
    """`small` is the fast one for fewer than 24 rows, and `large` for the rest."""
    RUNS.append(how)
    if how.startswith("slow") or how == ("large" if len(x) < 24 else "small"):
        time.sleep(0.002)
    x += 2 if how == "wrong" else 1
    if how in FAILURES:
        raise FAILURES[how]("on purpose")
    return how


def call(x, **scalars):
    """Returns the config that served, and all that ran."""
    RUNS.clear()
    inputs = KernelInputs([x], {"M": len(x), **scalars})
    return tuning.run_template("py", "op", inputs, add_one, x, mutates=[x]), RUNS.copy()


def zeros(rows, columns=3):
    return np.zeros((rows, columns), np.float32)


def test_without_tuning_the_first_config_runs_once(rows, autotune):
    rows(configs("slow", "fast"))
    with autotune("cached"):
        assert call(zeros(2)) == ("slow", ["slow"])


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy], ids=["numpy", "torch"])
def test_a_tuned_call_equals_one_plain_call(rows, autotune, convert):
    rows(configs("slow", "wrong", "raises", "fast} 100%"))
    whole = zeros(4, 6)
    with autotune() as tuner:
        assert call(convert(whole)[::2, 1::2])[0] == "fast} 100%"
    assert (whole[::2, 1::2].min(), whole.sum()) == (1, 6)
    problems = [trial.problem for trial in tuner.results()[0].trials]
    assert problems == [
        "",
        "disagrees with the first result: element 0 is 2, not 1",
        "fails: ValueError: on purpose",
        "",
    ]
    with autotune("cached"):
        assert call(convert(whole)[::2, 1::2]) == ("fast} 100%", ["fast} 100%"])


def test_a_parameter_that_requires_grad_is_restored(rows, autotune):
    rows(configs("slow", "fast"))
    weight = torch.zeros(2, requires_grad=True)
    with autotune(), torch.no_grad():
        call(weight)
    assert weight.tolist() == [1, 1]


def test_returned_arrays_are_compared_and_an_idle_config_is_not_covered_by_freed_memory(rows, autotune):
    def twice(x, how):
        out = np.empty_like(x)
        if how != "idle":
            np.multiply(x, 3 if how == "wrong" else 2, out=out)
        return {"out": out, "note": object()}

    rows(configs("right", "wrong", "also", "idle"))
    x = np.random.default_rng().random(37)
    with autotune() as tuner:
        assert np.array_equal(tuning.run_template("py", "op", KernelInputs([x]), twice, x)["out"], 2 * x)
    assert [bool(trial.problem) for trial in tuner.results()[0].trials] == [False, True, False, True]


@pytest.mark.parametrize("order", [1, -1], ids=["in a trial", "in the first run"])
@pytest.mark.parametrize("how", ["interrupt", "memory", "exit"])
def test_an_interruption_is_no_failed_config(rows, autotune, cache, how, order):
    rows(configs(*("fast", how)[::order]))
    x = zeros(2)
    with autotune(), pytest.raises(FAILURES[how]):
        call(x)
    assert not x.any()
    assert not cache.exists()


def test_only_a_new_config_is_timed(rows, autotune):
    rows(configs("slow", "slow2", "wrong"))
    with autotune():
        call(zeros(2))
    heuristics.clear_registry()
    rows(configs("slow", "slow2", "wrong", "fast"))
    with autotune() as tuner:
        chosen, runs = call(zeros(2))
    assert (chosen, runs.count("slow"), runs.count("slow2"), runs.count("wrong")) == ("fast", 2, 1, 1)
    assert [trial.seconds is None for trial in tuner.results()[0].trials] == [False, False, True, False]


def test_a_verdict_against_another_reference_does_not_count(rows, autotune):
    for listed in (("slow", "wrong"), ("wrong", "slow2"), ("slow", "wrong", "slow3")):
        heuristics.clear_registry()
        rows(configs(*listed))
        with autotune() as tuner:
            call(zeros(2))
    assert [bool(trial.problem) for trial in tuner.results()[0].trials] == [False, True, False]


@pytest.mark.parametrize(
    "source",
    [
        "def kernel(how, factor={}): pass",
        "FACTOR = {}\ndef kernel(how): return FACTOR",
        "import functools\ndef work(): return {}\nkernel = functools.partial(lambda f, how: f() * 0, work)",
        "class K:\n def work(self): return {}\n def __call__(self, how): self.work()\nkernel = K()",
        "m = type(__import__('os'))('m'); exec('def work(): return {}', vars(m))\nkernel = lambda how: m.work()",
    ],
)
def test_what_makes_another_version_of_a_kernel(rows, autotune, source):
    rows(configs("a", "b"))
    from_cache = []
    for number in (1, 1, 2):
        exec(source.format(number), scope := {})
        with autotune() as tuner:
            tuning.run_template("py", "op", KernelInputs([]), scope["kernel"])
        from_cache.append(tuner.results()[0].from_cache)
    assert from_cache == [False, True, False]


KERNEL = """
    import time, opmux
    from opmux import heuristics, tuning
    class Two(heuristics.TemplateConfigHeuristics):
        def _get_template_configs_impl(self, inputs, op): return [dict(wait=0.002), dict(wait=0)]
    heuristics.register_template_heuristic("py", None)(Two)
    def helper(wait): return wait in {{"a", "b", "c"}} or time.sleep(wait * {factor})
    def kernel(wait): helper(wait)
    with tuning.autotune(seconds_per_config=0) as tuner:
        tuning.run_template("py", "op", heuristics.KernelInputs([]), lambda **config: kernel(**config))
    print(tuner.results()[0].from_cache)
"""


def test_a_result_serves_later_processes_until_the_kernel_is_edited(cache):
    assert [run_python(KERNEL.format(factor=n)).stdout for n in (1, 1, 2)] == ["False\n", "True\n", "False\n"]


def test_a_block_that_reaches_no_template_warns_once(cache):
    done = run_python("import opmux\nfor _ in 'ab':\n    with opmux.tuning.autotune(): pass")
    assert done.stderr.count("\n") == done.stderr.count("opmux.tuning.run_template") == 1


def test_an_argument_that_cannot_be_copied_warns_once(rows, autotune, caplog):
    rows(configs("slow", "fast"))
    huge = np.lib.stride_tricks.as_strided(np.zeros(1), (1 << 55,), (0,))
    with autotune() as tuner:
        for _ in range(2):
            assert tuning.run_template("py", "op", KernelInputs([]), lambda how: how, mutates=[huge]) == "slow"
    (message,) = caplog.messages
    assert message.startswith("py is not tuned, since the arguments that it writes to cannot be copied: out of memory")
    assert not tuner.results()


def test_mistakes(rows, autotune):
    inputs, x = KernelInputs([]), zeros(1)
    with pytest.raises(opmux.Error, match="no heuristic is registered"):
        tuning.run_template("py", "op", inputs, add_one, x)
    rows(configs("slow", "fast"))
    with pytest.raises(TypeError, match="mutates must be a list"):
        tuning.run_template("py", "op", inputs, add_one, x, mutates=x)
    x.flags.writeable = False
    with autotune(), pytest.raises(opmux.Error, match=r"mutates\[0\] is read-only"):
        tuning.run_template("py", "op", inputs, add_one, x, mutates=[x])


@pytest.mark.slow
def test_the_triton_example_in_the_interpreter(cache):
    triton = ROOT / "build/tools/triton"
    if not (triton / "installed").exists():
        pytest.skip("`.ci/run install` installs Triton")
    example = ROOT / "examples/triton_tuning/softmax.py"
    for source in ("timed", "from the cache"):
        lines = run("python", example, TRITON_INTERPRET=1, PYTHONPATH=triton).stdout.splitlines()
        assert [(line[:11], line.endswith(source)) for line in lines] == [("{'ROWS': 1,", True), ("{'ROWS': 3,", True)]
    assert "drop" not in cache.read_text()


# Nearby shapes


def test_results_serve_the_nearest_shapes(rows, autotune):
    rows(configs("slow", "small", "large"), nearest="[M]")
    with autotune():
        for m in (16, 32, 64):
            call(zeros(m))
    with autotune("cached") as tuner:
        assert [call(zeros(m))[1] for m in range(1, 65)] == [["small"]] * 22 + [["large"]] * 42
    measured = [(result.scalars, result.tensors[0]) for result in tuner.results()]
    assert measured == [({"M": m}, f"float32 [{m}, 3] [3, 1]") for m in (16, 32, 64)]


@pytest.mark.parametrize("mode", ["on", "retune"])
def test_one_shape_is_timed_for_each_power_of_two(rows, autotune, mode):
    rows(configs("slow", "fast"), nearest="[M]")
    with autotune(mode) as tuner:
        assert {call(zeros(m))[0] for m in range(1, 65)} == {"fast"}
    assert [result.scalars["M"] for result in tuner.results()] == [1, 2, 3, 5, 9, 17, 33]


def test_without_nearest_a_result_serves_its_own_shape_alone(rows, autotune):
    rows(configs("slow", "fast"))
    with autotune():
        call(zeros(16))
    with autotune("cached"):
        assert [call(zeros(m))[0] for m in (15, 16)] == ["slow", "fast"]


def test_another_dtype_layout_or_scalar_is_not_near(rows, autotune):
    rows(configs("slow", "fast"), nearest="[M]")
    with autotune():
        call(zeros(16), T="a")
    with autotune("cached"):
        assert call(zeros(15), T="a")[0] == call(zeros(1), T="a")[0] == "fast"
        assert (
            call(zeros(15), T="b")[0] == call(zeros(3, 15).T, T="a")[0] == call(np.zeros((15, 3)), T="a")[0] == "slow"
        )


def test_a_winner_serves_only_where_it_is_proposed(rows, autotune):
    rows(configs("slow"), f"when: M % 2 == 0, {configs('fast')}", configs("slow2"), nearest="[M]")
    with autotune():
        call(zeros(16))
    with autotune("cached"):
        assert [call(zeros(m))[0] for m in (14, 15)] == ["fast", "slow"]
    with autotune() as tuner:
        call(zeros(15))
    assert [(result.scalars["M"], result.from_cache) for result in tuner.results()] == [(15, False)]


def test_a_far_result_does_not_displace_a_default_that_it_never_timed(rows, autotune):
    rows(f"when: M <= 16, {configs('special')}", configs("slow", "fast"), nearest="[M]")
    with autotune():
        call(zeros(32))
    with autotune("cached"):
        assert [call(zeros(m))[0] for m in (7, 8, 9999)] == ["special", "fast", "fast"]


def test_a_config_that_was_wrong_at_one_shape_serves_no_other(rows, autotune):
    def tiled(x, how):
        time.sleep(0.002 * (how == "slow"))
        x[: len(x) - len(x) % 32 * (how == "tiled")] += 1

    def served(m):
        x = zeros(m)
        tuning.run_template("py", "op", KernelInputs([x], {"M": m}), tiled, x, mutates=[x])
        return x.all()

    rows(configs("slow", "tiled"), nearest="[M]")
    with autotune():
        assert served(32)
        assert served(48)
    with autotune("cached"):
        assert served(33)


def test_retuning_replaces_every_result_that_a_call_has_of_its_own(rows, autotune):
    rows(configs("slow", "fast"), nearest="[M]")
    with autotune():
        call(zeros(32))
    with autotune("retune") as tuner:
        for m in (20, 25, 32, 32):
            call(zeros(m))
    assert [(result.scalars["M"], result.from_cache) for result in tuner.results()] == [(20, False), (32, False)]
