"""`gen` does nothing when nothing has changed, and everything when anything has."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opmux_gen import subcommands
from support.building import ROOT, run, write_files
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


@pytest.fixture(autouse=True)
def first(tmp_path, monkeypatch):
    """The outcome of a first run."""
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, INPUTS)
    return generator(*GEN, "--out=out")


def assert_as_if_fresh(*command):
    assert generator(*command, "--out=out") == generator(*command, "--out=fresh")
    assert contents(Path("fresh")).items() <= contents(Path("out")).items()


def test_an_unchanged_run_repeats_the_warnings_and_loads_nothing(first):
    assert "ops.yaml:2:10: warning:" in first.err
    done = run(COMMAND[0], "-X", "importtime", *COMMAND[1:], *GEN, "--out=out")
    imports, _, warnings = done.stderr.partition("ops.yaml")
    assert f"ops.yaml{warnings}" == first.err
    loaded = {line.split()[-1] for line in imports.splitlines()}
    assert {name for name in loaded if "opmux" in name or "yaml" in name} == {
        *("opmux_gen", "opmux_gen.cli", "opmux_gen.receipt")
    }


def test_a_copy_elsewhere_is_current_and_warns_of_its_own_files(first, tmp_path, monkeypatch):
    elsewhere = [argument.replace("ops.yaml", str(tmp_path / "ops.yaml")) for argument in GEN]
    expected = generator(*elsewhere, "--out=fresh")
    assert contents(tmp_path / "fresh") == contents(tmp_path / "out")
    monkeypatch.delattr(subcommands, "gen")
    assert generator(*elsewhere, "--out=out") == expected != first


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("ops.yaml", "add_cpu", "sum_cpu"),
        ("select.yaml", "add,", "    "),
        ("toy.yaml", "toy", "top"),
        ("tiles.yaml", "1", "2"),
    ],
)
def test_an_edit_is_seen_though_size_and_time_stay(name, old, new):
    before = os.stat(name)
    Path(name).write_text(Path(name).read_text().replace(old, new))
    os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_as_if_fresh(*GEN)


@pytest.mark.parametrize(
    "option", ["--gpu=cuda", "--shards=2", "--backends=CPU", "--namespace=other", "--extends=base"]
)
def test_an_option_is_seen(option):
    assert_as_if_fresh(*GEN, option)


def test_a_new_name_is_seen():
    os.rename("ops.yaml", "renamed.yaml")
    assert_as_if_fresh("gen", "renamed.yaml", *GEN[2:])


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


def test_a_mistake_is_reported_every_time():
    Path("ops.yaml").write_text("- func: add(Tensor x) -> Tensr")
    assert [generator(*GEN, "--out=out").status for _ in range(2)] == [1, 1]


def test_an_edit_to_the_generator_is_seen(tmp_path):
    shutil.copytree(ROOT / "tools", "tools", ignore=shutil.ignore_patterns("__pycache__"))
    text = Path("tools/opmux_gen/emit/text.py")
    text.write_text(text.read_text().replace("Do not edit.", "Hands off."))
    run(sys.executable, "tools/run_generator.py", *GEN, "--out=out")
    assert "Hands off." in Path("out/demo/ops.h").read_text()


def test_an_edit_during_a_run_leaves_no_receipt(monkeypatch):
    original, gen = Path("ops.yaml").read_text(), subcommands.gen

    def edit_first(*arguments, **options):
        Path("ops.yaml").write_text(original.replace("add_cpu", "sum_cpu"))
        gen(*arguments, **options)

    Path("out/demo.pyi").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(subcommands, "gen", edit_first)
        generator(*GEN, "--out=out")
    Path("ops.yaml").write_text(original)
    assert_as_if_fresh(*GEN)


def test_a_pipe_is_read_once():
    command = (*COMMAND, "gen", "/dev/stdin", "--namespace=demo", "--out=piped")
    subprocess.run(command, input=b"- func: piped() -> int", check=True)
    assert "piped()" in Path("piped/demo/ops.h").read_text()


def test_outputs_that_other_options_made_are_removed_but_not_a_file_that_was_taken_over():
    Path("out/RegisterMeta.cpp").write_text("// mine")
    generator(*GEN, "--shards=2", "--out=out")
    generator(*GEN, "--shards=2", "--out=fresh")
    assert contents(Path("out")).keys() - contents(Path("fresh")).keys() == {"RegisterMeta.cpp"}


def test_a_run_with_nothing_to_report_needs_no_standard_error():
    Path("quiet.yaml").write_text("- func: f(Tensor x) -> Tensor")
    for _ in ("generates", "skips"):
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
