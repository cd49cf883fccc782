"""A generator that is killed, or meets a full disk, leaves each file whole, and the next run mends the rest."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import faults
from support.building import run
from support.generator import COMMAND, contents, generator

OLD = "- {func: old(Tensor x) -> Tensor, dispatch: {CPU: old_cpu}}"
NEW = "- {func: fresh(Tensor x) -> Tensor, dispatch: {CPU: fresh_cpu}}"
GEN = ("gen", "ops.yaml", "--namespace=demo", "--out=out")


@pytest.fixture
def generate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def files_for(text):
        (tmp_path / "ops.yaml").write_text(text)
        assert generator(*GEN) == (0, "", "")
        return contents(tmp_path / "out")

    return files_for


def outputs(files):
    return {name: data for name, data in files.items() if not name.rpartition("/")[2].startswith(".")}


@pytest.mark.parametrize("afterwards", [NEW, OLD], ids=["edit kept", "edit undone"])
@pytest.mark.parametrize("point", ["open 1", "open 4", "mid-write", "os.rename 1", "os.rename 4", "os.rename 7"])
def test_a_killed_run(generate, tmp_path, point, afterwards):
    whole = {NEW: generate(NEW), OLD: generate(OLD)}
    (tmp_path / "ops.yaml").write_text(NEW)
    if point == "mid-write":
        run(*COMMAND, *GEN, status=-signal.SIGXFSZ, **faults.full_disk(tmp_path, 300, is_fatal=True))
    else:
        run(*COMMAND, *GEN, status=-signal.SIGKILL, **faults.killed_before(tmp_path, *point.split()))
    left = outputs(contents(tmp_path / "out"))
    assert left.keys() == outputs(whole[OLD]).keys()
    assert all(data in (whole[OLD][name], whole[NEW][name]) for name, data in left.items())
    assert generate(afterwards) == whole[afterwards]


@pytest.mark.parametrize("rename", [1, 2, 9])
def test_a_run_that_is_killed_with_other_options_leaves_nothing_stale(generate, tmp_path, rename):
    whole = generate(OLD)
    run(*COMMAND, *GEN, "--shards=2", status=-signal.SIGKILL, **faults.killed_before(tmp_path, "os.rename", rename))
    assert generate(OLD) == whole


def test_a_full_disk_changes_nothing_and_gets_one_sentence(generate, tmp_path):
    new, old = generate(NEW), generate(OLD)
    (tmp_path / "ops.yaml").write_text(NEW)
    room = len(new["RegisterSchema.cpp"]) - 1  # enough for the files before it
    done = run(*COMMAND, *GEN, status=1, **faults.full_disk(tmp_path, room))
    assert done.stderr == "opmux: error: cannot write out/RegisterSchema.cpp: File too large\n"
    assert contents(tmp_path / "out") == old
    assert generate(NEW) == new


def test_a_full_disk_behind_standard_output_gets_one_sentence(generate):
    generate(OLD)
    with open("/dev/full", "w") as full:
        command = (*COMMAND, "skeleton", "ops.yaml", "--namespace=demo")
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "opmux: error: cannot write the output: No space left on device\n")


def test_a_file_in_place_of_the_folder_gets_one_sentence(generate, tmp_path):
    (tmp_path / "ops.yaml").write_text(OLD)
    (tmp_path / "out").write_text("mine")
    assert generator(*GEN) == (1, "", "opmux: error: cannot write out: File exists\n")


def test_runs_into_one_folder_take_turns(generate, tmp_path):
    whole = [generate(NEW), generate(OLD)]
    (tmp_path / "other").mkdir()
    (tmp_path / "other/ops.yaml").write_text(NEW)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda ops: run(*COMMAND, "gen", ops, *GEN[2:]), ["other/ops.yaml", "ops.yaml"] * 2))
    assert contents(tmp_path / "out") in whole
