# One set of operators as a module of each framework, each built by its own CMake function with that function's defaults.
# suites/compilation.py writes the sources into the build folder.
cmake_minimum_required(VERSION 3.21)
project(opmux_compilation LANGUAGES CXX)

include(../../Frameworks.cmake)
include_directories(../../native ..)
set(sources "${CMAKE_BINARY_DIR}/sources")

opmux_add_library(ops OPS "${sources}/ops.yaml" SOURCES "${sources}/opmux.cpp")
opmux_add_python_module(opmux_module LIBRARY ops)

nanobind_add_module(nanobind_module "${sources}/nanobind.cpp")
pybind11_add_module(pybind11_module "${sources}/pybind11.cpp")

add_library(tvm_ffi_module MODULE "${sources}/tvm_ffi.cpp")
tvm_ffi_configure_target(tvm_ffi_module)

add_library(torch_module MODULE "${sources}/torch.cpp")
target_link_libraries(torch_module PRIVATE torch_cpu)
