"""A small user's project, for tests that edit and rebuild one."""

from support.building import write_files

FIND_PACKAGE = "find_package(opmux CONFIG REQUIRED)"
APP = """
opmux_add_library(mine OPS ops.yaml SELECT select.yaml SOURCES kernels.cpp)
add_executable(app main.cpp by_name.cpp)
target_link_libraries(app PRIVATE mine)
"""
OPS = """
    - func: answer() -> int
      dispatch: {CPU: answer_cpu}
    - func: spare() -> str
      dispatch: {CPU: spare_cpu}
"""
KERNELS = """
    #include <mine/kernels.h>
    namespace mine::kernels {
    int64_t answer_cpu() { return 42; }
    std::string spare_cpu() { return "text that only the spare kernel has"; }
    }
"""
# This refers to no symbol of the library, which a linker is therefore free to drop.
CALL_BY_NAME = """
    #include <opmux/operator.h>
    #include <iostream>
    int call_by_name(const char* name) try {
      std::cout << opmux::find_operator(name).call({})[0].to<int64_t>();
      return 0;
    } catch (const opmux::Error& error) {
      std::cout << error.what();
      return 1;
    }
"""
MAIN = """
    int call_by_name(const char* name);
    int main(int, char** arguments) { return call_by_name(arguments[1]); }
"""


def write_consumer(folder, opmux, targets):
    """`opmux` is a source tree for add_subdirectory, or the CMake code that brings opmux in. `targets` follows it."""
    route = opmux if isinstance(opmux, str) else f'add_subdirectory("{opmux}" opmux)'
    head = f"cmake_minimum_required(VERSION 3.21)\nproject(consumer CXX)\n{route}\n"
    sources = {"ops.yaml": OPS, "kernels.cpp": KERNELS, "by_name.cpp": CALL_BY_NAME, "main.cpp": MAIN}
    write_files(folder, {"CMakeLists.txt": head + targets, "select.yaml": "[answer, spare]", **sources})
