"""The rows of tiles/heuristics.yaml and tiles/conditions.yaml, compiled and run."""

import itertools
import json
import platform
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

import opmux
from opmux.heuristics import KernelInputs, explain, get_registered_heuristic_class
from support.building import ROOT, run, run_python

FLOATS, DOUBLES = np.ones(4, np.float32), np.ones(4, np.float64)


@pytest.mark.parametrize(
    ("device", "op", "tensor", "M", "arch", "sizes"),
    [
        ("cpu", "mm", FLOATS, 16, None, [16, 64, 8]),
        ("cpu", "mm", FLOATS, 17, None, [64, 16, 8]),
        ("cpu", "mm", DOUBLES, 17, None, [32, 64, 16, 8]),
        ("cpu", "addmm", FLOATS, 101, None, [128, 48, 64, 16, 8]),
        ("cpu", "addmm", FLOATS, 100, None, [48, 64, 16, 8]),
        ("cuda", "mm", FLOATS, 1, None, [128, 8]),
        ("cuda", "mm", FLOATS, 1, "sm_90", [256, 128, 8]),
        ("cuda", "addmm", FLOATS, 1, "gfx942:xnack-", [48, 256, 128, 8]),
        ("xpu", "mm", FLOATS, 1, None, [8]),
    ],
)
def test_matching_rows_come_first_and_then_less_specific_keys(tiles, configs_for, device, op, tensor, M, arch, sizes):
    configs = configs_for("tiles::mm", device, op, KernelInputs([tensor], {"M": M}, arch=arch))
    assert [config["BM"] for config in configs] == sizes


def test_a_build_without_a_gpu_has_neither_vendors_rows(tiles):
    general = get_registered_heuristic_class("tiles::mm", "cuda", "mm")
    assert [get_registered_heuristic_class("tiles::mm", "cuda", op) for op in ("nvidia_only", "amd_only")] == [
        general
    ] * 2
    binary = Path(tiles.__file__).read_bytes()
    assert b"skinny" in binary
    assert b"amd_only" not in binary


def test_dtypes_come_before_params(tiles):
    floats, doubles = FLOATS.copy(), DOUBLES.copy()
    tiles.fill(floats)
    tiles.fill(doubles)
    assert (set(floats), set(doubles)) == ({4}, {-2})


@pytest.mark.parametrize(
    ("arch", "levels"),
    [("avx512", ["avx512", "avx2", "baseline"]), ("neon", ["neon", "baseline"]), ("baseline", ["baseline"])],
)
def test_a_cpu_matches_the_levels_that_it_runs(tiles, configs_for, arch, levels):
    configs = configs_for("tiles::vector", "cpu", "add", KernelInputs([], arch=arch))
    assert [config["isa"] for config in configs] == levels
    assert configs[-1] == {"isa": "baseline", "scale": 0.5}


def test_the_cpus_level_is_detected_and_can_be_lowered():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    levels = {"avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"}, "avx2": {"avx2", "fma"}, "baseline": set()}
    best = "neon" if platform.machine() == "aarch64" else next(name for name in levels if levels[name] <= flags)
    code = "import opmux; print(opmux.heuristics.KernelInputs([]).arch(), end='')"
    assert run_python(code, OPMUX_CPU_ARCH="").stdout == best
    assert run_python(code, OPMUX_CPU_ARCH="baseline").stdout == "baseline"
    assert "OPMUX_CPU_ARCH is `sse`" in run_python(code, OPMUX_CPU_ARCH="sse", status=1).stderr


def test_conditions_mean_what_they_do_in_python(tiles, configs_for):
    rows = yaml.safe_load((ROOT / "tests/fixtures/tiles/conditions.yaml").read_text())[0]["heuristics"]
    conditions = [compile(row["when"], "when", "eval") for row in rows]
    outcomes = set()
    for values in itertools.product([-7, -2, -1, 0, 1, 2, 3, 2.5, -0.5, True, 1 << 40], repeat=3):
        scalars = dict(zip("ABC", values, strict=True))
        expected = [bool(eval(condition, {"true": True}, scalars)) for condition in conditions]
        found = configs_for("tiles::conditions", "cpu", "any", KernelInputs([], scalars))
        assert found == [{"row": number} for number, holds in enumerate(expected) if holds], scalars
        outcomes |= set(enumerate(expected))
    assert len(outcomes) >= 2 * len(rows) - 1  # one condition is an identity


