"""`opmux tune`."""

import contextlib
import json
import os
import pty
import re
import subprocess
import sys

import pytest
import yaml

from opmux._cli import tune_rows
from opmux._cli.common import format_config
from opmux.tuning import _autotuner
from support.building import ROOT, run
from support.generator import generator

LIBRARY = ROOT / "tests/fixtures/tunable"
QUICKLY = ("--seconds", "0")


@pytest.fixture
def tune(built, cache, tmp_path):
    def call(*arguments, status=0):
        return run("opmux", "tune", *arguments, *QUICKLY, cwd=tmp_path, status=status, PYTHONPATH=built / "lib")

    return call


def test_the_report(tune, cache):
    done = tune("tunable", "--shape", "M=2,N=3", "twice(float32[M,N].T)", "--shape", "M=0,N=1")
    pattern = rf"""twice\(float32\[2,3\].T\)
  tunable::work, cpu, \w+, op twice, N=6
    \{{VARIANT: 0, FLAG: true\}} +[\d.]+ ms  default
    \{{VARIANT: 1, FLAG: false\}} +[\d.]+ ms
    \{{VARIANT: 2, FLAG: true\}} +[\d.]+ [um]s  best, ([\d.]+)x the default's speed
    \{{VARIANT: 3, FLAG: true\}} +[\d.]+ ms

twice\(float32\[0,1\].T\)
  nothing was tuned: .*

1 result is in {cache}
gain over the default: \1x in the geometric mean, and \1x at most
"""
    assert re.fullmatch(pattern, done.stdout)
    assert done.stderr.splitlines() == [
        "[------------------------] 1/2 twice(float32[2,3].T)",
        "[############------------] 2/2 twice(float32[0,1].T)",
    ]
    assert "tensor float32 [3, 2] [1, 3]" in cache.read_text()


def test_a_terminal_gets_a_bar_that_is_erased(built, cache):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "opmux", "tune", "tunable", "twice(float32[4])", *QUICKLY]
    subprocess.run(command, cwd=built / "lib", stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while more := terminal.read(100):
            shown += more
    assert shown == b"[------------------------] 1/1 twice(float32[4])\r\x1b[K"


def test_a_file_of_shapes_and_json_and_the_cache(tune, tmp_path):
    (tmp_path / "shapes.csv").write_text("\ufeffT, N\r\n# small\nfloat32, 4\n\nbfloat16,5\nfloat32,4\n")
    arguments = ("tunable", "twice(T[N], op='x', out=float32[N])", "--shapes", "shapes.csv", "--json")
    for more, from_cache in [((), False), ((), True), (("--retune",), False)]:
        calls = json.loads(tune(*arguments, *more).stdout)
        assert [call["call"] for call in calls] == [
            "twice(float32[4], op='x', out=float32[4])",
            "twice(bfloat16[5], op='x', out=float32[5])",
        ]
        assert [(r["best"], r["from_cache"]) for call in calls for r in call["results"]] == [(2, from_cache)] * 2


def test_a_call_that_fails_does_not_stop_the_rest(tune):
    done = tune("tunable", "twice(1)", "step_([float32[2], float32[3]], int64[()])", status=1)
    assert "opmux: error: twice(1): " in done.stderr
    assert "2 results are in" in done.stdout


def test_a_result_that_cannot_be_stored_is_a_failure(tune, tmp_path):
    full_disk = "import resource\nfrom tunable import twice\nresource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\n"
    (tmp_path / "cramped.py").write_text(full_disk)
    done = tune("cramped", "twice(float32[2])", "twice(float32[3])", status=1)
    assert done.stdout == ""
    assert done.stderr.count("opmux: warning: cannot write") == 1
    assert done.stderr.count("nothing was tuned; see the warning above") == 2


def test_a_dropped_config_takes_one_line(tune, tmp_path):
    (tmp_path / "faulty.py").write_text("from tunable import behave, twice\nbehave(['fast', 'refuses'] * 2)\n")
    assert "-  fails: tunable::twice: variant 1 refuses 100% " in tune("faulty", "twice(float32[2])").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tunable", "a MODULE and a CALL are needed"),
        ("nowhere f()", "cannot import `nowhere`"),
        ("tunable thrice()", "tunable has no function `thrice`"),
        ("tunable twice", "it is not a call"),
        ("tunable twice(float32[4)", "cannot read `twice(float32[4)`"),
        ("tunable twice(float32[N])", "`N` is no dtype, and no --shape or --shapes gives it a value"),
        ("tunable twice(float32[N]) --shape N=-1", "`-1` is not a size"),
        ("tunable twice(T[4]) --shape T=real", "`real` is not a dtype"),
        ("tunable twice(float32[N]) --shape 4", "--shape 4: `4=` is not a name and a value"),
        ("tunable twice(print(1))", "`print(1)` is not a tensor, a name, a constant or a list"),
        ("tunable twice(float32[4].T)", "two dimensions or more"),
        ("tunable twice(float32[4]) --device nowhere", "nowhere"),
        ("tunable twice(float32[N]) --shapes missing.csv", "missing.csv"),
        ("tunable twice(float32[N]) --shapes mine.txt", "mine.txt:2: there are 1 values for 2 names"),
        ("tunable twice(float32[4]) --cache mine.txt", "mine.txt is not a tuning cache"),
        ("tunable twice(float32[4]) --rows mine.txt", "mine.txt is not as `opmux tune` wrote it"),
        ("tunable twice(float32[4]) --rows no/rows.yaml", "there is no such folder"),
        ("tunable twice(float32[4]) --tolerance -1", "tolerance is -1"),
        ("--merge mine.txt --json", "--merge takes only caches"),
        ("--merge mine.txt", "mine.txt is not a tuning cache"),
    ],
)
def test_bad_input(tune, tmp_path, cache, arguments, message):
    (tmp_path / "mine.txt").write_text("M,N\n1\n")
    done = tune(*arguments.split(), status=1)
    assert done.stderr.splitlines()[-1].startswith("opmux: error: ")
    assert message in done.stderr
    assert (tmp_path / "mine.txt").read_text() == "M,N\n1\n"
    assert not cache.exists()


