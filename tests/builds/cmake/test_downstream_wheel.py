"""A scikit-build-core project that depends on opmux, and its modules beside those of other builds."""

import re
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import opmux
from support.building import ROOT, run, run_python, write_files
from support.consumer import FIND_PACKAGE, KERNELS, write_consumer

pytestmark = pytest.mark.slow
ABI = opmux._core.ABI
PYPROJECT = f"""
    [build-system]
    requires = ["scikit-build-core", "opmux~={opmux.__version__}"]
    build-backend = "scikit_build_core.build"

    [project]
    name = "mine"
    version = "1.0"
    dependencies = ["opmux~={opmux.__version__}"]

    [tool.scikit-build]
    cmake.build-type = "Debug"  # so that every path has a way into the binaries
    install.strip = false
"""
TARGETS = """
opmux_add_library(ops SHARED NAMESPACE mine OPS ops.yaml SOURCES kernels.cpp SHARDS 2)
opmux_add_python_module(_ops LIBRARY ops)
opmux_install_python_module(_ops DESTINATION mine)

# The other way: one file, which has only its RPATH to go by.
opmux_add_library(empty OPS empty.yaml BACKENDS CPU)
opmux_add_python_module(plain LIBRARY empty)
install(TARGETS plain DESTINATION .)
"""


def write_project(folder):
    write_consumer(folder, FIND_PACKAGE, TARGETS)
    files = {"pyproject.toml": PYPROJECT, "empty.yaml": "[]", "src/mine/__init__.py": "from ._ops import *"}
    write_files(folder, files)


@pytest.fixture(scope="module")
def dist(wheelhouse, tmp_path_factory):
    """Holds the sdist, and the wheel that was built from it, each in an isolated environment."""
    folder = tmp_path_factory.mktemp("downstream")
    write_project(folder / "my project")
    (folder / "temporary").mkdir()
    variables = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": wheelhouse, "TMPDIR": folder / "temporary", "CCACHE_DISABLE": 1}
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", folder / "my project", **variables)
    return folder / "dist"


@pytest.fixture(scope="module")
def repaired(dist):
    auditwheel = (sys.executable, "-m", "auditwheel", "repair", "--exclude", "libopmux_*.so")
    run(*auditwheel, "--wheel-dir", dist / "repaired", *dist.glob("*.whl"))
    (wheel,) = (dist / "repaired").iterdir()
    return wheel


@pytest.fixture(scope="module")
def python(repaired, python_with, pip_install):
    """A fresh environment, in which opmux is only the wheel's dependency."""
    python = python_with()
    pip_install(python, repaired)
    return python


def members(archive):
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as opened:
            return {name: opened.read(name) for name in opened.namelist()}
    with tarfile.open(archive) as opened:
        return {member.name: opened.extractfile(member).read() for member in opened if member.isfile()}


@pytest.mark.parametrize("pattern", ["mine-*.whl", "mine-*.tar.gz", "opmux-*.whl", "opmux-*.tar.gz"])
def test_no_path_of_the_build_machine_is_in_an_archive(dist, wheelhouse, pattern):
    (archive,) = (*dist.glob(pattern), *wheelhouse.glob(pattern))
    places = (dist.parents[1], ROOT, Path(sys.base_prefix, "include/python"))
    found = [(name, place) for name, data in members(archive).items() for place in places if bytes(place) in data]
    assert not found


def test_auditwheel_accepts_the_wheel_and_bundles_nothing(repaired):
    assert "manylinux" in repaired.name
    binaries = {re.sub(r"\.cpython.*", "", name) for name in members(repaired) if ".so" in name}
    assert binaries == {"mine/_ops/_ops", "mine/_ops/libops.so", "plain"}


def test_the_modules_run_in_a_fresh_environment(python):
    code = "import mine, pickle; print(mine.answer(), mine._ops.__name__, pickle.loads(pickle.dumps(mine.answer))())"
    assert run_python(code, python).stdout == "42 mine._ops 42\n"
    assert run_python("import plain; print(plain.version.cuda)", python).stdout == "None\n"


