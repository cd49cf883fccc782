"""Files that opmux writes for its users must open in every later release. Never edit a sample; add one."""

from pathlib import Path

from opmux import tuning
from support.building import write_files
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
