"""Registration survives the linker, a selection shrinks the binary, and a module stands on its own."""

import shutil
import sys
import sysconfig

import pytest

from support.building import ROOT, build, configure, run, run_python, write_files
from support.consumer import KERNELS, write_consumer

pytestmark = pytest.mark.slow
KINDS = [f"{kind}_{lto}" for kind in ("STATIC", "SHARED") for lto in ("OFF", "ON")]
HELPER = "int helper() { return %d; }"
TARGETS = """
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
foreach(kind STATIC SHARED)
  foreach(lto OFF ON)
    set(name ${kind}_${lto})
    opmux_add_library(ops_${name} NAMESPACE mine OPS ops.yaml SOURCES kernels.cpp ${kind})
    add_library(middle_${name} STATIC by_name.cpp)
    target_link_libraries(middle_${name} PRIVATE ops_${name})
    add_executable(app_${name} main.cpp)
    target_link_libraries(app_${name} PRIVATE middle_${name})
    set_target_properties(ops_${name} middle_${name} app_${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${lto})
  endforeach()
endforeach()

add_executable(diamond main.cpp)
target_link_libraries(diamond PRIVATE middle_STATIC_OFF ops_STATIC_OFF)

opmux_add_python_module(whole LIBRARY ops_STATIC_OFF)
opmux_add_python_module(same_again LIBRARY ops_STATIC_OFF STABLE_ABI)
opmux_add_library(edited NAMESPACE mine OPS ops.yaml SOURCES edited.cpp)
opmux_add_python_module(other_build LIBRARY edited)
add_library(helper STATIC helper.cpp)
set_target_properties(helper PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(edited PRIVATE helper)
opmux_add_library(selected NAMESPACE mine OPS ops.yaml SELECT recorded.yaml SOURCES kernels.cpp)
opmux_add_python_module(pruned LIBRARY selected)

opmux_add_library(incomplete NAMESPACE mine OPS ops.yaml)
opmux_add_python_module(incomplete_python LIBRARY incomplete)
set_target_properties(incomplete_python PROPERTIES EXCLUDE_FROM_ALL ON)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    source = tmp_path_factory.mktemp("linking")
    write_consumer(source, ROOT, TARGETS)
    edited = "int helper();" + KERNELS.replace("42", "helper()")
    write_files(source, {"recorded.yaml": "[]", "edited.cpp": edited, "helper.cpp": HELPER % 43})
    # An earlier build without STABLE_ABI would have left this.
    write_files(source / "build", {f"same_again{sysconfig.get_config_var('EXT_SUFFIX')}": ""})
    configure(source, source / "build")
    build(source / "build", "whole")
    record = f"import opmux, whole\nwith opmux.record({str(source / 'recorded.yaml')!r}): whole.answer()"
    run_python(record, cwd=source / "build")
    build(source / "build")
    return source / "build"


@pytest.mark.parametrize("program", [*(f"app_{kind}" for kind in KINDS), "diamond"])
def test_operators_survive_through_a_static_library(folder, program):
    assert run(folder / program, "mine::answer").stdout == "42"


def test_a_shared_library_registers_when_it_is_opened(folder):
    code = "import ctypes, opmux; ctypes.CDLL('./libops_SHARED_OFF.so'); print(opmux.ops.mine.answer())"
    assert run_python(code, cwd=folder).stdout == "42\n"


def test_a_recorded_selection_leaves_the_rest_out_of_the_binary(folder):
    has_spare = {
        name: b"only the spare kernel" in next(folder.glob(f"{name}.*.so")).read_bytes() for name in ("whole", "pruned")
    }
    assert has_spare == {"whole": True, "pruned": False}
    done = run_python("import pruned; print(pruned.answer()); pruned.spare()", cwd=folder, status=1)
    assert done.stdout == "42\n"
    assert "mine::spare is not in this build: the selection in recorded.yaml leaves it out" in done.stderr


def test_one_library_may_be_in_two_modules(folder):
    assert (
        run_python("import whole, same_again; print(whole.answer is same_again.answer)", cwd=folder).stdout == "True\n"
    )


@pytest.mark.parametrize(("first", "second", "answer"), [("whole", "other_build", 42), ("other_build", "whole", 43)])
def test_another_build_of_the_same_operators_is_refused_and_both_are_named(folder, first, second, answer):
    code = f"""
        import {first}
        try:
            import {second}
        except ImportError as error:
            print(error, {first}.answer())
    """
    files = [next(folder.glob(f"{name}.*.so")) for name in (second, first)]
    printed = run_python(code, PYTHONPATH=folder).stdout
    assert printed.startswith(f"{files[0]} has another build of the library mine than {files[1]}, ")
    assert printed.endswith(f" {answer}\n")


def test_builds_that_differ_only_in_a_static_library_of_their_kernels_are_told_apart(folder, tmp_path):
    for value in (44, 43):
        write_files(folder.parent, {"helper.cpp": HELPER % value})
        build(folder, "other_build")
        (tmp_path / f"with_{value}").mkdir()
        shutil.copy(next(folder.glob("other_build.*.so")), tmp_path / f"with_{value}")
    refusal = run_python("import with_43.other_build, with_44.other_build", cwd=tmp_path, status=1).stderr
    assert "has another build of the library mine" in refusal


def test_stable_abi_makes_an_abi3_module_and_leaves_no_other(folder):
    assert [path.name for path in folder.glob("same_again.*.so")] == ["same_again.abi3.so"]


def test_a_rival_library_fails_to_import_and_the_first_stays(folder):
    code = """
        import pruned
        try:
            import whole
        except ImportError as error:
            print(error, pruned.answer())
    """
    refusal = (
        "the kernel for CPU from library mine (ops.yaml) is refused, since there is one from library mine (ops.yaml)"
    )
    assert run_python(code, cwd=folder).stdout == f"mine::answer: {refusal} 42\n"


def test_a_kernel_that_is_not_defined_fails_the_link_by_name(folder):
    assert "mine::kernels::answer_cpu()" in build(folder, "incomplete_python", status=1).stdout


def test_a_module_imports_where_opmux_is_not_installed(folder, python_with):
    """The working folder has a plain folder named opmux, which must not be taken for the package."""
    code = "import whole, opmux; print(whole.answer(), opmux.ops.mine.answer(), opmux.__file__)"
    answer, by_name, path = run_python(code, python_with(), cwd=folder).stdout.split()
    assert (answer, by_name) == ("42", "42")
    assert path.startswith(str(folder))


def test_importing_a_private_copy_leaves_the_import_system_as_it_was(folder, python_with):
    code = """
        import sys
        def state():
            return [(id(each), list(each)) for each in (sys.meta_path, sys.path, sys.path_hooks)]
        before = state()
        import whole
        print(state() == before, sys.modules["opmux"].__file__)
    """
    assert run_python(code, python_with(), cwd=folder).stdout.startswith(f"True {folder}")


def test_two_threads_import_one_private_copy(folder, python_with):
    code = """
        import importlib, sys
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-6)
        runs = []
        sys.addaudithook(lambda event, given: event == "exec" and runs.append(getattr(given[0], "co_filename", "")))
        with ThreadPoolExecutor() as pool:
            print(*pool.map(lambda name: importlib.import_module(name).answer(), ["whole", "same_again"]))
        print(runs.count(sys.modules["opmux"].__file__))
    """
    assert run_python(code, python_with(), cwd=folder).stdout == "42 42\n1\n"


def test_a_module_prefers_an_installed_opmux(folder):
    assert run_python("import whole, opmux; print(opmux.__file__)", cwd=folder).stdout.startswith(sys.prefix)


def test_a_second_build_with_modules_runs_nothing(folder):
    assert build(folder).stdout == "ninja: no work to do.\n"
