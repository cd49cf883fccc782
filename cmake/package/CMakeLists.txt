# The top of an installed opmux, which opmuxConfig.cmake adds to the consumer's build.
cmake_minimum_required(VERSION 3.21...4.0)
project(opmux LANGUAGES CXX)

# A wheel's own environment has PyYAML, and is the likely home of the modules too.
if(NOT Python_EXECUTABLE AND NOT Python_ROOT_DIR AND PROJECT_SOURCE_DIR MATCHES "^(.*)/lib(64)?/(python[^/]+)/site-packages/")
  if(EXISTS "${CMAKE_MATCH_1}/bin/${CMAKE_MATCH_3}")
    set(Python_EXECUTABLE "${CMAKE_MATCH_1}/bin/${CMAKE_MATCH_3}")
  endif()
endif()

include(cmake/Opmux.cmake)

if(OPMUX_STATIC_RUNTIME OR NOT opmux_platform STREQUAL opmux_imported_platform)
  # The installed libopmux is shared, or is for another platform, so the consumer compiles its own.
  add_subdirectory(csrc)
else()
  include("${opmux_imported_targets}")
  set_target_properties(opmux::opmux PROPERTIES IMPORTED_GLOBAL ON)
endif()
if(opmux_gpu_language)
  add_subdirectory(csrc/gpu)
endif()
if(NOT _OPMUX_FOR_LOAD)
  add_subdirectory(csrc/torch)
  add_subdirectory(csrc/stdops)
endif()
