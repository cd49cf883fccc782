"""The wheel, and a user's module on top of it, on the oldest Python, a recent one and a free-threaded one."""

import functools
import json
import sys
from pathlib import Path

import pytest

from support.building import (
    UNOPTIMISED,
    WHEEL_SETTINGS,
    WHEEL_VARIABLES,
    build,
    complaint,
    configure,
    run,
    run_python,
    write_files,
)
from support.consumer import FIND_PACKAGE, write_consumer
from support.tools import find_tool

HEURISTICS = '- {template: "mine::mm", params: [BM], heuristics: [{configs: [{BM: 64}]}]}'
TARGETS = """
opmux_add_library(ops NAMESPACE mine OPS ops.yaml HEURISTICS heuristics.yaml SOURCES kernels.cpp BACKENDS CPU)
opmux_add_python_module(mine LIBRARY ops)
opmux_install_python_module(mine DESTINATION .)
"""
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("python_versions")]


@pytest.fixture(scope="module")
def python_of(wheelhouse, tmp_path_factory):
    """Gives the interpreter of an environment of that version, with opmux built for it."""

    @functools.cache
    def make(version):
        folder = tmp_path_factory.mktemp("env")
        run(find_tool(f"python{version}"), "-m", "venv", folder)
        (sdist,) = wheelhouse.glob("opmux-*.tar.gz")
        install = ("install", "--no-cache-dir", *WHEEL_SETTINGS, sdist, "numpy", "pytest")
        run(folder / "bin/python", "-m", "pip", *install, **WHEEL_VARIABLES)
        return folder / "bin/python"

    return make


def configure_for(python, folder, targets, **options):
    cmake_dir = run(python.with_name("opmux"), "--cmake-dir").stdout.strip()
    write_consumer(folder, FIND_PACKAGE, targets)
    write_files(folder, {"heuristics.yaml": HEURISTICS})
    return configure(folder, folder / "build", f"-Dopmux_DIR={cmake_dir}", UNOPTIMISED, python=None, **options)


@pytest.mark.parametrize(
    ("version", "expected"),
    [("3.10", "3.10 with the GIL"), ("3.13", "3.13 with the GIL"), ("3.14t", "3.14 without the GIL")],
)
def test_smoke(version, expected, python_of, tmp_path):
    python = python_of(version)
    configure_for(python, tmp_path, TARGETS)
    build(tmp_path / "build")
    run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "site")

    smoke = Path(__file__).with_name("smoke.py")
    done = run(python, "-X", "dev", "-W", "error", smoke, PYTHONPATH=tmp_path / "site", timeout=300)
    assert (done.stdout, done.stderr) == (f"{expected}\n", "")


def test_load_on_the_oldest_python(python_of):
    code = """
        import opmux
        print(opmux.load_inline("old", "- func: f() -> int", "int64_t old::kernels::f() { return 3; }").f())
    """
    assert run_python(code, python_of("3.10")).stdout == "3\n"


def test_a_free_threaded_python_has_no_stable_abi(python_of, tmp_path):
    done = configure_for(python_of("3.14t"), tmp_path, TARGETS.replace("ops)", "ops STABLE_ABI)"), status=1)
    assert "STABLE_ABI cannot be used with a free-threaded Python, which does not load abi3" in complaint(done)


@pytest.fixture(scope="module")
def new_wheel(tmp_path_factory):
    """The wheel of a project from `opmux new`, built once with the Python that runs the tests."""
    project = tmp_path_factory.mktemp("new") / "fast_ops"
    run(sys.executable, "-m", "opmux", "new", project)
    run(sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", ".", cwd=project)
    (wheel,) = project.glob("*.whl")
    return wheel


def test_a_new_projects_wheel_keeps_to_the_stable_abi(new_wheel):
    assert "-cp310-abi3-" in new_wheel.name
    report = json.loads(run(sys.executable, "-m", "abi3audit", "--strict", "--report", new_wheel).stdout)
    (module,) = report["specs"][str(new_wheel)]["wheel"]
    assert (module["name"], module["result"]["is_abi3"]) == ("fast_ops.abi3.so", True)


@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_that_one_wheel_passes_its_tests_on_other_pythons(new_wheel, python_of, version):
    run(python_of(version), "-m", "pip", "install", "--no-index", new_wheel)
    assert " 8 passed " in run(python_of(version), "-m", "pytest", cwd=new_wheel.parent).stdout
