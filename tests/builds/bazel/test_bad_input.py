"""Each mistake in a BUILD file, a flag or the machine's set-up gets a sentence that names it."""

import sys

import pytest

from support.building import run, write_files

pytestmark = pytest.mark.slow
HEAD = """
load("@opmux//tools/bazel:defs.bzl", "opmux_library", "opmux_python_module")
filegroup(name = "other")
"""
MISTAKES = {
    'opmux_library(name = "x", opz = ["ops.yaml"])': "opmux_library(x): unknown argument `opz`",
    'opmux_library(name = "x")': "opmux_library(x): `ops` must name at least one operator file.",
    'opmux_library(name = "x", ops = ["absent.yaml"])': "missing input file '//mistake:absent.yaml'",
    'opmux_library(name = "x", ops = ["wrong.yaml"])': "mistake/wrong.yaml:1:11: error: `double` is a C++ type",
    'opmux_library(name = "my-ops", ops = ["ops.yaml"])': "`my-ops` is not an identifier; give one with `namespace`.",
    'opmux_library(name = "x", ops = ["ops.yaml"], namespace = "1st")': "`1st` is not an identifier",
    'opmux_library(name = "x", ops = ["ops.yaml"], shards = 0)': "`shards` must be a number from 1 to 256, not 0.",
    'opmux_library(name = "x", ops = ["ops.yaml"], backends = ["CUDO"])': "unknown backend `CUDO`",
    'opmux_library(name = "x", ops = ["ops.yaml"], extends = ":other")': "`ops` and `select` are those of `:other`.",
    'opmux_library(name = "x", extends = ":other")': "`extends` must name a target made by opmux_library(), not `",
    'opmux_python_module(name = "x", librari = ":other")': "opmux_python_module(x): unknown argument `librari`",
    'opmux_python_module(name = "x")': "opmux_python_module(x): `library` must name a target made by opmux_library().",
    'opmux_python_module(name = "x", library = ":other")': "made by opmux_library(), not `@@//mistake:other`.",
    'opmux_python_module(name = "x", library = ":other", stable_abi = True, bindings = ["a.cpp"])': (
        "`stable_abi` cannot be used with `bindings`, since pybind11"
    ),
    'opmux_python_module(name = "x.y", library = ":other")': "`x.y` is not an identifier; give one with `output_name`.",
}


@pytest.mark.parametrize("rule", MISTAKES)
def test_a_mistake_in_a_build_file(bazel, rule):
    folder = bazel.module / "mistake"
    write_files(folder, {"BUILD.bazel": HEAD + rule, "ops.yaml": "[]", "wrong.yaml": "- func: f(double x) -> int"})
    try:
        assert MISTAKES[rule] in bazel("build", "//mistake:all", status=1).stderr
    finally:
        (folder / "BUILD.bazel").unlink()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--@opmux//:gpu=nvidia", "--@opmux//:gpu must be none, cuda or rocm, not `nvidia`."),
        ("--@opmux//:gpu=cuda --repo_env=CUDACXX=/absent/nvcc", "the compiler `/absent/nvcc` was not found"),
        ("--@opmux//:gpu=rocm --repo_env=HIPCXX=/absent/clang++", "the compiler `/absent/clang++` was not found"),
        ("--repo_env=OPMUX_PYTHON=/absent/python", "opmux needs Python, but `/absent/python` was not found"),
    ],
)
def test_a_mistake_in_the_options(bazel, options, message):
    assert message in bazel("build", "--nobuild", *options.split(), "//:demo", status=1).stderr


def test_a_missing_package_is_named_with_the_command_that_installs_it(bazel, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    python = tmp_path / "bin/python"
    options = ("--nobuild", "--keep_going", f"--repo_env=OPMUX_PYTHON={python}")
    errors = bazel("build", *options, "//:demo_python", status=1).stderr
    assert f'"{python}" -m pip install PyYAML' in errors
    assert f'"{python}" -m pip install pybind11' in errors
