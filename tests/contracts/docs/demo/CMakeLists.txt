# The quickstart's library, and more. Files that are neither here nor there are the manual's `part=` blocks.
cmake_minimum_required(VERSION 3.21)
project(demo LANGUAGES CXX)
find_package(opmux CONFIG REQUIRED)

opmux_add_library(demo OPS ops.yaml mm.yaml unique.yaml HEURISTICS heuristics.yaml SOURCES all_kernels.cpp)
opmux_add_python_module(demo_python LIBRARY demo OUTPUT_NAME demo)
include(install.cmake) # reads demoConfig.cmake.in

add_executable(statements statements.cpp)
target_link_libraries(statements PRIVATE demo)
