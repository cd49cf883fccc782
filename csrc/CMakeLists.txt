# libopmux. It is shared, and has the ABI number in its name, so that a process holds one registry however many
# libraries bring a copy. It has no SOVERSION, since wheels turn symbolic links into copies.
find_package(Threads REQUIRED)

set(units platform/unit.cpp core/unit.cpp dispatch/unit.cpp heuristics/unit.cpp tuning/unit.cpp)
if(OPMUX_STATIC_RUNTIME)
  add_library(opmux STATIC ${units})
  target_compile_options(opmux PRIVATE -ffunction-sections -fdata-sections)
  target_link_libraries(opmux PRIVATE "$<BUILD_INTERFACE:Threads::Threads>" INTERFACE "$<INSTALL_INTERFACE:-pthread>")
else()
  add_library(opmux SHARED ${units})
  _opmux_never_unload(opmux)
  _opmux_export_listed_symbols(opmux "${CMAKE_CURRENT_SOURCE_DIR}/exports")
  target_link_libraries(opmux PRIVATE Threads::Threads)
endif()
add_library(opmux::opmux ALIAS opmux)
_opmux_configure_own_target(opmux)
target_include_directories(opmux PUBLIC "$<BUILD_INTERFACE:${opmux_include_dir}>")
target_compile_features(opmux PUBLIC cxx_std_17)
target_link_libraries(opmux PRIVATE ${CMAKE_DL_LIBS})

# The build tree has the wheel's layout, so that a Python module finds the package from the library's path.
set(package "${PROJECT_BINARY_DIR}/stage/$<IF:$<CONFIG:>,Default,$<CONFIG>>/opmux")
set_property(GLOBAL PROPERTY OPMUX_STAGED_PACKAGE "${package}")
set_target_properties(opmux PROPERTIES OUTPUT_NAME "opmux_${opmux_abi}" DEBUG_POSTFIX "" POSITION_INDEPENDENT_CODE ON
                                       LIBRARY_OUTPUT_DIRECTORY "${package}/lib")
