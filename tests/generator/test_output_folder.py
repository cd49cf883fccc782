"""What `gen` leaves in `--out`: it writes only what changed, mends what is damaged, and removes what is stale."""

import fcntl
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.building import run, write_files
from support.generator import COMMAND, contents, generator

INPUTS = {
    "ops.yaml": """
        - {func: add(Tensor x) -> Tensor, dispatch: {CPU: add_cpu}}
        - {func: useless(Tensor x) -> (), dispatch: {CPU: useless_cpu}}
    """,
    "select.yaml": "[add, useless]",
    "toy.yaml": "{backend: Toy, cpp_namespace: toy, supported: [add]}",
    "tiles.yaml": "- {template: t, params: [A], heuristics: [{configs: [{A: 1}]}]}",
}
GEN = (
    "gen",
    "ops.yaml",
    "--select=select.yaml",
    "--backend-file=toy.yaml",
    "--heuristics=tiles.yaml",
    "--namespace=demo",
)
OPTIONS = ("--gpu=cuda", "--shards=2", "--backends=CPU", "--namespace=other", "--extends=base", "--translation-units")


@pytest.fixture(autouse=True)
def first(tmp_path, monkeypatch):
    """The outcome of a first run."""
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, INPUTS)
    return generator(*GEN, "--out=out")


def assert_as_if_fresh(*command):
    assert generator(*command, "--out=out") == generator(*command, "--out=fresh")
    assert contents(Path("fresh")) == contents(Path("out"))


def test_a_second_run_repeats_the_warnings_and_writes_nothing(first):
    def inodes():
        return {name: os.stat(f"out/{name}").st_ino for name in contents(Path("out"))}

    before = inodes()
    assert "ops.yaml:2:10: warning:" in first.err
    assert generator(*GEN, "--out=out") == first
    assert inodes() == before


@pytest.mark.parametrize("option", OPTIONS)
def test_other_options_leave_nothing_stale(option):
    assert_as_if_fresh(*GEN, option)
    assert_as_if_fresh(*GEN)


@pytest.mark.parametrize("option", OPTIONS)
def test_the_outputs_are_listed_without_reading_an_input(option):
    generator(*GEN, option, "--out=fresh")
    for name in INPUTS:
        os.remove(name)
    listed = generator(*GEN, option, "--out=unused", "--list-outputs")
    assert (listed.status, listed.err) == (0, "")
    assert {*listed.out.splitlines(), ".opmux-receipt"} == contents(Path("fresh")).keys()
    assert not Path("unused").exists()


def test_the_outputs_can_be_listed_for_a_key_that_a_backend_file_adds():
    assert "RegisterToy.cpp" in generator(*GEN, "--backends=CPU,Toy", "--out=out", "--list-outputs").out.split()


@pytest.mark.parametrize(
    ("options", "count"),
    [("", 2), ("--shards=3", 7), ("--shards=3 --translation-units=6", 6), ("--extends=base --source-folder=code", 2)],
)
def test_the_translation_units_include_each_source_once(options, count):
    generator(*GEN, "--translation-units", *options.split(), "--out=out")
    units = {unit: re.findall('#include "(.*)"', unit.read_text()) for unit in Path("out/translation-units").iterdir()}
    included = [(unit.parent / name).resolve() for unit, names in units.items() for name in names]
    assert sorted(included) == sorted(path.resolve() for path in Path("out").rglob("Register*"))
    assert len(units) == count
    assert all(len(names) == 1 for names in units.values() if "Register_toy" in str(names))


@pytest.mark.parametrize("name", ["RegisterCPU.cpp", "demo/ops.h", "demo.pyi", ".opmux-receipt"])
@pytest.mark.parametrize("damage", ["deleted", "emptied", "cut short", "edited", "not text"])
def test_a_damaged_output_is_mended(name, damage):
    path = Path("out", name)
    data = path.read_bytes()
    damaged = {"emptied": b"", "cut short": data[:-20], "edited": data.replace(b"use", b"USE"), "not text": b"\xff\0"}
    path.unlink()
    if damage != "deleted":
        path.write_bytes(damaged[damage])
    assert_as_if_fresh(*GEN)


def test_a_pipe_is_read_once():
    command = (*COMMAND, "gen", "/dev/stdin", "--namespace=demo", "--out=piped")
    subprocess.run(command, input=b"- func: piped() -> int", check=True)
    assert "piped()" in Path("piped/demo/ops.h").read_text()


def test_a_stale_file_that_was_taken_over_stays():
    Path("out/RegisterMeta.cpp").write_text("// mine")
    generator(*GEN, "--shards=2", "--out=out")
    generator(*GEN, "--shards=2", "--out=fresh")
    assert contents(Path("out")).keys() - contents(Path("fresh")).keys() == {"RegisterMeta.cpp"}


def test_the_stale_files_of_release_0_1_are_removed_and_no_others():
    generated = Path("out/RegisterCPU.cpp").read_text()
    write_files(".", dict.fromkeys(("out/RegisterCUDA.cpp", "out/copy.cpp", "outside.cpp"), generated))
    # A hash, the outputs, an empty line and the warnings.
    Path("out/.opmux-receipt").write_text(f"{'0' * 64}\nRegisterCUDA.cpp\n../outside.cpp\n\ncopy.cpp\n")
    generator(*GEN, "--out=out")
    generator(*GEN, "--out=fresh")
    assert contents(Path("out")).keys() - contents(Path("fresh")).keys() == {"copy.cpp"}
    assert Path("outside.cpp").exists()


def test_a_run_with_nothing_to_report_needs_no_standard_error():
    Path("quiet.yaml").write_text("- func: f(Tensor x) -> Tensor")
    run("sh", "-c", '"$@" 2>&-', "sh", *COMMAND, "gen", "quiet.yaml", "--namespace=demo", "--out=quiet")
    assert Path("quiet/demo/ops.h").exists()


def test_a_run_says_that_it_waits_for_a_locked_folder():
    lock = os.open("out", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    with subprocess.Popen([*COMMAND, *GEN, "--shards=2", "--out=out"], stderr=subprocess.PIPE, text=True) as waiting:
        note = waiting.stderr.readline()
        os.close(lock)
        waiting.stderr.read()
    assert (note, waiting.returncode) == ("opmux: note: waiting for another process, which has locked out\n", 0)
