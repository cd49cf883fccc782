# The C++ half of the benchmarks. Nothing is built by default: run.py builds the targets that its suites need.
cmake_minimum_required(VERSION 3.21)
project(opmux_benchmarks LANGUAGES CXX)

include(Frameworks.cmake)
add_subdirectory(native EXCLUDE_FROM_ALL)
add_subdirectory(peers EXCLUDE_FROM_ALL)

# So that suites/generation.py times the very command that a build runs.
get_property(generator GLOBAL PROPERTY OPMUX_GENERATOR)
list(JOIN generator "\n" generator)
file(WRITE "${CMAKE_BINARY_DIR}/generator_command.txt" "${generator}")

string(REPLACE GNU GCC compiler "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
file(WRITE "${CMAKE_BINARY_DIR}/compiler.txt" "${compiler}")
