cmake_minimum_required(VERSION 3.21)
project(bindings LANGUAGES CXX)

if(NOT TARGET opmux::opmux)
  add_subdirectory(../.. opmux)
endif()

opmux_add_library(fir OPS ops.yaml HEURISTICS heuristics.yaml SOURCES kernels.cpp)
opmux_add_python_module(fir_python LIBRARY fir OUTPUT_NAME fir BINDINGS plan.cpp)
