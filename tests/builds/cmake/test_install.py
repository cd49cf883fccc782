"""opmux, installed outside the checkout, in an environment that has neither torch nor NumPy."""

import sys
from pathlib import Path

import pytest

import opmux
from support.building import ROOT, WHEEL_SETTINGS, WHEEL_VARIABLES, run, run_python

SMOKE_TEST = """
    import importlib.util, opmux
    assert not importlib.util.find_spec("numpy") and not importlib.util.find_spec("torch")
    print(opmux.stdops.add(opmux.empty((2, 1)), opmux.empty(3)).shape)
"""
WITH_NUMPY = "import numpy, opmux.stdops; print(opmux.stdops.add(numpy.ones(2), numpy.arange(2.0)))"


@pytest.fixture
def git_python(checkout, python_with, tmp_path):
    repository, python = tmp_path / "opmux.git", python_with()
    identity = ("-c", "user.name=test", "-c", "user.email=test@test")
    for command in (["init"], ["add", "."], ["commit", "--message=Test"]):
        run("git", f"--git-dir={repository}", f"--work-tree={checkout}", *identity, *command, cwd=checkout)
    pip = (sys.executable, "-m", "pip", "--python", python)
    run(*pip, "install", *WHEEL_SETTINGS, f"git+{repository.as_uri()}", **WHEEL_VARIABLES)
    return python


@pytest.mark.slow
@pytest.mark.parametrize("environment", ["wheel_python", "git_python"])
def test_installed_package(environment, request, tmp_path):
    python = request.getfixturevalue(environment)
    assert run_python(SMOKE_TEST, python, cwd=tmp_path).stdout == "(2, 3)\n"
    numpy_home = Path(opmux.__file__).parents[1]
    assert run_python(f"import sys; sys.path.append({str(numpy_home)!r}); {WITH_NUMPY}", python).stdout == "[1. 2.]\n"

    command = python.with_name("opmux")
    assert run(command, "--version").stdout == f"opmux {opmux.__version__}\n"
    run(command, "gen", ROOT / "examples/quickstart/ops.yaml", "--namespace", "demo", "--out", "out", cwd=tmp_path)
    include = run(command, "--include-dir").stdout.strip()
    assert include.startswith(str(python.parents[1]))
    run("c++", "-std=c++17", "-fsyntax-only", "-Iout", "-I", include, "out/RegisterCPU.cpp", cwd=tmp_path)


def test_no_array_library_is_imported_unasked(built):
    code = """
        import sys, demo, opmux.stdops
        demo.add(opmux.empty(2), opmux.empty(2))
        try:
            demo.add(object(), 1)
        except TypeError:
            print([name for name in ("numpy", "torch", "yaml") if name in sys.modules])
    """
    assert run_python(code, PYTHONPATH=built / "lib").stdout == "[]\n"


def test_nothing_links_torch(built):
    binaries = [*Path(opmux.__file__).parent.rglob("*.so"), *(built / "lib").glob("*.so")]
    assert len(binaries) > 6
    for binary in binaries:
        dynamic = run("readelf", "--wide", "--dynamic", "--dyn-syms", "--demangle", binary).stdout
        assert "libc.so" in dynamic or "libopmux" in dynamic
        assert not [word for word in ("libtorch", "libc10", " at::", " c10::", " torch::", "aoti_") if word in dynamic]
