# The build that the GPU tests share, once for each vendor. Like a user's, it names no GPU language. conftest.py and
# hardware/run.py build it.
cmake_minimum_required(VERSION 3.21)
project(opmux_gpu_tests LANGUAGES CXX)

add_subdirectory(../../.. opmux)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
opmux_add_python_module(stdops_python LIBRARY opmux_stdops OUTPUT_NAME stdops)

# A run on hardware measures speed, and must not be lost to a warning of a compiler that CI does not have.
option(FOR_HARDWARE "Optimise the host's code, and allow warnings" OFF)
if(NOT FOR_HARDWARE)
  # Optimising would only cost time. The runtime is optimised, since ccache has it that way already.
  target_compile_options(opmux_stdops PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-O0>")
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-O0;-Wall;-Wextra;-Wpedantic;-Werror>"
                      "$<$<COMPILE_LANGUAGE:HIP>:-Wall;-Wextra;-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>")
endif()
add_subdirectory(../../../benchmarks/gpu benchmarks EXCLUDE_FROM_ALL)
add_subdirectory(../../../examples/quickstart quickstart)
add_subdirectory(../../../examples/llm_kernels llm_kernels)
target_compile_options(llm PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--no-compress>") # a test reads its PTX

opmux_add_library(probe SHARED OPS probe/ops.yaml SOURCES probe/host.cpp GPU_SOURCES probe/kernels.cu)
opmux_add_python_module(probe_python LIBRARY probe OUTPUT_NAME probe)

# It declares a GPU kernel that nothing defines, and so must not link.
opmux_add_library(unfinished OPS probe/unfinished.yaml)
opmux_add_python_module(unfinished_python LIBRARY unfinished OUTPUT_NAME unfinished)
set_target_properties(unfinished unfinished_python PROPERTIES EXCLUDE_FROM_ALL ON)

# Takes only the headers and definitions of the vendor's runtime, which it replaces under LD_PRELOAD.
add_library(stand_in SHARED stand_in/state.cpp stand_in/runtime.cpp stand_in/memory.cpp stand_in/launches.cpp
                            stand_in/graphs.cpp)
target_include_directories(stand_in SYSTEM PRIVATE "$<TARGET_PROPERTY:opmux::gpu,INTERFACE_INCLUDE_DIRECTORIES>")
target_compile_definitions(stand_in PRIVATE "$<TARGET_PROPERTY:opmux::gpu,INTERFACE_COMPILE_DEFINITIONS>")
target_compile_features(stand_in PRIVATE cxx_std_17)
if(OPMUX_GPU STREQUAL "CUDA")
  target_sources(stand_in PRIVATE stand_in/for_torch.cpp)
  set_target_properties(stand_in PROPERTIES NO_SONAME ON)
  target_link_options(stand_in PRIVATE LINKER:-soname,libcuda.so.1)
endif()

include(../../support/harness.cmake)
add_library(on_device_cases OBJECT on_device_test.cpp llm_test.cpp)
add_executable(on_device_test)
add_executable(recorded_test recorded_test.cpp xla_test.cpp ../../../csrc/jax/unit.cpp)
foreach(target on_device_cases recorded_test)
  target_link_libraries(${target} PRIVATE harness demo llm opmux::stdops)
endforeach()
target_include_directories(on_device_cases PRIVATE "$<TARGET_PROPERTY:probe,INTERFACE_INCLUDE_DIRECTORIES>")
add_dependencies(on_device_cases probe_generate)
target_link_libraries(on_device_test PRIVATE on_device_cases harness demo llm probe opmux::stdops)
target_link_libraries(recorded_test PRIVATE probe ${CMAKE_DL_LIBS})

add_subdirectory(tuning)

# Only CUDA's headers give half and bfloat16 to a host compiler.
if(OPMUX_GPU STREQUAL "CUDA")
  add_subdirectory(emulation)
endif()
