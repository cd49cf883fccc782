# The settings and the functions, for the source tree and for an installed package alike. It needs opmux_include_dir.
option(OPMUX_STATIC_RUNTIME "Link the runtime into each executable; no shared op library or Python module can use it" OFF)

file(READ "${opmux_include_dir}/opmux/config.h" opmux_config)
string(REGEX MATCH "OPMUX_VERSION \"([0-9.]+)\".*OPMUX_ABI ([0-9]+)" opmux_config "${opmux_config}")
set(opmux_VERSION "${CMAKE_MATCH_1}")
set(opmux_VERSION "${opmux_VERSION}" CACHE INTERNAL "") # for the parent project
set(opmux_abi "${CMAKE_MATCH_2}")
set_property(GLOBAL PROPERTY OPMUX_ABI "${opmux_abi}")
set_property(GLOBAL PROPERTY OPMUX_INCLUDE_DIR "${opmux_include_dir}")
set(opmux_platform "${CMAKE_SYSTEM_NAME} ${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_SIZEOF_VOID_P}")

include("${CMAKE_CURRENT_LIST_DIR}/OpmuxArguments.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/OpmuxPython.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/OpmuxTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/OpmuxGpu.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/OpmuxGpuTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/OpmuxGenerate.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/OpmuxAddLibrary.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/OpmuxAddPythonModule.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/OpmuxInstall.cmake")

_opmux_find_generator()
