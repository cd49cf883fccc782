"""find_package(opmux), and an op library that its author installs for a third project."""

import re
import shutil

import pytest

import opmux
from support.building import ROOT, UNOPTIMISED, build, complaint, configure, run, run_python, steps, write_files
from support.consumer import APP, FIND_PACKAGE, write_consumer
from support.gpu import VENDORS
from support.tools import oldest_cmake

pytestmark = pytest.mark.slow
QUICKSTART = ROOT / "examples" / "quickstart"
KEPT = ROOT / "tests/fixtures/linking"
# As docs/cmake.md gives them.
CONFIG = """
    include(CMakeFindDependencyMacro)
    find_dependency(opmux @opmux_VERSION@ CONFIG COMPONENTS @OPMUX_GPU@)
    include("${CMAKE_CURRENT_LIST_DIR}/authorTargets.cmake")
"""
EXPORT = """
install(EXPORT authorTargets NAMESPACE author:: DESTINATION lib/cmake/author)
configure_file(authorConfig.cmake.in authorConfig.cmake @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/authorConfig.cmake" DESTINATION lib/cmake/author)
"""


def install_library(folder, targets, *definitions, **options):
    """Gives the prefix, which has been moved. Nothing is left of the sources or the build."""
    write_consumer(folder / "author", FIND_PACKAGE, targets + EXPORT)
    write_files(folder / "author", {"authorConfig.cmake.in": CONFIG})
    configure(folder / "author", folder / "author/build", *definitions, **options)
    build(folder / "author/build", first=options.get("first"))
    run("cmake", "--install", folder / "author/build", "--prefix", folder / "first", first=options.get("first"))
    shutil.rmtree(folder / "author")
    return (folder / "first").rename(folder / "author's prefix")


AUTHOR = f"""
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
foreach(kind STATIC SHARED)
  opmux_add_library(mine_${{kind}} NAMESPACE mine OPS ops.yaml SELECT select.yaml SOURCES kernels.cpp ${{kind}})
  opmux_add_library(kept_${{kind}} NAMESPACE kept OPS "{KEPT}/ops.yaml" HEURISTICS "{KEPT}/heuristics.yaml"
                    SOURCES "{KEPT}/by_hand.cpp" BACKENDS CPU ${{kind}})
  opmux_install_library(mine_${{kind}} EXPORT authorTargets)
  opmux_install_library(kept_${{kind}} EXPORT authorTargets)
endforeach()
"""
THIRD = f"""
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
foreach(kind STATIC SHARED)
  add_library(middle_${{kind}} STATIC by_name.cpp "{KEPT}/between.cpp")
  target_link_libraries(middle_${{kind}} PRIVATE author::mine_${{kind}} author::kept_${{kind}})
  add_executable(ops_${{kind}} main.cpp)
  add_executable(heuristics_${{kind}} "{KEPT}/main.cpp")
  target_link_libraries(ops_${{kind}} PRIVATE middle_${{kind}})
  target_link_libraries(heuristics_${{kind}} PRIVATE middle_${{kind}})
endforeach()

opmux_add_library(toy EXTENDS author::mine_STATIC BACKEND_FILES toy.yaml SOURCES toy.cpp SHARDS 2)
opmux_add_python_module(toy_python LIBRARY toy OUTPUT_NAME toy)
opmux_add_python_module(mine LIBRARY author::mine_SHARED)
"""
TOY = {
    "toy.yaml": "{backend: Toy, cpp_namespace: toy, class_name: Kernels, supported: [answer]}",
    "toy.cpp": """
        #include <mine/ops.h>
        #include <toy/kernels.h>
        int64_t toy::Kernels::answer() { return mine::cpu::answer() + 1; }
    """,
}


@pytest.fixture(scope="module")
def third(prefix, python_with, tmp_path_factory):
    """The build of a project that asks only for the author's package. Both are made with the oldest CMake."""
    folder = tmp_path_factory.mktemp("third")
    options = {"python": python_with("yaml"), "first": oldest_cmake()}
    author = install_library(folder, AUTHOR, f"-DCMAKE_PREFIX_PATH={prefix}", UNOPTIMISED, **options)
    write_consumer(folder, "find_package(author CONFIG REQUIRED)", THIRD)
    write_files(folder, TOY)
    configure(folder, folder / "build", f"-DCMAKE_PREFIX_PATH={author};{prefix}", UNOPTIMISED, **options)
    build(folder / "build", first=oldest_cmake())
    return folder / "build"


@pytest.mark.parametrize("kind", ["STATIC", "SHARED"])
def test_installed_operators_and_heuristics_survive_the_linker(third, kind):
    assert run(third / f"ops_{kind}", "mine::answer").stdout == "42"
    assert run(third / f"heuristics_{kind}").stdout == "rows 64\nclass 8\n"


