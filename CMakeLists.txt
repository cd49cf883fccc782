cmake_minimum_required(VERSION 3.21...4.0)
# No VERSION here: CMake would hand it to a parent project that has none.
project(opmux LANGUAGES CXX)

set(opmux_include_dir "${PROJECT_SOURCE_DIR}/csrc/include")
include(cmake/Opmux.cmake)

include(CMakeDependentOption)
option(OPMUX_INSTALL "Install opmux, with its package for find_package()" ${PROJECT_IS_TOP_LEVEL})
# As a subproject, opmux builds only what its parent's targets need.
cmake_dependent_option(OPMUX_BUILD_PYTHON "Build the Python package, with opmux.stdops" ON
                       "PROJECT_IS_TOP_LEVEL;NOT OPMUX_STATIC_RUNTIME;SKBUILD OR NOT CMAKE_CROSSCOMPILING" OFF)

add_subdirectory(csrc)
if(opmux_gpu_language)
  add_subdirectory(csrc/gpu)
endif()
add_subdirectory(csrc/torch EXCLUDE_FROM_ALL)
add_subdirectory(csrc/stdops EXCLUDE_FROM_ALL)
if(OPMUX_BUILD_PYTHON)
  opmux_add_python_module(stdops_python LIBRARY opmux_stdops OUTPUT_NAME stdops)
endif()
if(OPMUX_INSTALL)
  include(cmake/package/Install.cmake)
endif()
