# Our C++ in one project, so that clang-tidy has flags for each file. Only the generated headers are built.
cmake_minimum_required(VERSION 3.21)
project(opmux_lint LANGUAGES CXX)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_subdirectory(../../tests tests)
set_target_properties(opmux_stdops PROPERTIES EXPORT_COMPILE_COMMANDS ON)
add_subdirectory(../../benchmarks/native benchmarks) # not the peers' side, whose headers would take minutes

# The host's side of the GPU layer, as CUDA. clang-tidy cannot read nvcc's command lines, so .cu files are left out.
find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  file(GLOB gpu_sources ../../csrc/gpu/*.cpp ../../tests/gpu/project/stand_in/*.cpp)
  add_library(gpu_layer OBJECT ${gpu_sources})
  target_compile_definitions(gpu_layer PRIVATE OPMUX_GPU_CUDA)
  target_link_libraries(gpu_layer PRIVATE opmux::opmux CUDA::cudart)
endif()

add_custom_target(generated_headers)
function(depend_on_generators directory)
  get_property(targets DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  list(FILTER targets INCLUDE REGEX "_generate$")
  foreach(target IN LISTS targets)
    add_dependencies(generated_headers ${target})
  endforeach()
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    depend_on_generators("${child}")
  endforeach()
endfunction()
depend_on_generators("${CMAKE_CURRENT_SOURCE_DIR}")
