"""Dependencies point one way; docs/architecture.md draws them."""

import ast
import re
import sys
from importlib.util import resolve_name

import pytest

from support.building import ROOT

GENERATOR = ROOT / "tools" / "opmux_gen"
MAY_IMPORT = {"model": set(), "frontend": {"model"}, "lower": {"model"}, "emit": {"lower", "model"}}
CORE_HEADERS = {
    *("config", "device", "device_interface", "dim", "dlpack", "dtype", "elementwise", "error", "meta", "scalar"),
    *("span", "strided", "tensor", "detail/overlap", "detail/small_vector", "detail/tensor_impl", "detail/text"),
    *("detail/platform", "detail/expression", "detail/architecture"),
    *("floats", "parallel", "random"),
}


def imports(folder):
    """The full name of each module that the generator's files in `folder` import, as a list of its parts."""
    for path in folder.rglob("*.py"):
        package = ".".join(path.parent.relative_to(GENERATOR.parent).parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield resolve_name("." * node.level + (node.module or ""), package).split(".")
            elif isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)


def includes(folder, but=None):
    files = [path for path in (ROOT / "csrc" / folder).rglob("*") if path.suffix in (".h", ".cpp") and path.name != but]
    assert files
    return {name for path in files for name in re.findall(r'#include [<"](.+)[>"]', path.read_text())}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_generator_layers(layer):
    assert {name[1] for name in imports(GENERATOR / layer) if name[0] == "opmux_gen"} - {layer} == MAY_IMPORT[layer]


def test_the_generator_needs_only_pyyaml():
    assert {name[0] for name in imports(GENERATOR)} - sys.stdlib_module_names == {"opmux_gen", "yaml"}


@pytest.mark.parametrize("layer", ["model", "lower", "emit"])
def test_only_the_frontend_and_the_writer_touch_files(layer):
    assert not [path for path in (GENERATOR / layer).rglob("*.py") if re.search(r"\bopen\(", path.read_text())]


def test_the_platform_layer_knows_only_errors_and_spans():
    ours = {name for name in includes("platform") if name.startswith(("opmux/", "../"))}
    assert ours == {"opmux/detail/platform.h", "opmux/error.h", "opmux/span.h"}


@pytest.mark.parametrize("folder", sorted({path.parent.name for path in ROOT.glob("csrc/*/*")} - {"platform"}))
def test_only_the_platform_layer_includes_system_headers(folder):
    """The standard library's headers have no suffix."""
    own = {path.name for path in (ROOT / "csrc" / folder).rglob("*.h")}
    allowed = ("opmux/", "../", "stdops/", "cuda_", "hip/", "pybind11/", "Python.h", "structmember.h")
    others = [name for name in includes(folder) if name.endswith(".h") and name.rpartition("/")[2] not in own]
    assert not [name for name in others if not name.startswith(allowed)]


def test_core_knows_no_other_part():
    ours = {name for name in includes("core") if name.startswith(("opmux/", "../"))}
    assert ours <= {f"opmux/{name}.h" for name in CORE_HEADERS}


@pytest.mark.parametrize("folder", ["dispatch", "heuristics"])
def test_what_the_tuner_builds_on_does_not_know_it(folder):
    assert not [name for name in includes(folder) if "tuning" in name]


@pytest.mark.parametrize("folder", ["include", "platform", "core", "dispatch", "heuristics", "tuning", "stdops"])
def test_only_the_bindings_know_python_and_nothing_knows_a_framework(folder):
    names = includes(folder, but="pybind11.h")  # that header is for an author's own bindings
    assert not [name for name in names if re.search("python|pybind|torch|aten|c10|jax|xla", name, re.IGNORECASE)]


@pytest.mark.parametrize("adapter", ["torch", "jax"])
def test_an_adapter_includes_nothing_of_the_runtimes_sources(adapter):
    assert not [name for name in includes(adapter) if name.startswith("../")]


def test_the_bundled_library_sees_only_public_headers_and_the_platform_layer():
    private = {name for name in includes("stdops") if "detail/" in name or name.startswith("../")}
    assert private == {"opmux/detail/platform.h"}


@pytest.mark.parametrize("unit", sorted(ROOT.glob("csrc/**/unit.cpp")), ids=lambda unit: unit.parent.name)
def test_a_unit_includes_every_source_of_its_folder(unit):
    sources = sorted(path.name for path in unit.parent.glob("*.cpp") if path != unit)
    assert re.findall(r'#include "(.+)"', unit.read_text()) == sources
