"""Files that opmux writes for its users must open in every later release. Never edit a sample; add one.

The formats are the tuning cache, the recorded selection, the tuned rows, pickles, and the programs that `torch.export`
saved. The programs need registered operators, so tests/frameworks/torch/test_compiler.py runs them.
"""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from opmux import ops, tuning
from support.building import run, write_files
from support.generator import generator

HERE = Path(__file__).parent
OPS = """
    - func: add(Tensor x) -> Tensor
    - func: add.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
    - func: scale(Tensor x) -> Tensor
    - func: copy(Tensor x) -> Tensor
      dtypes: {T: [bool, uint8, int64, bfloat16, float8_e4m3fn]}
      tensors: {x: {dtype: T}}
      dispatch: {CPU: copy_cpu}
    - func: mm(Tensor x) -> Tensor
      dtypes: {T: [float16, float32, float64]}
      tensors: {x: {dtype: T}}
      dispatch: {CPU: mm_cpu}
"""
SELECTION = "operators: [add.out, copy, mm]\nkernel_metadata: {mm: [float16, float32]}"
TEMPLATES = """
    - template: demo::mm
      params: [BM, BN, SPLIT]
      kernel: {CPU: mm_tile_cpu, CUDA: mm_tile_gpu}
      heuristics: [{configs: [{BM: 64, BN: 64, SPLIT: false}, {BM: 16, BN: 128, SPLIT: true}]}]
    - template: demo::sum
      params: [BLOCK]
      kernel: {CPU: sum_block_cpu}
      heuristics: [{configs: [{BLOCK: 64}, {BLOCK: 256}]}]
"""


def test_a_tuning_cache_of_format_1_keeps_all_that_it_holds(tmp_path):
    assert tuning.merge_caches([HERE / "tuning-1.txt"], tmp_path / "merged") == 2
    assert (tmp_path / "merged").read_text() == (HERE / "tuning-1.txt").read_text()


def generated_with(selection, folder):
    write_files(folder, {"ops.yaml": OPS, "select.yaml": selection})
    options = ("--namespace=demo", "--select", folder / "select.yaml", "--out", folder / "out")
    assert generator("gen", folder / "ops.yaml", *options) == (0, "", "")
    return {path.name: path.read_text() for path in (folder / "out").rglob("[!.]*.*")}


def test_a_recorded_selection_selects_what_was_called(tmp_path):
    recorded = generated_with((HERE / "recorded-1.yaml").read_text(), tmp_path / "recorded")
    assert recorded == generated_with(SELECTION, tmp_path / "same")
    assert recorded != generated_with(SELECTION.replace("add.out", "add"), tmp_path / "more operators")
    assert recorded != generated_with(SELECTION.replace("float32", "float32, float64"), tmp_path / "more dtypes")


@pytest.mark.parametrize(("gpu", "arch"), [("cuda", "sm_90"), ("rocm", "gfx942")])
def test_tuned_rows_of_format_1_reach_the_generated_code(tmp_path, gpu, arch):
    write_files(tmp_path, {"ops.yaml": "[]", "templates.yaml": TEMPLATES})
    files = ("--heuristics", tmp_path / "templates.yaml", "--heuristics", HERE / "rows-1.yaml")
    options = ("--namespace=demo", f"--gpu={gpu}", "--out", tmp_path / "out")
    assert generator("gen", tmp_path / "ops.yaml", *files, *options) == (0, "", "")
    code = "".join(path.read_text() for path in (tmp_path / "out").glob("*.cpp"))
    assert [word for word in ("avx2", "avx512", "baseline", arch) if word not in code] == []


def test_tuning_adds_to_tuned_rows_of_format_1_and_keeps_them_all(tmp_path):
    rows = Path(shutil.copy(HERE / "rows-1.yaml", tmp_path))
    call = ("opmux.stdops", "mm(float32[40,300], float32[300,50])")
    run("opmux", "tune", *call, "--seconds=0", "--cache", tmp_path / "cache", "--rows", rows)
    *kept, added = yaml.safe_load(rows.read_text())
    assert kept == yaml.safe_load((HERE / "rows-1.yaml").read_text())
    assert added["template"] == "stdops::mm"


def test_a_pickle(demo):
    namespaces, namespace, operator, results = pickle.loads((HERE / "pickled-1.pkl").read_bytes())
    assert (namespaces, namespace, operator) == (ops, ops.demo, demo.add.out)
    assert (repr(results.low), np.asarray(results.low).tolist()) == ("<opmux.Tensor float32[1] on cpu>", [1.5])
    assert np.asarray(results.high).tolist() == [4]