def test_merging(tune, cache):
    for size in (1, 2):
        tune("tunable", f"twice(float32[{size}])", "--cache", f"machine{size}")
    assert tune("--merge", "machine1", "machine2").stdout == f"{cache} has 2 results\n"
    assert "(from the cache)" in tune("tunable", "twice(float32[2])").stdout


# Rows. test_rebuilding.py compiles them.


def result(seconds, arch="avx2", device="cpu", op="twice", **scalars):
    trials = [_autotuner.Trial({"VARIANT": 2 + n, "FLAG": True}, time, "") for n, time in enumerate(seconds)]
    best = seconds.index(min(filter(None, seconds)))
    return _autotuner.Result("tunable::work", device, op, arch, ["float32 [1] [0]"], scalars, trials, best, False)


@pytest.fixture
def rows(tmp_path):
    path = tmp_path / "tuned.yaml"

    def write(*results):
        notes = tune_rows.write_rows(str(path), results)
        return yaml.safe_load(path.read_text())[0]["heuristics"] if path.exists() else notes

    return write


def check(tuned, status=0):
    files = ("--heuristics", LIBRARY / "heuristics.yaml", "--heuristics", tuned)
    outcome = generator("check", LIBRARY / "ops.yaml", *files)
    assert outcome.status == status, outcome.err
    return outcome.err


def test_rows_add_up_and_the_better_cpu_comes_first(rows, tmp_path):
    rows(result([1, 2], N=10), result([1, 2], N=9))
    written = rows(result([2, 1], N=9), result([1, 2], "avx512", N=99))
    summary = [(row["arch"], row["when"], row["configs"][0]["VARIANT"]) for row in written]
    assert summary == [("avx512", "N == 99", 2), ("avx2", "N == 9", 3), ("avx2", "N == 10", 2)]
    assert check(tmp_path / "tuned.yaml") == ""


def test_awkward_names_and_numbers_make_valid_rows(rows, tmp_path):
    scalars = {"A": -1, "B": 1e-7, "C": True, "D": float("nan"), "E": 1j, "not": 1, "a b": 1}
    (row,) = rows(result([1, 2], op="no", **scalars))
    assert (row["op"], row["when"]) == ("no", "A == -1 and B == 1e-07 and C == True")
    assert check(tmp_path / "tuned.yaml") == ""


def test_a_config_keeps_text_that_looks_like_something_else(rows):
    config = {"A": "on", "B": "16", "C": "x, y", "D": 16}
    for _ in range(2):
        (row,) = rows(result([1])._replace(trials=[_autotuner.Trial(config, 1, "")]))
    assert row["configs"] == [config]


def test_a_gpus_row_names_its_vendor(rows):
    written = rows(result([1], "sm_90", "cuda"), result([1], "gfx942", "cuda"))
    assert [(row["gpu"], row["arch"]) for row in written] == [("rocm", "gfx942"), ("cuda", "sm_90")]


def test_calls_that_a_row_cannot_tell_apart_get_the_config_that_suits_them_all(rows):
    assert "no config works for all" in rows(result([1, None]), result([None, 1]))[0]
    assert rows(result([1, 1.1]), result([3, 1]))[0]["configs"][0]["VARIANT"] == 3
    assert rows(result([9, 1]), result([9, None]))[0]["configs"][0]["VARIANT"] == 2