def test_the_stub_reaches_a_type_checker(python, tmp_path):
    check = ("-m", "mypy", f"--python-executable={python}", "-c", "import mine._ops; reveal_type(mine._ops.spare())")
    assert re.search('Revealed type is "(builtins.)?str"', run(sys.executable, *check, cwd=tmp_path).stdout)


def test_opmux_may_be_installed_in_another_folder(repaired, wheel_python, pip_install, tmp_path):
    pip_install(wheel_python, "--no-deps", "--target", tmp_path, repaired)
    assert run_python("import mine; print(mine.answer())", wheel_python, PYTHONPATH=tmp_path).stdout == "42\n"


@pytest.mark.parametrize("visibility", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize("order", ["mine, demo", "demo, mine", "plain, demo, mine"])
def test_a_wheel_and_a_subproject_share_one_registry(python, built, order, visibility):
    code = f"""
        import os, sys
        sys.setdlopenflags(os.RTLD_NOW | os.{visibility})
        import {order}, opmux
        print(opmux.ops.mine.answer(), opmux.ops.demo.scale(opmux.empty(3)).shape)
        with opmux.override_kernel("mine::answer", "CPU", lambda: 1), opmux.record() as calls:
            print(mine.answer(), demo.scale(opmux.empty(2)).shape, calls.operators())
        print(len({{line.split(None, 5)[5] for line in open("/proc/self/maps") if "libopmux" in line}}))
    """
    printed = run_python(code, python, PYTHONPATH=built / "lib").stdout
    assert printed == "42 (3,)\n1 (2,) ['demo::scale', 'mine::answer']\n1\n"


@pytest.fixture(scope="module")
def python_of_next_abi(repaired, python_with, pip_install):
    """Its opmux imitates a later release: the library has another name, and _core another number."""
    python = python_with()
    pip_install(python, repaired)
    (package,) = python.parents[1].glob("lib/*/site-packages/opmux")
    old, new = f"libopmux_{ABI}.so", f"libopmux_{ABI + 1}.so"
    run("patchelf", "--set-soname", new, (package / "lib" / old).rename(package / "lib" / new))
    run("patchelf", "--replace-needed", old, new, *package.glob("_core.*.so"))
    with (package / "__init__.py").open("a") as file:
        file.write("from . import _core\n_core.ABI += 1\n")
    return python


@pytest.mark.parametrize("visibility", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize("modules", ["mine", "demo", "opmux, demo"])
def test_an_incompatible_runtime_is_refused_with_a_sentence(python_of_next_abi, built, modules, visibility):
    code = f"import os, sys; sys.setdlopenflags(os.RTLD_NOW | os.{visibility}); import {modules}"
    done = run_python(code, python_of_next_abi, PYTHONPATH=built / "lib", status=1)
    sentence = rf"ImportError: \S+ was built for opmux \S+ \(ABI {ABI}\), but .* \(ABI {ABI + 1}\); rebuild "
    assert re.match(sentence, done.stderr.splitlines()[-1])


def test_a_missing_runtime_is_named(repaired, python_with, pip_install):
    python = python_with()
    pip_install(python, "--no-deps", repaired)
    refusal = f"ImportError: mine._ops needs the package opmux {opmux.__version__}; install it\n"
    assert run_python("import mine", python, status=1).stderr.endswith(refusal)


def test_an_editable_install_follows_the_sources(python_with, pip_install, tmp_path):
    python = python_with()
    write_project(tmp_path)
    pip_install(python, "opmux", "scikit-build-core")
    settings = ("-Cbuild-dir=build", "-Ceditable.rebuild=true", "-Ceditable.verbose=false")
    pip_install(python, "--no-build-isolation", *settings, "--editable", tmp_path)
    assert run_python("import mine; print(mine.answer())", python).stdout == "42\n"
    edits = {"kernels.cpp": KERNELS.replace("42", "43"), "src/mine/__init__.py": "from ._ops import answer as ask"}
    write_files(tmp_path, edits)
    assert run_python("import mine; print(mine.ask())", python).stdout == "43\n"
