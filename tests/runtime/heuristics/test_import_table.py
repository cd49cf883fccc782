"""`opmux import-table`, on tables in the formats of vLLM, SGLang and aiter."""

import json
import random

import pytest
import yaml

from opmux import heuristics
from opmux.heuristics import KernelInputs
from support.generator import generator

CSV_OPTIONS = ("--at", "M,N", "--params", "kernel,split", "--nearest", "M=up", "--column", "gfx=arch")
CSV = "gfx,M,N,kernel,split,us\ngfx942,8,1280,34,0,20.5\ngfx942,64,1280,7,1,31.25\ngfx950,8,1280,2,0,9\n"


@pytest.fixture
def imported(tmp_path):
    def call(files, *options):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return generator("import-table", *(tmp_path / name for name in files), "--template", "moe::gemm", *options)

    return call


def test_each_size_gets_the_config_of_the_nearest_key(imported, configs_for, tmp_path):
    draw = random.Random(0)
    tables = {}
    for model in ("NVIDIA_H20", "NVIDIA_H200", "AMD_Instinct_MI300X"):
        for extra in ({}, {"dtype": "fp8_w8a8"}, {"dtype": "fp8_w8a8", "block_shape": "[128, 128]"}):
            name = ",".join(f"{key}={value}" for key, value in {"E": 8, "device_name": model, **extra}.items())
            waves = {"waves_per_eu": 2} if "AMD" in model else {}
            keys = sorted(draw.sample(range(1, 200), 8))
            tables[f"{name}.json"] = (model, extra, {key: {"BM": draw.randrange(999), **waves} for key in keys})
    files = {name: json.dumps({"triton_version": "3.1", **table}, indent=4) for name, (_, _, table) in tables.items()}
    assert imported(files, "--out", tmp_path / "moe.yaml") == (0, "", "")
    (entry,) = yaml.safe_load((tmp_path / "moe.yaml").read_text())
    assert {(row["model"][:3], row["gpu"]) for row in entry["heuristics"]} == {("NVI", "cuda"), ("AMD", "rocm")}
    heuristics.load(tmp_path / "moe.yaml")
    for model, extra, table in tables.values():
        for m in range(1, 220):
            inputs = KernelInputs([], {"E": 8, "M": m, **extra}, model=model.replace("_", " "))
            expected = table[min(table, key=lambda key, m=m: abs(key - m))]
            assert configs_for("moe::gemm", "cuda", "op", inputs) == [expected]


def test_a_csv_file(imported):
    assert imported({"gemm.csv": CSV}, *CSV_OPTIONS).out.splitlines()[1:] == [
        "- template: moe::gemm",
        "  params: [kernel, split]",
        "  nearest: {M: up}",
        "  heuristics:",
        "    - {device: cuda, gpu: rocm, arch: gfx942, at: {M: 8, N: 1280}, configs: [{kernel: 34, split: 0}]}",
        "    - {device: cuda, gpu: rocm, arch: gfx942, at: {M: 64, N: 1280}, configs: [{kernel: 7, split: 1}]}",
        "    - {device: cuda, gpu: rocm, arch: gfx950, at: {M: 8, N: 1280}, configs: [{kernel: 2, split: 0}]}",
    ]


AS_SAVED = {
    "semicolons and decimal commas": CSV.replace(",", ";").replace(".", ","),
    "tabs in UTF-16": CSV.replace(",", "\t").encode("utf-16"),
    "a mark and CRLF": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "trailing separators and empty rows": CSV.replace("\n", ",,\n,,,,,,,\n\n"),
    "a title": "Sizes for M, N, and more,,,\n####\n# a comment\n" + CSV,
    "floats": CSV.replace(",8,", ",8.0,"),
    "thousands": CSV.replace("1280", '"1,280"'),
    "spaces and quotes": CSV.replace(",", ", ").replace("gfx942", '"gfx942"'),
    "a row twice": CSV + CSV.splitlines()[1],
    "Latin-1 in another column": CSV.replace("us", "µs").encode("latin-1"),
}


