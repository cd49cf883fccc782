"""The cache file: its key, its format, its writers, and what a bad one does."""

import os
import re
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import opmux
from opmux import tuning
from support.building import run_python

HEADER = "opmux tuning cache 1\n"
X = np.ones((2, 3), np.float32)


def record(name, time="2026-01-01T00:00:00Z", nanoseconds=5):
    return f"\ntemplate {name}\nfrom_a_later_release yes\ntuned {time}\nbest {{A: 1}} {nanoseconds} ns\nend\n"


@pytest.fixture
def tuned(tunable, autotune, cache):
    """The cache's text after one call."""
    with autotune():
        tunable.twice(X)
    return cache.read_text()


@pytest.fixture
def chosen(tunable, autotune, runs_of):
    def call(x=X, *arguments):
        with autotune("cached"):
            (variant,) = runs_of(tunable.twice, x, *arguments)
        return variant

    return call


def test_the_format(tunable, autotune, cache, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    tunable.behave(["slow", "wrong", "fast", "throws"])
    with autotune():
        tunable.twice(X)
    expected = rf"""
        opmux tuning cache 1

        template tunable::work
        op twice
        kernel work_cpu
        version [0-9a-f]{{16,}}
        device cpu
        arch (baseline|avx2|avx512|neon)
        model .+
        cores {len(os.sched_getaffinity(0))}
        threads 3
        tensor float32 \[2, 3\] \[3, 1\]
        scalar N 6
        tuned 2\d\d\d-\d\d-\d\dT\d\d:\d\d:\d\dZ
        time \{{VARIANT: 0, FLAG: true\}} \d+ ns
        drop \{{VARIANT: 1, FLAG: false\}} disagrees with the first result: element 0 is 3, not 2
        best \{{VARIANT: 2, FLAG: true\}} \d+ ns
        drop \{{VARIANT: 3, FLAG: true\}} fails: thrown
        end
    """
    assert re.fullmatch(textwrap.dedent(expected).lstrip(), cache.read_text())


def test_where_the_cache_is(monkeypatch):
    monkeypatch.setenv("OPMUX_TUNING_CACHE", "/given")
    monkeypatch.setenv("XDG_CACHE_HOME", "/xdg")
    monkeypatch.setenv("HOME", "/home")
    for name, path in [
        ("OPMUX_TUNING_CACHE", "/given"),
        ("XDG_CACHE_HOME", "/xdg/opmux/tuning-1.txt"),
        ("HOME", "/home/.cache/opmux/tuning-1.txt"),
    ]:
        assert tuning.cache_path() == path
        monkeypatch.delenv(name)
    assert tuning.cache_path() == ""


def test_the_users_folder_is_made_at_the_first_result(in_new_process, tmp_path):
    home = {"OPMUX_TUNING_CACHE": "", "XDG_CACHE_HOME": "", "HOME": tmp_path}
    in_new_process(OPMUX_TUNING="on", **home)
    assert (tmp_path / ".cache/opmux/tuning-1.txt").exists()
    assert in_new_process(**home).stdout == "[2]\n"
    homeless = in_new_process(OPMUX_TUNING="on", **home | {"HOME": ""})
    assert homeless.stdout == "[0]\n"
    assert "set HOME or OPMUX_TUNING_CACHE" in homeless.stderr


# The key. test_rebuilding.py has the kernel's version.


def test_another_shape_layout_dtype_or_op_is_a_miss(tuned, chosen):
    assert chosen() == 2
    assert chosen(X.reshape(3, 2)) == chosen(np.asfortranarray(X)) == chosen(X.astype(np.float64)) == 0
    assert chosen(X, "another \n op") == 0


def test_the_stride_of_a_dimension_of_one_is_no_layout(tunable, autotune, chosen):
    with autotune():
        tunable.twice(X[:1])
    assert chosen(np.ones((2, 9), np.float32)[:1, :3]) == 2


@pytest.mark.parametrize("field", ["version", "arch", "model", "cores", "device", "kernel", "template"])
def test_a_foreign_result_is_a_miss_and_is_kept(tuned, chosen, cache, field, tunable, autotune, caplog):
    foreign = re.sub(rf"^({field} .*)", r"\g<1>0", tuned, flags=re.MULTILINE)
    cache.write_text(foreign)
    assert chosen() == 0
    with autotune():
        tunable.twice(X)
    assert chosen() == 2
    assert foreign.removeprefix(HEADER) in cache.read_text()
    assert not caplog.records


def test_the_machine_is_asked_for_its_part_of_the_key(in_new_process):
    in_new_process(OPMUX_TUNING="on", OMP_NUM_THREADS=2)
    assert in_new_process(OMP_NUM_THREADS=2).stdout == "[2]\n"
    assert in_new_process(OMP_NUM_THREADS=1).stdout == "[0]\n"
    pinned = in_new_process("import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", OMP_NUM_THREADS=2)
    assert pinned.stdout == ("[0]\n" if len(os.sched_getaffinity(0)) > 1 else "[2]\n")
    lowered = in_new_process(OMP_NUM_THREADS=2, OPMUX_CPU_ARCH="baseline")
    assert lowered.stdout == ("[2]\n" if opmux.heuristics.KernelInputs([X]).arch() == "baseline" else "[0]\n")


def test_a_result_that_names_no_compiled_config_is_a_miss(tuned, chosen, cache):
    cache.write_text(tuned.replace("VARIANT: 2", "VARIANT: 7"))
    assert chosen() == 0


# Bad caches.

DAMAGE = {
    "newer": (lambda text: text.replace("cache 1", "cache 2"), "is from a newer opmux: it has format 2"),
    "foreign": (lambda text: '{"a": 1}', "is not a tuning cache"),
    "no format": (lambda text: text.replace("cache 1", "cache one"), "line 1: expected the number of the format"),
    "cut off": (lambda text: text[:-4], "expected more, but the file ends"),
    "zeros": (lambda text: text.replace("op twice", "\0" * 8), "line 4: expected only printable ASCII"),
    "no winner": (lambda text: text.replace("best", "time"), "expected exactly one `best`"),
    "two winners": (lambda text: text.replace("time {", "best {"), "expected exactly one `best`"),
    "huge time": (lambda text: text.replace(" ns", "9" * 30 + " ns"), "expected a time such as 1500 ns"),
    "bad date": (lambda text: text.replace("tuned 2", "tuned x"), "expected a time such as 2026"),
    "spliced": (lambda text: text.partition("tuned")[0] + record("t")[1:], "expected `tuned`"),
    "trailing text": (lambda text: text + "more\n", "expected `template`"),
    "too large": (lambda text: text + "\n" * (16 << 20), "has more than 16777216 bytes"),
}


def assert_one_warning_and_the_default(tunable, autotune, runs_of, caplog, message, **settings):
    for mode in ("on", "cached", "retune", "on"):
        with autotune(mode, **settings) as tuner:
            assert runs_of(tunable.accumulate_, X.copy(), X) == [0]
            assert runs_of(tunable.twice, np.ones(9, np.float32)) == [0]
        assert not tuner.results()
    ((logger, level, text),) = [(entry.name, entry.levelname, entry.message) for entry in caplog.records]
    assert (logger, level) == ("opmux.tuning", "WARNING")
    assert message in text


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_or_newer_cache(tuned, chosen, tunable, autotune, runs_of, cache, caplog, kind):
    damage, message = DAMAGE[kind]
    cache.write_text(damage(tuned))
    assert chosen() == 0
    assert_one_warning_and_the_default(tunable, autotune, runs_of, caplog, message)
    assert str(cache) in caplog.text
    assert cache.read_text() == damage(tuned)


def test_a_read_only_cache_still_serves(tuned, chosen, tunable, autotune, runs_of, cache, caplog):
    cache.chmod(0o444)
    assert (chosen(), caplog.records) == (2, [])
    assert_one_warning_and_the_default(tunable, autotune, runs_of, caplog, f"cannot write the tuning cache {cache}")
    assert (chosen(), cache.read_text()) == (2, tuned)


@pytest.mark.parametrize("kind", ["folder", "pipe", "under a file", "read-only folder"])
def test_a_path_that_cannot_be_a_cache(tunable, autotune, runs_of, tmp_path, caplog, kind):
    path = tmp_path / "it"
    {"folder": os.mkdir, "pipe": os.mkfifo, "under a file": type(path).touch}.get(kind, lambda p: p.mkdir(0o555))(path)
    inside = kind not in ("folder", "pipe")
    message = "cannot write the tuning cache" if inside else "is not a file"
    assert_one_warning_and_the_default(
        tunable, autotune, runs_of, caplog, message, cache=path / "c" if inside else path
    )
    assert list(tmp_path.rglob("*")) == [path]


def test_a_path_that_cannot_be_examined_is_not_replaced(tunable, autotune, runs_of, cache, caplog):
    cache.symlink_to(cache.name)
    assert_one_warning_and_the_default(tunable, autotune, runs_of, caplog, "Too many levels of symbolic links")
    assert cache.is_symlink()


def test_a_full_disk(tuned, in_new_process, cache):
    done = in_new_process("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))", OPMUX_TUNING="on")
    assert done.stdout.endswith(", 0]\n")
    assert done.stderr.count("\n") == done.stderr.count("File too large") == 1
    assert cache.read_text() == tuned
    assert not cache.with_name("cache.txt.tmp").exists()


def test_a_huge_record_whose_key_is_repeated_is_not_read_again_and_again(cache):
    """That would be terabytes."""
    huge = record("t").replace("end\n", f"drop {{A: 2}} {'x' * (8 << 20)}\nend\n")
    cache.write_text(HEADER + huge + huge.replace("x", "") * 80_000)
    assert run_python("import opmux; print(opmux.tuning.merge_caches([]))", timeout=120).stdout == "1\n"


def test_an_editor_may_add_a_byte_order_mark_and_carriage_returns(tuned, chosen, cache, tmp_path):
    cache.write_text(tuned, encoding="utf-8-sig", newline="\r\n")
    assert chosen() == 2
    tuning.merge_caches([cache], tmp_path / "clean")
    assert (tmp_path / "clean").read_bytes() == tuned.encode()


# Writing.


def test_a_link_and_the_permissions_stay(tunable, autotune, cache, tmp_path):
    real = tmp_path / "real"
    real.touch(0o600)
    cache.symlink_to("real")
    with autotune():
        tunable.twice(X)
    assert (cache.is_symlink(), real.stat().st_mode & 0o777, tuning.merge_caches([])) == (True, 0o600, 1)


def test_a_result_is_added_without_rewriting_the_file(tuned, tunable, autotune, cache):
    before = cache.stat().st_ino
    with autotune(), cache.open() as reader:
        tunable.twice(X[:1])
        assert reader.read().removeprefix(tuned).count("\nend\n") == 1
    assert cache.stat().st_ino == before


def test_what_a_killed_writer_left_is_passed_over_and_then_removed(tuned, chosen, tunable, autotune, cache, caplog):
    unfinished = record("lost")
    for length in range(len(unfinished) - 1):
        cache.write_text(tuned + unfinished[:length])
        assert chosen() == 2
    with autotune():
        tunable.twice(X[:1])
    assert ("lost" in cache.read_text(), tuning.merge_caches([]), caplog.records) == (False, 2, [])


def test_a_last_record_that_lacks_only_its_line_feed_is_kept(tuned, tunable, autotune, cache):
    cache.write_text(tuned + record("kept")[:-1])
    with autotune():
        tunable.twice(X[:1])
    assert (record("kept") in cache.read_text(), tuning.merge_caches([])) == (True, 3)


def test_a_session_notices_that_the_file_was_rewritten(tuned, tunable, autotune, runs_of, cache):
    cache.write_text(HEADER + record("a"))
    with autotune():
        tunable.twice(X[:1])
        cache.write_text(tuned + record("b" * 5000))
        assert len(runs_of(tunable.twice, X)) <= 2
        tunable.twice(X[:, :1])
    assert tuning.merge_caches([]) == 3


def test_a_full_cache_forgets_its_oldest_results_but_a_merge_loses_none(tunable, autotune, cache, tmp_path):
    old, new = record("x" * 1000, "2020-01-01T00:00:00Z"), record("y", "2021-01-01T00:00:00Z")
    full = HEADER + old + new + record("z" * ((16 << 20) - 1400))
    cache.write_text(full)
    (tmp_path / "more").write_text(HEADER + record("w" * 1000))
    with pytest.raises(opmux.Error, match="may have only 16777216"):
        tuning.merge_caches([tmp_path / "more"])
    with autotune():
        tunable.twice(X)
    text = cache.read_text()
    assert [part in text for part in (old, new, "zzz", "tunable::work", "www")] == [False, True, True, True, False]


def test_merging_keeps_all_keys_and_the_newer_result_in_any_order(tmp_path):
    newer = record("shared", "2026-01-02T00:00:00Z", 9)
    (tmp_path / "a").write_text(HEADER + record("shared") + record("a"))
    (tmp_path / "b").write_text(HEADER + record("b") + newer)
    for target, order in (("ab", "ab"), ("ba", "baab")):
        assert tuning.merge_caches([tmp_path / name for name in order], tmp_path / target) == 3
        assert (tmp_path / target).read_text() == HEADER + record("a") + record("b") + newer


@pytest.mark.parametrize(("text", "message"), [(None, "there is no tuning cache"), (HEADER + "x\n", "line 2")])
def test_a_merge_with_one_bad_source_changes_nothing(tuned, cache, tmp_path, text, message):
    (tmp_path / "good").write_text(HEADER + record("a"))
    if text:
        (tmp_path / "bad").write_text(text)
    with pytest.raises(opmux.Error, match=message):
        tuning.merge_caches([tmp_path / "good", tmp_path / "bad"])
    assert cache.read_text() == tuned


WORKER = """
    import os, resource, signal, sys, opmux, tunable
    number = int(sys.argv[1])
    tunable.behave(["fast"] * 4)
    print(flush=True)
    sys.stdin.read()
    with opmux.tuning.autotune(seconds_per_config=0):
        for step in range(40):
            if number < 3 and step == 10 * (number + 1):
                # The system kills it within a record, unless the file has grown meanwhile, and with the lock held.
                signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                resource.setrlimit(resource.RLIMIT_FSIZE, [os.path.getsize(opmux.tuning.cache_path()) + 99] * 2)
            for count in (1000 * (number + 1) + step, step + 1):
                tunable.twice(opmux.empty(count, "int8"))
                print(count, flush=True)
            if number == 3 and step == 20:
                signal.setitimer(signal.ITIMER_REAL, 0.002)  # and this one at whatever point it has then reached
"""


def test_eight_processes_tune_at_once_and_some_are_killed_mid_write(built, cache):
    options = {"env": os.environ | {"PYTHONPATH": str(built / "lib")}, "text": True}
    options |= dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    workers = [subprocess.Popen([sys.executable, "-c", textwrap.dedent(WORKER), str(n)], **options) for n in range(8)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
    finished = set()
    for worker in workers:
        with worker:
            finished |= set(worker.stdout.read().split())
            assert worker.stderr.read() == ""
    assert [worker.returncode for worker in workers] == [-signal.SIGXFSZ] * 3 + [-signal.SIGALRM] + [0] * 4
    tuning.merge_caches([cache])  # in case a killed worker was the last
    stored = re.findall(r"^scalar N (\d+)$", cache.read_text(), re.MULTILINE)
    assert tuning.merge_caches([cache]) == len(stored) == len(set(stored))
    assert len(finished) >= 40 + 4 * 40 + 10 + 20 + 30 + 21
    assert finished <= set(stored)
    assert sorted(path.name for path in cache.parent.iterdir()) == ["cache.txt", "cache.txt.lock"]
