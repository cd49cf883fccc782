"""Rows with `at`, `nearest` and `model`, and files that are loaded at run time."""

import math
import random
import textwrap

import numpy as np
import pytest

import opmux
from opmux import heuristics
from opmux.heuristics import KernelInputs
from support.building import ROOT, run, run_python
from support.generator import generator


@pytest.fixture
def load(tmp_path):
    def call(text, name="table.yaml"):
        (tmp_path / name).write_text(textwrap.dedent(text))
        heuristics.load(tmp_path / name)

    return call


def table(rows, nearest="[M]", template="t"):
    header = f"- template: {template}\n  params: [ID]\n" + (f"  nearest: {nearest}\n" if nearest else "")
    return header + "  heuristics:\n" + "".join(f"    - {{{row}}}\n" for row in rows)


def points(*values):
    return [f"at: {{M: {value}}}, configs: [{{ID: {value}}}]" for value in values]


@pytest.fixture
def ids(configs_for):
    def call(model=None, arch=None, device="cuda", **scalars):
        inputs = KernelInputs([], scalars, arch=arch, model=model)
        return [config["ID"] for config in configs_for("t", device, "op", inputs)]

    return call


RULES = {
    "ratio": lambda point, m: (max(point, m) / min(point, m), point),
    "difference": lambda point, m: (abs(point - m), point),
    "up": lambda point, m: (point < m, abs(point - m)),
}


@pytest.mark.parametrize("metric", RULES)
def test_the_nearest_point_is_that_of_a_plain_search(load, ids, metric):
    values = [2, 8, 10, 14, *random.Random(0).sample(range(20, 300), 12)]
    load(table(points(*values), f"{{M: {metric}}}"))
    for m in range(1, 330):
        assert ids(M=m) == [min(values, key=lambda point, m=m: RULES[metric](point, m))], m


def test_distances_in_several_names_add_up(load, ids):
    draw = random.Random(1)
    grid = sorted({(draw.randint(1, 99), draw.randint(1, 99)) for _ in range(40)})
    load(table([f"at: {{M: {m}, N: {n}}}, configs: [{{ID: {i}}}]" for i, (m, n) in enumerate(grid)], "[M, N]"))
    for m, n in ((draw.randint(1, 120), draw.randint(1, 120)) for _ in range(300)):
        distances = [round(abs(math.log(a / m)) + abs(math.log(b / n)), 9) for a, b in grid]
        assert ids(M=m, N=n) == [distances.index(min(distances))]


def test_other_names_must_be_equal_and_a_scalar_that_is_lacking_is_the_empty_text(load, ids):
    rows = ["at: {E: 8, T: fp8, M: 1}", "at: {E: 8, T: '', M: 100}", "at: {E: 16, T: fp8, M: 50}", "when: M > 5"]
    load(table(f"{row}, configs: [{{ID: {i}}}]" for i, row in enumerate(rows)))
    assert ids(E=8, T="fp8", M=99) == [0, 3]
    assert ids(E=8, M=1) == ids(E=8.0, T="", M=1) == [1]
    assert ids(E=16, T="int8", M=50) == [3]


def test_a_call_without_a_name_of_nearest_is_an_error_that_names_the_row(load, ids):
    load(table(points(1)))
    with pytest.raises(opmux.Error, match=r"table\.yaml row 1.*`M`"):
        ids(N=1)


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("NVIDIA H200", ["nvidia_h200"]),
        ("NVIDIA_H20", ["NVIDIA H20"]),
        ("'*H20*'", ["nvidia_h200", "NVIDIA H20"]),
        ("['*H100*HBM3', AMD*]", ["NVIDIA H100 80GB HBM3", "AMD Instinct MI300X"]),
    ],
)
def test_models(load, ids, pattern, matches):
    load(table([f"model: {pattern}, configs: [{{ID: 1}}]"], nearest=None))
    models = ["nvidia_h200", "NVIDIA H20", "NVIDIA H100 80GB HBM3", "AMD Instinct MI300X"]
    assert [model for model in models if ids(model)] == matches


