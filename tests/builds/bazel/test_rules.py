"""What the rules build."""

import re
import sys
import textwrap

import pytest

import opmux
from support import gpu
from support.building import ROOT, run, run_python

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def built(bazel):
    bazel("build", "//...")
    return bazel.bin


def test_the_module_has_the_version_of_the_package():
    for module in ("MODULE.bazel", "examples/bazel/MODULE.bazel"):
        assert re.search(r'name = "opmux",\s+version = "(.*)"', (ROOT / module).read_text())[1] == opmux.__version__


def test_the_example_passes_its_cpp_test(bazel, built):
    assert "1 test passes" in bazel("test", "//:axpy_test").stdout


def test_the_example_runs_from_python(bazel, built):
    assert run(sys.executable, bazel.module / "main.py", PYTHONPATH=built).stdout.endswith("= [12. 24. 36.]\n")
    assert "def axpy(" in (built / "demo.pyi").read_text()


def test_a_module_prefers_an_installed_opmux(built):
    assert run_python("import demo, opmux; print(opmux.__file__)", cwd=built).stdout.startswith(sys.prefix)


def test_a_module_needs_only_its_runfiles(bazel, built):
    assert "1 test passes" in bazel("test", "//features:runfiles_test", f"--test_env=PYTHON={sys.executable}").stdout


def test_a_stable_abi_module_and_one_with_bindings_share_their_library(built):
    code = "import mine, bound; print(mine.__file__, bound.twice_the_answer(), bound.answer is mine.answer)"
    assert run_python(code, cwd=built / "features").stdout.endswith("/mine.abi3.so 84 True\n")
    stubs = [(built / f"features/{name}.pyi").read_text() for name in ("mine", "bound")]
    assert [("def answer(" in stub, "def __getattr__(" in stub) for stub in stubs] == [(True, False), (True, True)]


def test_another_build_of_a_library_is_refused(bazel, built):
    bazel("build", "//features:other_build")
    refusal = run_python("import mine, other_build", cwd=built / "features", status=1).stderr
    assert re.search(
        r"ImportError: \S+/other_build.so has another build of the library mine than \S+/mine.abi3", refusal
    )


def test_the_hash_of_a_build_covers_its_deps(bazel):
    actions = bazel("aquery", 'mnemonic("OpmuxHash", //features:other_build_opmux_build_hash)').stdout
    assert re.search(r"Inputs: .*/by_name\.pic\.o", actions)


def test_a_module_exports_only_its_entry_point(built):
    assert run("nm", "-D", "--defined-only", "-j", built / "demo.so").stdout == "PyInit_demo\n"


@pytest.mark.parametrize("library", ["whole", "selected"])
def test_operators_survive_through_another_library(built, library):
    assert run(built / f"features/{library}_app", "mine::answer").stdout == "42"


def test_a_selection_leaves_the_rest_out_of_the_binary(built):
    whole, selected = (run("nm", "-C", built / "features" / name).stdout for name in ("whole_app", "libselected.so"))
    assert ("kernels::spare_cpu" in whole, "kernels::spare_cpu" in selected) == (True, False)
    assert "kernels::answer_cpu" in selected
    assert "select.yaml leaves it out" in run(built / "features/selected_app", "mine::spare", status=1).stdout


def test_a_shared_library_registers_when_it_is_opened(built):
    code = "import ctypes, opmux; ctypes.CDLL('features/libselected.so'); print(opmux.ops.mine.answer())"
    assert run_python(code, cwd=built).stdout == "42\n"


def test_a_library_adds_a_backend_to_another(built):
    assert run(built / "backend/main").stdout == "on sim:1: 20 40 60\n"
    code = "import sim, opmux; print(sim.add(*[opmux.empty([3], 'float32', 'sim:1')] * 2).device)"
    assert run_python(code, cwd=built / "backend").stdout == "sim:1\n"


def test_a_kernel_that_is_not_defined_fails_the_link_by_name(bazel, built):
    assert "incomplete::kernels::answer_cpu()" in bazel("build", "//features:incomplete_python", status=1).stderr


def test_a_comment_in_the_yaml_compiles_nothing(bazel, built):
    with (bazel.module / "ops.yaml").open("a") as file:
        file.write("# a comment\n")
    assert [action["mnemonic"] for action in bazel.actions("//:all")] == ["OpmuxGenerate"]


def test_an_edit_to_the_heuristics_compiles_only_generated_code(bazel, built):
    path = bazel.module / "features/heuristics.yaml"
    path.write_text(path.read_text().replace("mine::tile", "mine::edited"))
    try:
        actions = bazel.actions("//features:whole_app")
        compiled = [" ".join(action["commandArgs"]) for action in actions if action["mnemonic"] == "CppCompile"]
        assert compiled
        assert not [command for command in compiled if "translation-units" not in command]
    finally:
        path.write_text(path.read_text().replace("mine::edited", "mine::tile"))
        bazel("build", "//...")


def test_a_second_checkout_takes_every_action_from_the_disk_cache(bazel, built, new_workspace, tmp_path):
    (tmp_path / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (tmp_path / "python").chmod(0o755)
    with new_workspace(python=tmp_path / "python") as second:
        actions = second.actions("//...")
    assert sum(action["mnemonic"] == "OpmuxGenerate" for action in actions) == 5
    assert {action["runner"] for action in actions} == {"disk cache hit"}


@pytest.mark.parametrize("vendor", gpu.VENDORS, ids=str)
def test_a_gpu_build_has_its_own_kernels_and_those_of_other_rules(bazel, built, vendor):
    if not vendor.compiler():
        pytest.skip(f"no compiler for {vendor}")
    architecture = vendor.architectures[0]
    options = [f"--@opmux//:gpu={vendor}", f"--@opmux//:gpu_architectures={architecture}"]
    debian = {"HIPCXX": vendor.compiler(), "HIPFLAGS": gpu.DEBIAN_HIP["CMAKE_HIP_FLAGS"]}
    variables = debian if vendor.compiler() == gpu.DEBIAN_CLANG else {}
    bazel("test", *options, "//:all", "//features:elsewhere_python", **variables)

    assert architecture.encode() in (built / "demo.so").read_bytes()
    code = """
        import demo, opmux
        from features import elsewhere_python
        print(demo.version.cuda, demo.version.hip, elsewhere_python.widest_warp())
        assert (opmux.version.cuda, opmux.version.hip) == (demo.version.cuda, demo.version.hip)
    """
    printed = run(sys.executable, "-S", "-c", textwrap.dedent(code), cwd=built).stdout
    assert re.fullmatch(r"\d+\.\d+ None 32\n" if vendor is gpu.CUDA else r"None \d+\.\d+ 64\n", printed)
