"""What the suites give the generator and the compilers, and how they treat what comes back. Nothing is timed."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from suites import compilation
from suites.compilation import operators, sources
from suites.harness import cost_of, fastest, read_timings
from suites.scaling import renamed_copies

from support.generator import generator, native_functions


def entries(path):
    outcome = generator("check", path, "--json", "--namespace=ops", "--gpu=cuda")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def test_the_module_has_varied_operators_and_the_same_in_each_framework(tmp_path):
    ops = operators(100)
    assert ops == operators(100)
    assert len({(op.has_out, *(kind for kind, _ in op.parameters)) for op in ops}) > 60
    files = sources(ops)
    (tmp_path / "ops.yaml").write_text(files.pop("ops.yaml"))
    assert [entry["name"] for entry in entries(tmp_path / "ops.yaml")] == [op.name for op in ops]
    assert [text.count("sum_floats(") for text in files.values()] == [100] * 5


def test_copies_of_pytorchs_file_are_valid_together(tmp_path):
    text = native_functions().read_text(encoding="utf-8")
    (tmp_path / "large.yaml").write_text("".join(renamed_copies(text, 2)), encoding="utf-8")
    assert len({entry["name"] for entry in entries(tmp_path / "large.yaml")}) == 2 * text.count("\n- func:")


@pytest.mark.parametrize(("error", "complaint"), [(1, "a wrong result"), (0, "accepts the wrong dtype")])
def test_a_module_that_does_less_is_caught(monkeypatch, error, complaint):
    op = operators(1)[0]._replace(has_out=False, inputs=("x",), optional_inputs=(), options=())
    unchecked = SimpleNamespace(op_0=lambda x: x + error)
    monkeypatch.setattr(compilation, "_load", lambda framework, file: (unchecked, np.asarray))
    with pytest.raises(SystemExit, match=complaint):
        compilation.check_module("peer", None, [op])


def test_a_command_that_fails_gives_no_figure():
    with pytest.raises(SystemExit, match="failed:\nthe reason"):
        cost_of(sys.executable, "-c", "exit('the reason')")


def test_timers_take_turns_and_keep_their_fastest():
    seconds = iter([5, 6, 1, 7, 3, 2])
    assert fastest(dict.fromkeys("ab", lambda: next(seconds)), 3) == {"a": 1, "b": 2}
    assert read_timings("w\ta\t3e9\nw\tb\t4e9\nw\ta\t2e9\nw\tb\t5e9\n") == {"w": {"a": 2, "b": 4}}