def test_a_config_without_a_kernel_may_leave_a_parameter_out(load, configs_for):
    load("- {template: t, params: [A, B], heuristics: [{at: {M: 1}, configs: [{B: 2}]}]}")
    assert configs_for("t", "cpu", "op", KernelInputs([], {"M": 1})) == [{"B": 2}]


def test_explain_shows_the_nearest_row_and_its_distance(load):
    load(table(points(16, 64, 512), "{M: difference}"))
    (row,) = heuristics.explain("t", "cuda", "op", KernelInputs([], {"M": 50})).rows
    assert (row.row, row.matches) == ("table.yaml row 2 (t, *, *)", True)
    assert row.reason == "it is the nearest of the 3 with `at`: M = 64 for 50, at a distance of 14"


def test_inspect_asks_for_another_model(tmp_path):
    (tmp_path / "t.yaml").write_text(table(["model: H200, at: {T: fp8, M: 4}, configs: [{ID: 7}]"]))
    (tmp_path / "mine.py").write_text("import opmux\nfrom opmux.stdops import *\nopmux.heuristics.load('t.yaml')")
    question = ("--explain", "t", "cuda", "op", "--scalar", "M=5", "--scalar", "T=fp8", "--model")
    assert "{ID: 7}" in run("opmux", "inspect", "mine", *question, "h200", cwd=tmp_path).stdout
    assert "model h100 does not fit" in run("opmux", "inspect", "mine", *question, "h100", cwd=tmp_path).stdout


# Loading

X = np.ones((100, 4), np.float32)


def test_loaded_rows_come_first_and_a_later_file_before_an_earlier(tiles, load, configs_for):
    def proposed(op):
        return [config["BM"] for config in configs_for("tiles::mm", "cpu", op, KernelInputs([X], {"M": 100}))]

    assert (proposed("mm"), proposed("addmm")) == ([64, 16, 8], [48, 64, 16, 8])
    for size in (32, 8):
        load(f"- {{template: 'tiles::mm', heuristics: [{{device: cpu, configs: [{{BM: {size}, BN: {size}}}]}}]}}")
    assert (proposed("mm"), proposed("addmm")) == ([8, 32, 64, 16], [48, 8, 32, 64, 16])


def test_loaded_rows_come_before_a_class(load, proposing, ids):
    heuristics.register_template_heuristic("t", None)(proposing({"ID": 0}))
    load(table(points(5)))
    assert ids(M=1) == [5, 0]


def test_a_class_keeps_its_other_methods(load, proposing):
    cls = proposing({"ID": 0})
    cls.get_extra_kwargs = lambda self, inputs, op_name: {"extra": 1}
    heuristics.register_template_heuristic("t", None)(cls)
    load(table(points(5)))
    assert heuristics.get_template_heuristic("t", "cpu", "op").get_extra_kwargs(KernelInputs([]), "op") == {"extra": 1}


def test_rows_that_are_loaded_during_an_override_outlast_it(load, ids):
    with heuristics.override_template_heuristics("cuda", [("t", "op")]):
        load(table(["device: cuda, op: op, configs: [{ID: 1}]"], nearest=None))
        assert ids() == []
    assert ids() == [1]


def test_a_library_that_comes_after_its_loaded_rows_says_so(built, tmp_path):
    (tmp_path / "t.yaml").write_text(table(points(1), template="tiles::mm"))
    code = f"import opmux; opmux.heuristics.load({str(tmp_path / 't.yaml')!r}); import tiles"
    assert "Rows for tiles::mm were loaded before the library" in run_python(code, PYTHONPATH=built / "lib").stderr


def test_a_name_of_the_templates_own_nearest_is_looked_for_too(load):
    load(table(points(1)))
    with pytest.raises(opmux.Error, match=r":4:7: error: no row's `at` has `M`"):
        load(table(["at: {m: 16}, configs: [{ID: 1}]"], nearest=None))


