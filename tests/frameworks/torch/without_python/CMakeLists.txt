# A libtorch program that takes opmux from its installed package. test_without_python.py builds it.
cmake_minimum_required(VERSION 3.21)
project(without_python LANGUAGES CXX)

find_package(opmux CONFIG REQUIRED)
find_package(Threads REQUIRED)
include(../../../support/harness.cmake)

opmux_add_library(edges OPS ../../../fixtures/edges/ops.yaml SOURCES ../../../fixtures/edges/kernels.cpp)
opmux_add_library(toolbox OPS ../../../fixtures/toolbox/ops.yaml SOURCES ../../../fixtures/toolbox/kernels.cpp)

add_executable(libtorch_test libtorch_test.cpp)
target_compile_features(libtorch_test PRIVATE cxx_std_20)
target_include_directories(libtorch_test SYSTEM PRIVATE "${TORCH_DIR}/include")
# A package needs libtorch.so, and has no search path of its own.
target_link_libraries(libtorch_test PRIVATE harness edges toolbox opmux::stdops opmux::torch Threads::Threads -Wl,--no-as-needed
                      "${TORCH_DIR}/lib/libtorch.so" "${TORCH_DIR}/lib/libtorch_cpu.so" "${TORCH_DIR}/lib/libc10.so")

add_executable(no_libtorch_test no_libtorch_test.cpp)
target_link_libraries(no_libtorch_test PRIVATE harness edges opmux::torch Threads::Threads)
