# The project that opmux.load builds. python/opmux/_load/build.py sets the LOAD_ variables, and the flags.
cmake_minimum_required(VERSION 3.21...4.0)
project(opmux_load LANGUAGES CXX)

set(_OPMUX_FOR_LOAD ON)
find_package(opmux CONFIG REQUIRED)

# Several builds of one library may be in a process, and the dynamic loader would merge some of their visible symbols.
foreach(language CXX CUDA HIP)
  set(CMAKE_${language}_VISIBILITY_PRESET hidden)
endforeach()
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

set(entry "${CMAKE_CURRENT_SOURCE_DIR}/../../csrc/python/entry/load_entry.cpp")
opmux_add_library(kernels SHARED NAMESPACE "${LOAD_NAME}" OPS ${LOAD_OPS} HEURISTICS ${LOAD_HEURISTICS}
                  SOURCES ${LOAD_SOURCES} "${entry}" GPU_SOURCES ${LOAD_GPU_SOURCES})
set_source_files_properties("${entry}" PROPERTIES COMPILE_DEFINITIONS "OPMUX_LIBRARY=${LOAD_NAME}")
set_target_properties(kernels PROPERTIES PREFIX "" SUFFIX .so BUILD_RPATH "${LOAD_LIBRARY_FOLDERS}")
target_link_libraries(kernels PRIVATE ${LOAD_LINK_FLAGS})
# Given -ffast-math or -Ofast, the linker of GCC before 13 adds code that flushes subnormal numbers to zero in the whole process.
target_link_options(kernels PRIVATE -O3 -fno-fast-math -fno-unsafe-math-optimizations)