@pytest.mark.parametrize("kind", AS_SAVED)
def test_a_file_as_a_spreadsheet_saves_it(imported, kind):
    clean = imported({"gemm.csv": CSV}, *CSV_OPTIONS)
    assert imported({"gemm.csv": AS_SAVED[kind]}, *CSV_OPTIONS) == clean


JSON_NAME = "E=8,device_name=NVIDIA_H200.json"


def test_a_number_in_json_may_have_a_point_or_quotes(imported):
    assert imported({JSON_NAME: '{"1": {"A": 8.0, "B": "4"}}'}) == imported({JSON_NAME: '{"1": {"A": 8, "B": 4}}'})


def test_json_that_is_not_yaml(imported):
    odd = '{"1"\n:\t{"A": "\\ud83d\\ude42\x7f\x85"}}'
    assert yaml.safe_load(imported({JSON_NAME: odd}).out)[0]["heuristics"][0]["configs"] == [{"A": "🙂\x7f\x85"}]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", CSV.replace("split", "splits"), "t.csv:1:1: error: there is no column `split`"),
        ("t.csv", CSV.replace("64", "sixty"), "t.csv:3:8: error: `M` must be a number, not `sixty`"),
        ("t.csv", CSV.replace(",7,", ",seven,"), "t.csv:3:1: error: `kernel` must be a number, not `seven`"),
        ("t.csv", CSV.replace(",7,", ",,"), "t.csv:3:1: error: `kernel` must be a number, not empty"),
        ("t.csv", CSV.replace("64", "8"), "t.csv:3:1: error: this point has another config at"),
        ("t.csv", CSV + "#N/A,1,1,1,1,1\n", "t.csv:5:1: error: `#N/A` is a spreadsheet's error"),
        ("t.csv", CSV + "#NV,1,1,1,1,1\n", "t.csv:5:1: error: `#NV` is a spreadsheet's error"),
        ("t.csv", CSV + "####,1,1,1,1,1\n", "t.csv:5:1: error: `####` is a spreadsheet's error"),
        ("t.csv", CSV + "gfx942,1\n", "t.csv:5:1: error: there are 2 values for 6 names"),
        ("t.csv", CSV.replace(",", ";").replace("1280", "1.280"), "may mark thousands or decimals"),
        ("t.csv", CSV.replace("gfx950", ""), "t.csv:4:1: error: the cell for `arch` is empty"),
        ("t.csv", "", "the file needs a line of names"),
        (JSON_NAME, '{"1": {"BM": 1},\n}', ":2:1: error: this is not valid JSON"),
        (JSON_NAME, '{"one": {"BM": 1}}', ":1:2: error: a key, which is a value of M, must be a number"),
        (JSON_NAME, '{"1": {"BM": NaN}}', ":1:14: error: `BM` must be a finite number"),
        (JSON_NAME, '{"1": {"BM": 1}, "1": {"BM": 2}}', ":1:18: error: "),
        ("device_name=a,b.json", '{"1": {"BM": 1}}', "a model must be one name, not `a,b`"),
        (JSON_NAME, '{"1": {"BM": "\\ud800"}}', ":1:14: error: an escape stands for no Unicode character"),
        (JSON_NAME, "{}", "the table is empty"),
        ("table.json", '{"1": {"BM": 1}}', "the file's name must be such as"),
    ],
)
def test_a_bad_table_writes_nothing(imported, tmp_path, name, text, message):
    outcome = imported({name: text}, *CSV_OPTIONS * name.endswith("csv"), "--out", tmp_path / "out.yaml")
    assert outcome.status == 1
    assert message in outcome.messages[0]
    assert not (tmp_path / "out.yaml").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "a CSV file needs --at and --params"),
        (("--at", "M", "--params", "M"), "`M` is named twice"),
        ((*CSV_OPTIONS, "--nearest", "K"), "--nearest takes names in --at"),
        ((*CSV_OPTIONS, "--column", "us=time"), "--column takes a column"),
    ],
)
def test_wrong_options(imported, options, message):
    assert message in imported({"t.csv": CSV}, *options).err


def test_an_existing_file_is_kept(imported, tmp_path):
    assert "exists already" in imported({"t.csv": CSV}, *CSV_OPTIONS, "--out", tmp_path / "t.csv").err
    assert (tmp_path / "t.csv").read_text() == CSV
