"""All of PyTorch's operators give code that compiles without a warning."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.building import ROOT, run
from support.generator import generator, native_functions

pytestmark = pytest.mark.slow
FLAGS = ("-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT / 'csrc/include'}")


def test_every_generated_file_compiles(tmp_path):
    # An outside backend that supports each operator with no overload name, from which many forms are derived.
    names = re.findall(r"^- func: (\w+)\(", native_functions().read_text(), re.MULTILINE)
    (tmp_path / "outside.yaml").write_text(f"backend: XLA\ncpp_namespace: x\ndevice_guard: True\nsupported: {names}")
    inputs = (native_functions(), "--backend-file", tmp_path / "outside.yaml")
    assert generator("gen", *inputs, "--namespace", "aten", "--out", tmp_path).status == 0

    (tmp_path / "caller.cpp").write_text("#include <aten/ops.h>\n")
    sources = sorted(tmp_path.glob("*.cpp"), key=lambda path: -path.stat().st_size)
    assert {"RegisterCPU.cpp", "RegisterMeta.cpp", "Register_outside.cpp"} < {source.name for source in sources}
    compiler = [*os.environ.get("CMAKE_CXX_COMPILER_LAUNCHER", "").split(), os.environ.get("CXX", "c++")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(lambda source: run(*compiler, *FLAGS, "-I.", "-c", source.name, cwd=tmp_path), sources)
        assert [result.stderr for result in results] == [""] * len(sources)
