"""`opmux new`."""

import sys

import pytest

import opmux
from support import gpu
from support.building import ROOT, run
from support.generator import generator


def test_the_files_and_the_next_steps(tmp_path):
    outcome = generator("new", tmp_path / "my folder" / "fast_ops")
    assert f"  cd '{tmp_path}/my folder/fast_ops'\n  pip install " in outcome.out
    files = {str(path.relative_to(tmp_path / "my folder/fast_ops")): path for path in tmp_path.rglob("*.*")}
    assert set(files) == {
        *(".gitignore", "CMakeLists.txt", "README.md", "pyproject.toml", "ops.yaml", "heuristics.yaml", "kernels.cpp"),
        *("kernels.cu", "tests/test_mm.py", "schemas/operators.json", "schemas/heuristics.json"),
    }
    assert not [name for name, path in files.items() if "@NAME@" in path.read_text()]
    assert f'dependencies = ["opmux~={opmux.__version__}"]' in files["pyproject.toml"].read_text()
    assert generator("check", files["ops.yaml"], "--heuristics", files["heuristics.yaml"]) == (0, "", "")


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("my-ops", "; use an identifier with no `_` at either end, such as `my_ops`"),
        ("3d_ops", "; use an identifier with no `_` at either end, such as `d_ops`"),
        ("_C", "; use an identifier with no `_` at either end, such as `C`"),
        *((name, ", since C++ or Python uses that name") for name in ("new", "lambda", "json", "opmux", "numpy")),
    ],
)
def test_a_bad_name_writes_nothing(tmp_path, name, reason):
    assert generator("new", tmp_path / name) == (1, "", f"opmux: error: `{name}` cannot name a library{reason}\n")
    assert not list(tmp_path.iterdir())


def test_only_an_empty_folder_is_filled(tmp_path):
    (tmp_path / "mine/.git").mkdir(parents=True)
    assert generator("new", tmp_path / "mine").status == 0
    (tmp_path / "mine/ops.yaml").write_text("edited")
    assert "mine exists and is not empty" in generator("new", tmp_path / "mine").err
    assert (tmp_path / "mine/ops.yaml").read_text() == "edited"
    (tmp_path / "file").touch()
    assert "file: Not a directory" in generator("new", tmp_path / "file").err


@pytest.mark.slow
def test_the_project_installs_and_passes_as_it_stands(tmp_path):
    run(sys.executable, "-m", "opmux", "new", "fast_ops", cwd=tmp_path)
    install = ("install", "--no-build-isolation", "--no-deps", "--target", tmp_path / "site", ".")
    run(sys.executable, "-m", "pip", *install, cwd=tmp_path / "fast_ops")
    done = run(sys.executable, "-m", "pytest", cwd=tmp_path / "fast_ops", PYTHONPATH=tmp_path / "site")
    assert " 8 passed " in done.stdout


@pytest.mark.slow
def test_its_gpu_kernels_compile(tmp_path, monkeypatch):
    if not gpu.CUDA.compiler():
        pytest.skip("nvcc is not installed")
    generator("new", tmp_path / "mine")
    monkeypatch.chdir(tmp_path / "mine")
    generator("gen", "ops.yaml", "--heuristics=heuristics.yaml", "--namespace=mine", "--gpu=cuda", "--out=.")
    flags = ("-std=c++17", "--expt-relaxed-constexpr", "-DOPMUX_GPU_CUDA", "-I.", "-I", ROOT / "csrc/include")
    run(gpu.CUDA.compiler(), *flags, "-c", "kernels.cu")
    assert "void mine::kernels::mm_gpu<double>(" in run("nm", "--demangle", "--defined-only", "kernels.o").stdout