@pytest.mark.parametrize(
    ("scalars", "cause"),
    [
        ({"A": 1}, r"no scalar `B`; they have \[A\]"),
        ({"A": 1, "B": 0}, "division by zero"),
        ({"A": 1j, "B": 1}, "complex"),
    ],
)
def test_a_condition_that_cannot_be_calculated_names_its_row(tiles, configs_for, scalars, cause):
    inputs = KernelInputs([], scalars)
    with pytest.raises(
        opmux.Error, match=rf"conditions.yaml row 1 \(tiles::division, \*, \*\): `A // B > 1` .*{cause}"
    ):
        configs_for("tiles::division", "cpu", "any", inputs)
    why = explain("tiles::division", "cpu", "any", inputs)
    assert not why.rows[0].matches
    assert why.problem.endswith(why.rows[0].reason)


def test_the_smallest_integer_divides_without_a_trap(tiles, configs_for):
    assert configs_for("tiles::division", "cpu", "any", KernelInputs([], {"A": -(1 << 63), "B": -1})) == [{"row": 0}]


EXPLANATION = """\
keys tried:
  (tiles::mm, cpu, mm): nothing registered
  (tiles::mm, *, mm): nothing registered
  (tiles::mm, cpu, *): CompiledRows, from library tiles (heuristics.yaml, conditions.yaml)
rows:
  heuristics.yaml row 1 (tiles::mm, cpu, *) does not match: `M <= 16` is false for M = 20
  heuristics.yaml row 2 (tiles::mm, cpu, *) does not match: dtype float32 is not in [float64, int64]
  heuristics.yaml row 3 (tiles::mm, cpu, *) matches: it has no conditions
  heuristics.yaml row 6 (tiles::mm, *, *) matches: it has no conditions
configs:
  {BM: 64, BN: 64}
  {BM: 16, BN: 128}
  {BM: 8, BN: 8}"""


def test_explain_tells_the_whole_lookup(tiles, caplog):
    assert str(explain("tiles::mm", "cpu", "mm", KernelInputs([FLOATS], {"M": 20}))) == EXPLANATION
    miss = explain("absent", "cpu", "mm")
    assert (len(miss.keys_tried), miss.winner, miss.configs, caplog.records) == (4, None, [], [])


@pytest.fixture
def inspect_tiles(built):
    def inspect(*arguments, **options):
        return run(sys.executable, "-m", "opmux", "inspect", "tiles", *arguments, cwd=built / "lib", **options)

    return inspect


def test_inspect_lists_the_heuristics(inspect_tiles):
    lines = [line.split()[:5] for line in inspect_tiles().stdout.splitlines()]
    assert ["TEMPLATE", "DEVICE", "OP", "CLASS", "ORIGIN"] in lines
    assert ["tiles::mm", "*", "addmm", "CompiledRows", "library"] in lines
    listing = json.loads(inspect_tiles("--json").stdout)["heuristics"]
    assert [row["class"] for row in listing if (row["device"], row["op"]) == ("cpu", "skinny")] == ["Skinny"]


def test_inspect_explains_also_for_an_absent_device(inspect_tiles):
    inputs = "--tensor", "float32[4, 4]", "--scalar", "M=20"
    assert inspect_tiles("--explain", "tiles::mm", "cpu", "mm", *inputs).stdout == EXPLANATION + "\n"
    why = json.loads(inspect_tiles("--explain", "tiles::mm", "cuda", "mm", *inputs, "--arch", "sm_80", "--json").stdout)
    assert why["rows"][0]["reason"] == "arch sm_80 does not fit [sm_90, gfx942]"
    assert why["configs"][0] == {"BM": 128, "BN": 128}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("--scalar", "M=1"), 1, "--explain, which is missing"),
        (("--scalar", "M"), 2, "`M` is not a name and a number"),
        (("--tensor", "float33[2]"), 2, "`float33[2]` is not a dtype and a shape"),
    ],
)
def test_inspect_refuses_bad_inputs(inspect_tiles, arguments, status, message):
    assert message in inspect_tiles(*arguments, status=status).stderr
