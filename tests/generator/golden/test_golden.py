"""expected/ is the whole output for a small library. After a deliberate change, run with --update-golden."""

import os
import shutil
import sys
from pathlib import Path

import opmux
from support.building import ROOT, run
from support.generator import COMMAND

HERE = Path(__file__).parent
EXPECTED = HERE / "expected"
GEN = ("gen", "ops.yaml", "--namespace=golden", "--select=select.yaml", "--backend-file=toy.yaml")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("[!.]*.*")}


def test_the_output_is_the_golden_files(tmp_path, request):
    run(*COMMAND, *GEN, "--out", tmp_path, cwd=HERE)
    if request.config.getoption("--update-golden"):
        shutil.rmtree(EXPECTED, ignore_errors=True)
        shutil.copytree(tmp_path, EXPECTED, ignore=shutil.ignore_patterns(".*"))
    assert contents(tmp_path) == contents(EXPECTED)


def test_the_golden_files_compile_and_run_against_the_installed_package(tmp_path):
    include = run(sys.executable, "-m", "opmux", "--include-dir").stdout.strip()
    [runtime] = (Path(opmux.__file__).parent / "lib").iterdir()
    flags = ("-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror", "-I", EXPECTED, "-I", include)
    sources = (HERE / "main.cpp", *EXPECTED.glob("*.cpp"))
    run(
        os.environ.get("CXX", "c++"), *flags, *sources, runtime, f"-Wl,-rpath,{runtime.parent}", "-o", tmp_path / "main"
    )
    assert run(tmp_path / "main").stdout.splitlines() == [
        "4.5 3 3 1",
        "golden::unselected is not in this build: the selection in select.yaml leaves it out",
    ]


def test_the_tables_need_no_code_at_load(tmp_path):
    """Else a call from another file's static initialiser could find them empty. It is the compiler's choice."""
    (tmp_path / "unit.cpp").write_text("".join(f'#include "{path}"\n' for path in EXPECTED.glob("Register*.cpp")))
    flags = ("-std=c++17", "-I", EXPECTED, "-I", ROOT / "csrc/include", "-S", "-o", "-")
    assembly = run(os.environ.get("CXX", "c++"), *flags, tmp_path / "unit.cpp").stdout
    assert "cpu_kernels_rows" in assembly
    assert ".init_array" not in assembly
