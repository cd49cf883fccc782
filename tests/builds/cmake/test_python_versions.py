"""The wheel, and a user's module on top of it, on the oldest Python, a recent one and a free-threaded one."""

from pathlib import Path

import pytest

from support.building import UNOPTIMISED, WHEEL_SETTINGS, WHEEL_VARIABLES, build, configure, run, write_files
from support.consumer import FIND_PACKAGE, write_consumer
from support.tools import find_tool

HEURISTICS = '- {template: "mine::mm", params: [BM], heuristics: [{configs: [{BM: 64}]}]}'
TARGETS = """
opmux_add_library(ops NAMESPACE mine OPS ops.yaml HEURISTICS heuristics.yaml SOURCES kernels.cpp BACKENDS CPU)
opmux_add_python_module(mine LIBRARY ops)
opmux_install_python_module(mine DESTINATION .)
"""


@pytest.mark.slow
@pytest.mark.xdist_group("python_versions")
@pytest.mark.parametrize(
    ("version", "expected"),
    [("3.10", "3.10 with the GIL"), ("3.13", "3.13 with the GIL"), ("3.14t", "3.14 without the GIL")],
)
def test_smoke(version, expected, wheelhouse, tmp_path):
    run(find_tool(f"python{version}"), "-m", "venv", tmp_path / "env")
    python = tmp_path / "env/bin/python"
    (sdist,) = wheelhouse.glob("opmux-*.tar.gz")
    run(python, "-m", "pip", "install", "--no-cache-dir", *WHEEL_SETTINGS, sdist, "numpy", **WHEEL_VARIABLES)

    cmake_dir = run(python.with_name("opmux"), "--cmake-dir").stdout.strip()
    write_consumer(tmp_path, FIND_PACKAGE, TARGETS)
    write_files(tmp_path, {"heuristics.yaml": HEURISTICS})
    configure(tmp_path, tmp_path / "build", f"-Dopmux_DIR={cmake_dir}", UNOPTIMISED, python=None)
    build(tmp_path / "build")
    run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "site")

    smoke = Path(__file__).with_name("smoke.py")
    done = run(python, "-X", "dev", "-W", "error", smoke, PYTHONPATH=tmp_path / "site", timeout=300)
    assert (done.stdout, done.stderr) == (f"{expected}\n", "")
