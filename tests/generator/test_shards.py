"""`gen --shards`: the names of the files, which operator goes where, and that the program is the same."""

import os
import re
from pathlib import Path

import pytest

import opmux
from support.building import ROOT, run
from support.generator import COMMAND, generator

GOLDEN = ROOT / "tests/generator/golden"
GOLDEN_INPUTS = (GOLDEN / "ops.yaml", "--select", GOLDEN / "select.yaml", "--backend-file", GOLDEN / "toy.yaml")
NAMES = ("add", "mul", "exp", "log", "sin", "cos", "tanh", "relu", "gelu", "silu", "sqrt", "neg")
FORMS = """
- {{func: "{0}.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)", structured: true, dispatch: {{CPU: {0}_cpu}}}}
- {{func: "{0}(Tensor self) -> Tensor", structured_delegate: {0}.out}}
- {{func: "{0}_(Tensor(a!) self) -> Tensor(a!)", structured_delegate: {0}.out}}
"""


def sources(folder, names, shards):
    folder.mkdir(exist_ok=True)
    (folder / "ops.yaml").write_text("".join(map(FORMS.format, names)))
    assert generator("gen", folder / "ops.yaml", "--namespace=demo", "--out", folder, "--shards", shards).status == 0
    return {path.stem: path.read_text() for path in folder.glob("*.cpp")}


def wrapped(text):
    return re.findall(r"^// demo::([\w.]+)\(", text, re.MULTILINE)


def test_the_names_follow_from_the_count_also_for_empty_shards(tmp_path):
    split = {f"Register{key}_{index}" for key in ("CPU", "Meta", "Composite", "Schema") for index in range(3)}
    assert set(sources(tmp_path, ["add"], 3)) == {"Anchor", "RegisterSchema", *split}


def test_one_shard_is_the_default(tmp_path):
    assert generator("gen", *GOLDEN_INPUTS, "--namespace=golden", "--out", tmp_path, "--shards=1").status == 0
    for expected in (GOLDEN / "expected").glob("*.cpp"):
        assert (tmp_path / expected.name).read_text() == expected.read_text()


def test_each_operator_is_in_one_shard_with_all_of_its_forms(tmp_path):
    files = sources(tmp_path, NAMES, 3)
    shards = [wrapped(files[f"RegisterCPU_{index}"]) for index in range(3)]
    assert all(shards)
    for name in NAMES:
        counts = [sum(shard.count(form) for form in (name, f"{name}_", f"{name}.out")) for shard in shards]
        assert sorted(counts) == [0, 0, 3]


def test_a_new_operator_changes_one_shard(tmp_path):
    before = sources(tmp_path / "before", NAMES, 4)
    after = sources(tmp_path / "after", ["erf", *NAMES], 4)
    changed = {name for name in before if before[name] != after[name]} - {"RegisterSchema"}
    assert len(changed) == 4
    assert len({name.rpartition("_")[2] for name in changed}) == 1


@pytest.mark.parametrize("count", ["0", "-1", "two", "1.5", "257"])
def test_a_bad_count_is_named(tmp_path, count):
    command = ("gen", *GOLDEN_INPUTS, "--namespace=golden", "--out", tmp_path, f"--shards={count}")
    done = run(*COMMAND, *command, status=2)
    assert f"--shards: `{count}` is not a number from 1 to 256" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_sharded_library_behaves_as_a_whole_one(tmp_path):
    assert generator("gen", *GOLDEN_INPUTS, "--namespace=golden", "--out", tmp_path, "--shards=2").status == 0
    [runtime] = (Path(opmux.__file__).parent / "lib").glob("libopmux_*.so")
    flags = ("-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I", tmp_path, "-I", ROOT / "csrc/include")
    inputs = (GOLDEN / "main.cpp", *tmp_path.glob("*.cpp"), runtime, f"-Wl,-rpath,{runtime.parent}")
    run(os.environ.get("CXX", "c++"), *flags, *inputs, "-o", tmp_path / "main")
    assert run(tmp_path / "main").stdout.startswith("4.5 3 3 1\n")
