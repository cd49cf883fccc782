"""Builds for other platforms. The generator runs on the host, and writes the same bytes wherever it runs."""

import importlib.util
import shutil
import sys
from pathlib import Path

import pytest
from macholib.mach_o import CPU_TYPE_NAMES, LC_RPATH
from macholib.MachO import MachO
from macholib.SymbolTable import SymbolTable

from support.building import ROOT, UNOPTIMISED, build, configure, run, write_files
from support.tools import find_tool

QUICKSTART = ROOT / "examples" / "quickstart"
TOOLCHAIN = """
    set(CMAKE_SYSTEM_NAME Linux)
    set(CMAKE_SYSTEM_PROCESSOR aarch64)
    set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
    set(CMAKE_FIND_ROOT_PATH /usr/aarch64-linux-gnu)
    set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
    set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
    set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
    set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
    set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
"""
PROJECT = f"""
    cmake_minimum_required(VERSION 3.21...4.5)
    project(cross CXX)
    find_package(opmux CONFIG REQUIRED)
    opmux_add_library(demo OPS "{QUICKSTART}/ops.yaml" SOURCES "{QUICKSTART}/kernels.cpp")
    add_executable(app "{QUICKSTART}/main.cpp")
    target_link_libraries(app PRIVATE demo)
"""
MACOS_TOOLCHAIN = """
    set(CMAKE_SYSTEM_NAME Darwin)
    set(CMAKE_SYSTEM_PROCESSOR arm64)
    set(CMAKE_CXX_COMPILER "${CMAKE_CURRENT_LIST_DIR}/c++")
    set(CMAKE_AR "${CMAKE_CURRENT_LIST_DIR}/ar")
    set(CMAKE_RANLIB "${CMAKE_CURRENT_LIST_DIR}/ranlib")
    set(CMAKE_INSTALL_NAME_TOOL false)  # CMake insists on one, and uses it only to install
"""
# As in a wheel, whose module is linked with the paths that it has once installed.
MACOS_PROJECT = f"""
    cmake_minimum_required(VERSION 3.21...4.5)
    project(cross CXX)
    set(SKBUILD ON)
    set(CMAKE_SHARED_MODULE_CREATE_CXX_FLAGS -dynamiclib)  # Zig crashes on -bundle
    add_subdirectory("{ROOT}" opmux)
    opmux_add_library(demo OPS "{QUICKSTART}/ops.yaml" SOURCES "{QUICKSTART}/kernels.cpp" SHARED)
    opmux_add_python_module(demo_python LIBRARY demo OUTPUT_NAME demo)
    set_target_properties(demo_python PROPERTIES BUILD_WITH_INSTALL_RPATH ON SUFFIX .so)
    add_executable(app "{QUICKSTART}/main.cpp")
    target_link_libraries(app PRIVATE demo)
"""


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.fixture
def toolchain(tmp_path):
    find_tool("aarch64-linux-gnu-g++")
    write_files(tmp_path, {"aarch64.cmake": TOOLCHAIN})
    return f"--toolchain={tmp_path / 'aarch64.cmake'}"


@pytest.mark.slow
def test_aarch64_from_the_wheel_of_the_host(toolchain, wheel_cmake_dir, built, tmp_path):
    qemu = find_tool("qemu-aarch64")
    write_files(tmp_path, {"CMakeLists.txt": PROJECT})
    configure(tmp_path, tmp_path / "build", toolchain, f"-Dopmux_DIR={wheel_cmake_dir}", UNOPTIMISED, python=None)
    assert "warning:" not in build(tmp_path / "build").stdout
    assert "AArch64" in run("readelf", "--file-header", tmp_path / "build/app").stdout
    emulated = run(qemu, "-L", "/usr/aarch64-linux-gnu", tmp_path / "build/app")
    assert emulated.stdout == run(built / "bin/quickstart").stdout
    assert contents(tmp_path / "build/demo_generated") == contents(built / "quickstart/demo_generated")


@pytest.mark.slow
def test_a_cross_build_of_opmux_needs_nothing_of_the_targets_python(toolchain, python_with, tmp_path):
    configure(ROOT, tmp_path / "build", toolchain, python=python_with("yaml"))
    plan = run("ninja", "-C", tmp_path / "build", "-t", "commands").stdout
    assert "libopmux_" in plan
    assert "csrc/python" not in plan


