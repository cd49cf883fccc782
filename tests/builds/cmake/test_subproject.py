"""opmux inside another project: FetchContent, the static runtime, and what the parent keeps to itself."""

import json

import pytest

from support.building import ROOT, UNOPTIMISED, build, complaint, configure, run, steps
from support.consumer import APP, FIND_PACKAGE, write_consumer
from support.gpu import CUDA
from support.tools import clang, oldest_cmake

pytestmark = pytest.mark.slow


def test_a_single_executable_from_fetchcontent(checkout, tmp_path):
    """Also the one build of the runtime by clang, by the oldest CMake, and in a configuration that is not the first."""
    archive = tmp_path / "opmux.tar"
    run("tar", "-cf", archive, "-C", checkout.parent, checkout.name)
    route = f'include(FetchContent)\nFetchContent_Declare(opmux URL "{archive}")\nFetchContent_MakeAvailable(opmux)'
    source, folder = tmp_path / "my project", tmp_path / "my build"
    write_consumer(source, route, APP + "target_link_options(app PRIVATE -static)")
    settings = ("-DOPMUX_STATIC_RUNTIME=ON", "-DBUILD_SHARED_LIBS=ON", f"-DCMAKE_CXX_COMPILER={clang()}", UNOPTIMISED)
    configure(source, folder, *settings, generator="Ninja Multi-Config", first=oldest_cmake())

    command = ("cmake", "--build", folder, "--config", "Release")
    assert "warning: " not in run(*command, first=oldest_cmake()).stdout.replace("warning: Using 'dlopen'", "")
    assert steps(run(*command, first=oldest_cmake())) == set()
    assert "There is no dynamic section" in run("readelf", "--dynamic", folder / "Release/app").stdout
    assert run(folder / "Release/app", "mine::answer").stdout == "42"


@pytest.mark.parametrize(
    ("targets", "culprit"),
    [
        ("opmux_add_library(mine OPS ops.yaml SHARED)", "a SHARED library"),
        (APP + "opmux_add_python_module(module LIBRARY mine)", "a Python module"),
    ],
)
def test_the_static_runtime_refuses_a_second_registry(wheel_cmake_dir, tmp_path, targets, culprit):
    write_consumer(tmp_path, FIND_PACKAGE, targets)
    settings = (f"-Dopmux_DIR={wheel_cmake_dir}", "-DOPMUX_STATIC_RUNTIME=ON")
    done = configure(tmp_path, tmp_path / "build", *settings, status=1)
    assert f"{culprit} would get a registry of its own from the static runtime" in complaint(done)


# Cache entries count among the variables. A function sees its caller's, and leaves none behind.
NOTE_STATE = """
function(note_state file)
  get_directory_property(names VARIABLES)
  list(FILTER names INCLUDE REGEX "^(CMAKE|BUILD|PROJECT|Python)_")
  file(WRITE "${CMAKE_BINARY_DIR}/${file}" "")
  foreach(name IN LISTS names)
    file(APPEND "${CMAKE_BINARY_DIR}/${file}" "${name}=${${name}}\\n")
  endforeach()
endfunction()
add_library(before STATIC main.cpp)
install(FILES ops.yaml DESTINATION share)
note_state(before.txt)
"""
AFTERWARDS = """
opmux_add_python_module(module LIBRARY mine)
note_state(after.txt)
add_library(after STATIC main.cpp)
"""
# What FindThreads and FetchContent leave.
HARMLESS = ("CMAKE_HAVE_", "CMAKE_NUMBER_OF_MAKEFILES=")


@pytest.mark.parametrize("route", ["subproject", "package", "subproject with CUDA"])
def test_the_parent_keeps_its_flags_options_and_install_rules(route, wheel_cmake_dir, tmp_path):
    settings = [f"-Dopmux_DIR={wheel_cmake_dir}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_BUILD_TYPE="]
    before = NOTE_STATE
    if route.endswith("CUDA"):
        if not CUDA.compiler():
            pytest.skip("no compiler for cuda")
        settings += CUDA.definitions()
        before = "enable_language(CUDA)\nfind_package(CUDAToolkit)" + before
    write_consumer(
        tmp_path,
        before + (FIND_PACKAGE if route == "package" else f'add_subdirectory("{ROOT}" opmux)'),
        APP + AFTERWARDS,
    )
    folder = tmp_path / "build"
    configure(tmp_path, folder, *settings)

    states = [set((folder / name).read_text().splitlines()) for name in ("before.txt", "after.txt")]
    assert len(states[0]) > 200
    assert not [line for line in states[0] ^ states[1] if not line.startswith(HARMLESS)]
    commands = [entry["command"] for entry in json.loads((folder / "compile_commands.json").read_text())]
    (first,), (second,) = ([line for line in commands if f"/{name}.dir/" in line] for name in ("before", "after"))
    assert first.replace("before.dir", "after.dir") == second
    run("cmake", "--install", folder, "--prefix", tmp_path / "prefix")
    assert [path.name for path in (tmp_path / "prefix").rglob("*")] == ["share", "ops.yaml"]


def test_a_parents_wheel_builds_no_copy_of_the_package(python_with, tmp_path):
    write_consumer(tmp_path, ROOT, APP + "opmux_add_python_module(module LIBRARY mine)")
    configure(tmp_path, tmp_path / "build", "-DSKBUILD=2", python=python_with("yaml"))
    plan = run("ninja", "-C", tmp_path / "build", "-t", "commands").stdout
    assert "module_entry.cpp" in plan
    assert "opmux_core" not in plan


def test_a_parent_may_install_opmux_with_its_own_library(tmp_path):
    export = "opmux_install_library(mine EXPORT mine)\ninstall(EXPORT mine DESTINATION cmake)"
    write_consumer(tmp_path / "parent", ROOT, APP + export)
    configure(tmp_path / "parent", tmp_path / "build", "-DOPMUX_INSTALL=ON")
    build(tmp_path / "build", "mine")
    run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "prefix")

    app = "add_executable(app main.cpp by_name.cpp)\ntarget_link_libraries(app PRIVATE mine)"
    write_consumer(tmp_path / "third", f'{FIND_PACKAGE}\ninclude("{tmp_path}/prefix/cmake/mine.cmake")', app)
    configure(tmp_path / "third", tmp_path / "third/build", f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}", UNOPTIMISED)
    build(tmp_path / "third/build")
    assert run(tmp_path / "third/build/app", "mine::answer").stdout == "42"