def test_a_library_without_a_gpu_skips_both_vendors(tiles, load):
    before = heuristics.list_template_heuristics()
    load("- {template: 'tiles::mm', heuristics: [{device: cuda, gpu: rocm, op: new, configs: [{BM: 3, BN: 3}]}]}")
    assert [each.key for each in heuristics.list_template_heuristics()] == [each.key for each in before]


def test_rows_for_python_kernels_follow_the_devices_vendor(load, ids):
    load(table(["gpu: cuda, configs: [{ID: 1}]", "gpu: rocm, configs: [{ID: 2}]"], nearest=None))
    assert (ids(arch="sm_90"), ids(arch="gfx942")) == ([1], [2])


def test_a_librarys_own_file_can_be_loaded_again(tmp_path):
    import opmux.stdops

    heuristics.load(ROOT / "csrc/stdops/heuristics.yaml")
    assert np.array_equal(opmux.stdops.mm(X, X.T), X @ X.T)


def test_a_tuned_point_only_chooses_among_what_other_rows_propose(load, ids):
    rows = ["when: M < 10, configs: [{ID: 1}, {ID: 2}]", "at: {M: 500}, configs: [{ID: 3}]"]
    tuned = table(["at: {M: 4}, configs: [{ID: 2}]"]).replace("  params", "  tuned: true\n  params")
    load(table(rows) + tuned)
    assert (ids(M=9), ids(M=10)) == ([2, 1, 3], [3])


def test_a_far_tuned_point_does_not_displace_a_default_that_was_not_proposed_there(load, ids):
    tuned = table(["at: {M: 32}, configs: [{ID: 3}]"]).replace("  params", "  tuned: true\n  params")
    load(table(["when: M <= 16, configs: [{ID: 1}]", "configs: [{ID: 2}, {ID: 3}]"]) + tuned)
    assert [ids(M=m)[0] for m in (7, 8, 9999)] == [1, 3, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table(points(1), "[m]"), r":3:13: error: no row's `at` has `m`"),
        (table(points(1, "many")), r":6:16: error: `M`, which is in `nearest`, must be a number"),
        (table(points(0)), r":5:16: error: `M`, whose distance is a ratio, must be more than 0"),
        (table([*points(1), "at: {M: 1}, configs: [{ID: 9}]"]), r":6:7: error: another row has this point"),
        (table(points(1), "{M: closest}"), r":3:16: error: .*ratio"),
        (table(["at: {}, configs: [{ID: 1}]"]), r":5:12: error: `at` is empty"),
    ],
)
def test_a_mistake_is_reported_as_at_build_time_and_nothing_is_added(load, tmp_path, text, message):
    with pytest.raises(opmux.Error, match=message) as raised:
        load(text + table(points(1), template="good"))
    assert heuristics.get_registered_heuristic_class("good", "cpu", "op") is None
    (tmp_path / "ops.yaml").write_text("[]")
    built = generator("check", tmp_path / "ops.yaml", "--heuristics", tmp_path / "table.yaml")
    assert built.err.strip() == str(raised.value).strip()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("heuristics: [{configs: [{BM: 3, BN: 3}]}]", r"1:40: error: `mm_tile_cpu` was not compiled for .*BM: 3"),
        ("params: [BN, BM], heuristics: []", r"`params` differs from the template's, which is \[BM, BN\]"),
        ("heuristics: [{op: new, class: Skinny}]", "only a file that is compiled into a library can name a C"),
        ("kernel: {CPU: other}, heuristics: []", "no library that has been imported compiled `other`"),
    ],
)
def test_a_loaded_file_must_fit_what_was_compiled(tiles, load, fields, message):
    with pytest.raises(opmux.Error, match=message):
        load(f"- {{template: 'tiles::mm', {fields}}}")


def test_a_package_without_the_generator_says_what_to_do():
    done = run_python("import sys, opmux; sys.modules['opmux_gen'] = None; opmux.heuristics.load('t.yaml')", status=1)
    assert "put its folder `tools` on PYTHONPATH" in done.stderr


def test_a_missing_file(tmp_path):
    with pytest.raises(opmux.Error, match=r"nowhere\.yaml.*cannot read the file"):
        heuristics.load(tmp_path / "nowhere.yaml")