@pytest.fixture
def macos_toolchain(tmp_path):
    """Zig's clang and linker. They first build libc++, which the cache keeps for the next run."""
    if not (package := importlib.util.find_spec("ziglang")):
        pytest.skip("ziglang is not installed")
    zig, cache = Path(package.origin).with_name("zig"), ROOT / "build/zig_cache"
    variables = f'ZIG_GLOBAL_CACHE_DIR="{cache}" ZIG_LOCAL_CACHE_DIR="{cache}"'
    for tool, options in {"c++": "-target aarch64-macos -fno-sanitize=undefined", "ar": "", "ranlib": ""}.items():
        write_files(tmp_path, {tool: f'#!/bin/sh\n{variables} exec "{zig}" {tool} {options} "$@"\n'})
        (tmp_path / tool).chmod(0o755)
    write_files(tmp_path, {"macos.cmake": MACOS_TOOLCHAIN})
    return f"--toolchain={tmp_path / 'macos.cmake'}"


def read_mach_o(path):
    """The processor, the libraries that it needs, where it looks for them, and the symbols that it leaves open."""
    file = MachO(str(path))
    [header] = file.headers
    needed = {name for _, _, name in header.walkRelocatables()}
    paths = [data.rstrip(b"\0").decode() for command, _, data in header.commands if command.cmd == LC_RPATH]
    undefined = {name.decode() for _, name in SymbolTable(file).undefsyms}
    return CPU_TYPE_NAMES[header.header.cputype], needed, paths, undefined


@pytest.mark.slow
def test_macos_on_arm64_compiles_and_links(macos_toolchain, tmp_path):
    """Nothing here can run the result. Zig ignores the lists of exported symbols, so those are not checked."""
    write_files(tmp_path, {"CMakeLists.txt": MACOS_PROJECT})
    folder = tmp_path / "build"
    configure(tmp_path, folder, macos_toolchain, UNOPTIMISED, CMAKE_CXX_COMPILER_LAUNCHER="")
    assert "warning:" not in build(folder, "app", "demo_python").stdout

    [runtime] = folder.glob("opmux/stage/Release/opmux/lib/libopmux_*.dylib")
    processor, needed, _, _ = read_mach_o(folder / "app")
    assert processor == "ARM64"
    assert {f"@rpath/{runtime.name}", "@rpath/libdemo.dylib"} <= needed
    assert "_sysctlbyname" in read_mach_o(runtime)[3]
    _, _, paths, undefined = read_mach_o(folder / "demo.so")
    assert {"@loader_path", "@loader_path/../opmux/lib"} <= set(paths)
    assert "_PyModuleDef_Init" in undefined


def test_the_bytes_depend_on_no_folder_locale_or_hash_seed(tmp_path):
    inputs = {"ops.yaml": "fixtures/lab", "lab_sim.yaml": "fixtures/lab", "heuristics.yaml": "fixtures/tiles"}
    settings = {
        "plain": {"LC_ALL": "C.UTF-8", "PYTHONHASHSEED": 0},
        "another földer/deeper": {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0, "PYTHONHASHSEED": 1},
        "third": {"LC_ALL": "POSIX", "TZ": "Asia/Tokyo", "PYTHONHASHSEED": 2},
    }
    outputs = []
    for name, variables in settings.items():
        folder = tmp_path / name
        write_files(folder, {"more.yaml": "- {func: greet(str name='Zoë') -> (), doc: Grüße}"})
        for file, home in inputs.items():
            shutil.copy(ROOT / "tests" / home / file, folder)
        base = "" if name == "plain" else f"{folder}/"
        files = (f"{base}ops.yaml", f"{base}more.yaml", f"--backend-file={base}lab_sim.yaml")
        options = (f"--heuristics={base}heuristics.yaml", "--namespace=tiles", "--shards=3", f"--out={base}out")
        command = (sys.executable, ROOT / "tools/run_generator.py", "gen", *files, *options)
        run(*command, cwd=folder if name == "plain" else "/", **variables)
        outputs.append(contents(folder / "out"))
    assert len(outputs[0]) > 20
    assert outputs[0] == outputs[1] == outputs[2]
