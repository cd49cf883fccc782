# The adapter for torch. opmux._core has a copy, and so does each program that has no Python.
add_library(opmux_torch STATIC unit.cpp)
add_library(opmux::torch ALIAS opmux_torch)
_opmux_configure_own_target(opmux_torch)
set_target_properties(opmux_torch PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(opmux_torch PUBLIC opmux::opmux)