def test_an_installed_library_can_be_extended(third):
    code = "import toy, opmux; print(opmux.dispatch_table('mine::answer')[-1]['origin'], opmux.ops.mine.answer())"
    assert run_python(code, cwd=third).stdout == "library toy (toy.yaml) 42\n"


def test_a_module_uses_the_package_in_the_prefix_where_none_is_installed(third, prefix, python_with):
    code = "import mine, opmux.stdops; print(mine.answer(), opmux.__file__)"
    assert re.fullmatch(f"42 {prefix}/lib(64)?/opmux/__init__.py\n", run_python(code, python_with(), cwd=third).stdout)
    assert "def answer(" in (third / "mine.pyi").read_text()


def test_the_third_project_runs_nothing_on_a_second_build(third):
    assert steps(build(third, first=oldest_cmake())) == set()


def test_a_prefix_holds_no_path_of_its_build(prefix):
    files = [path for path in prefix.rglob("*") if path.is_file()]
    assert len(files) > 100
    for origin in (ROOT, prefix.with_name("first")):
        assert not [path for path in files if bytes(origin) in path.read_bytes()]


@pytest.mark.parametrize("vendor", VENDORS, ids=str)
def test_a_gpu_library_is_built_on_the_plain_wheel_and_brings_its_vendor_along(vendor, wheel_cmake_dir, tmp_path):
    if not vendor.compiler():
        pytest.skip(f"no compiler for {vendor}")
    chosen, *settings = (*vendor.definitions(), f"-Dopmux_DIR={wheel_cmake_dir}", UNOPTIMISED)
    sources = f'OPS "{QUICKSTART}/ops.yaml" SOURCES "{QUICKSTART}/kernels.cpp" GPU_SOURCES "{QUICKSTART}/kernels.cu"'
    targets = f"opmux_add_library(demo {sources})\nopmux_install_library(demo EXPORT authorTargets)"
    author = install_library(tmp_path, targets, chosen, *settings)

    app = f"""
        add_executable(app "{QUICKSTART}/main.cpp")
        target_link_libraries(app PRIVATE author::demo)
        opmux_add_python_module(demo LIBRARY author::demo)
    """
    write_consumer(tmp_path, "find_package(author CONFIG REQUIRED)", app)
    folder = tmp_path / "build"
    configure(tmp_path, folder, f"-DCMAKE_PREFIX_PATH={author}", *settings)
    build(folder)
    assert "add(a, b) = 11 22 33" in run(folder / "app").stdout
    assert vendor.runtime_library in run("readelf", "--dynamic", folder / "app").stdout
    code = f"import demo, opmux; print(bool(demo.version.{vendor.language.lower()}), opmux.dispatch_table('demo::add'))"
    assert re.match("True .*add_gpu", run_python(code, cwd=folder).stdout)
    assert steps(build(folder)) == set()

    refusal = f"{vendor.name.upper()} is asked for, but this build's OPMUX_GPU is NONE; configure with {chosen}"
    assert refusal in complaint(configure(tmp_path, folder, "-DOPMUX_GPU=NONE", status=1))


@pytest.fixture(scope="module")
def configure_with(wheel_cmake_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("find")

    def configure_with(route, targets="", **options):
        write_consumer(folder, route, targets)
        write_files(folder, {"inner/CMakeLists.txt": FIND_PACKAGE})
        return configure(folder, folder / "build", f"-DCMAKE_PREFIX_PATH={wheel_cmake_dir.parent}", **options)

    return configure_with


def test_the_package_may_be_found_anywhere_and_again(configure_with):
    in_function = f"function(find)\n{FIND_PACKAGE}\nendfunction()\nfind()"
    done = configure_with(f"add_subdirectory(inner)\n{in_function}", APP + 'message("version ${opmux_VERSION}")')
    assert done.stderr == f"version {opmux.__version__}\n"


def test_the_package_suits_a_project_with_old_policies(configure_with):
    assert configure_with(f"cmake_policy(VERSION 3.10)\n{FIND_PACKAGE}", APP).stderr == ""


def test_a_later_release_serves_a_project_that_asks_for_an_earlier_one(configure_with):
    assert configure_with("find_package(opmux 0.0.1 CONFIG REQUIRED)", APP).stderr == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("99 CONFIG", 'compatible with requested version "99"'),
        ("CONFIG COMPONENTS Metal", "must be one of NONE, CUDA and ROCM, not `Metal`"),
    ],
)
def test_a_request_that_cannot_be_met(configure_with, arguments, message):
    assert message in complaint(configure_with(f"find_package(opmux {arguments} REQUIRED)", status=1))
