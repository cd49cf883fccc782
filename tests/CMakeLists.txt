# The one build that most tests share: the examples, the test libraries and the C++ tests. It uses opmux as a user's
# project does, through add_subdirectory. conftest.py builds it.
cmake_minimum_required(VERSION 3.21)
project(opmux_tests LANGUAGES CXX)

add_subdirectory(.. opmux)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
add_compile_options(-Wall -Wextra -Wpedantic -Werror)

find_package(Threads REQUIRED)
include(support/harness.cmake)

add_subdirectory(../examples/quickstart quickstart)
add_subdirectory(../examples/custom_backend custom_backend)
add_subdirectory(../examples/aten_subset aten_subset)
add_subdirectory(../examples/llm_kernels llm_kernels)

# The examples above show that optimised code is right and has no warnings. For the rest it would only cost time.
add_compile_options(-O0)
add_subdirectory(../examples/bindings bindings)
add_subdirectory(fixtures)
add_subdirectory(fixtures/casters)
add_subdirectory(runtime)

# The first Python module added it, under the options above. With the wheel's own, ccache has it already.
get_target_property(options opmux_core COMPILE_OPTIONS)
list(REMOVE_ITEM options -Werror)
set_target_properties(opmux_core PROPERTIES COMPILE_OPTIONS "${options}")
