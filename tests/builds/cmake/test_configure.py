"""Mistakes stop the configure step with a sentence that names them."""

import pytest

from support.building import ROOT, complaint, configure
from support.consumer import write_consumer

pytestmark = pytest.mark.slow
LIBRARY = "opmux_add_library(mine OPS ops.yaml SOURCES kernels.cpp)\n"
MODULE = LIBRARY + "opmux_add_python_module(module LIBRARY mine)\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Shared, so that the compiler is probed once."""
    return tmp_path_factory.mktemp("configure")


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ("opmux_add_library(mine)", "OPS must name at least one operator file"),
        ("opmux_add_library(mine OPS missing.yaml)", "`missing.yaml`, after OPS, is neither a file nor a keyword"),
        ("opmux_add_library(mine OPS ops.yaml SOURCE kernels.cpp)", "`SOURCE`, after OPS, is neither"),
        ("opmux_add_library(mine OPS ops.yaml SOURCES kernels.cpp SHARD 2)", "`SHARD`, after SOURCES, is neither"),
        ("opmux_add_library(mine OPS ops.yaml SOURCES missing.cpp)", "Cannot find source file: missing.cpp"),
        ("opmux_add_library(mine OPS ops.yaml BACKENDS CPU SOURCE kernels.cpp)", "unknown backend `SOURCE`"),
        ("opmux_add_library(mine OPS ops.yaml SHARDS many)", "SHARDS must be a number from 1 to 256, not `many`"),
        ("opmux_add_library(mine OPS ops.yaml SHARDS 0)", "SHARDS must be a number from 1 to 256, not `0`"),
        ("opmux_add_library(mine STATIK OPS ops.yaml)", "unknown argument `STATIK`"),
        ("opmux_add_library(my-ops OPS ops.yaml)", "`my-ops` is not an identifier; give one with NAMESPACE"),
        ("opmux_add_library(mine OPS ops.yaml STATIC SHARED)", "STATIC or SHARED, not both"),
        ("opmux_add_library(more EXTENDS mine)", "EXTENDS must name a target made by opmux_add_library()"),
        (LIBRARY + "opmux_add_python_module(module LIBRARY other)", "LIBRARY must name a target made by"),
        (LIBRARY + "opmux_add_python_module(module LIBRARY mine OUTPUT_NAME)", "OUTPUT_NAME needs a value"),
        (
            MODULE.replace("mine)", "mine STABLE_ABI BINDINGS main.cpp)"),
            "STABLE_ABI cannot be used with BINDINGS, since",
        ),
        (
            "set(SKBUILD_SABI_COMPONENT ON)\n" + MODULE.replace("mine)", "mine BINDINGS main.cpp)"),
            "Remove wheel.py-api",
        ),
        (MODULE.replace("mine)", "mine BINDINGS main.cpp STABLE)"), "`STABLE`, after BINDINGS, is neither"),
        (LIBRARY + "opmux_install_library(other)", "must name a target made by opmux_add_library(), not `other`"),
        (LIBRARY + "opmux_install_library(mine EXPORTS set)", "unknown argument `EXPORTS`"),
        (LIBRARY + "opmux_install_python_module(mine DESTINATION .)", "made by opmux_add_python_module(), not `mine`"),
        (MODULE + "opmux_install_python_module(module)", "DESTINATION must name the folder of the parent package"),
    ],
)
def test_wrong_arguments(folder, targets, message):
    write_consumer(folder, ROOT, targets)
    assert message in complaint(configure(folder, folder / "build", status=1))


@pytest.mark.parametrize(("present", "missing"), [((), "PyYAML"), (("yaml",), "pybind11")])
def test_a_missing_package_comes_with_the_command_that_installs_it(tmp_path, python_with, present, missing):
    python = python_with(*present)
    write_consumer(tmp_path, ROOT, MODULE)
    assert (
        f'"{python}" -m pip install {missing}'
        in configure(tmp_path, tmp_path / "build", python=python, status=1).stderr
    )