def test_no_row_takes_the_place_of_a_class(tune, tmp_path):
    done = tune("tunable", "twice(float32[4], 'by_class')", "--rows", "tuned.yaml")
    assert "the class Backwards chooses its configs" in done.stderr
    assert not (tmp_path / "tuned.yaml").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("VARIANT: 2", "VARIANT: 9", "no other row of `tunable::work` has its config"),
        ("tunable::work", "tunable::renamed", "`tunable::renamed` has no kernel for the device `cpu`"),
    ],
)
def test_a_tuned_row_that_names_no_compiled_kernel_is_rejected(rows, tmp_path, old, new, message):
    rows(result([1, 2], N=4))
    path = tmp_path / "tuned.yaml"
    path.write_text(path.read_text().replace(old, new))
    assert f"tuned.yaml:6:7: error: the tuned row names no compiled kernel: {message}" in check(path, status=1)


def test_the_bundled_library_is_tuned_and_takes_its_rows(tune, tmp_path):
    calls = ("mm(T[M,K], T[N,K].T)", "addmm_(T[M,N], T[M,K], T[K,N], beta=0.5)")
    shapes = ("--shape", "T=float32,M=40,K=300,N=50", "--shape", "T=float64,M=1,K=64,N=70")
    reports = json.loads(tune("opmux.stdops", *calls, *shapes, "--rows", "tuned.yaml", "--json").stdout)
    trials = [trial for report in reports for result in report["results"] for trial in result["trials"]]
    assert len(trials) >= 8
    assert [trial for trial in trials if trial["problem"]] == []
    library = ROOT / "csrc" / "stdops"
    files = ("--heuristics", library / "heuristics.yaml", "--heuristics", tmp_path / "tuned.yaml")
    assert generator("check", library / "ops.yaml", *files) == (0, "", "")


def test_a_template_with_nearest_gets_a_row_with_at_for_each_power_of_two(tune, tmp_path):
    shapes = [f"--shape=M={m}" for m in (40, 50, 100)]
    for _ in range(2):
        done = tune("opmux.stdops", "mm(float32[M,30], float32[30,50])", *shapes, "--rows", "tuned.yaml")
        assert "2 results are in" in done.stdout
    (entry,) = yaml.safe_load((tmp_path / "tuned.yaml").read_text())
    assert [(row["at"]["M"], row["at"]["N"], "when" in row) for row in entry["heuristics"]] == [
        (40, 50, False),
        (100, 50, False),
    ]


@pytest.mark.parametrize("text", ["T;N;\n\nfloat32;4.0;\n;;\n", "My shapes\nT\tN\nfloat32\t4\n"])
def test_shapes_as_a_spreadsheet_saves_them(tune, tmp_path, text):
    (tmp_path / "shapes.csv").write_text(text)
    calls = json.loads(tune("tunable", "twice(T[N])", "--shapes", "shapes.csv", "--json").stdout)
    assert [call["call"] for call in calls] == ["twice(float32[4])"]


def test_a_spreadsheets_error_among_the_shapes_is_no_comment(tune, tmp_path):
    (tmp_path / "shapes.csv").write_text("T,N\nfloat32,4\n#N/A,5\n")
    done = tune("tunable", "twice(T[N])", "--shapes", "shapes.csv", status=1)
    assert "shapes.csv:3: `#N/A` is a spreadsheet's error" in done.stderr


def test_the_plot_has_a_panel_for_each_other_size_and_a_line_for_each_config(tune, tmp_path):
    (tmp_path / "matplotlibrc").write_text("svg.fonttype: none")
    shapes = [f"--shape=M={m},N={n}" for m in (40, 100, 200) for n in (40, 100)]
    done = tune("opmux.stdops", "mm(float32[M,8], float32[8,N])", *shapes, "--plot", "times.svg", "--json")
    texts = re.findall(r">([^<>]+)</text>", (tmp_path / "times.svg").read_text())
    assert [text.split(",")[0] for text in texts if text.startswith("N=")] == ["N=40", "N=100"]
    assert texts.count("M") == 2
    trials = [trial for call in json.loads(done.stdout) for trial in call["results"][0]["trials"]]
    assert {format_config(trial["config"]) for trial in trials} <= set(texts)


def test_the_plot_says_what_it_needs_before_anything_is_tuned(tune, tmp_path, cache):
    assert "must end in a format" in tune("tunable", "twice(float32[4])", "--plot", "times", status=1).stderr
    (tmp_path / "matplotlib.py").write_text("raise ImportError")
    assert "opmux[plot]" in tune("tunable", "twice(float32[4])", "--plot", "times.png", status=1).stderr
    assert not cache.exists()
