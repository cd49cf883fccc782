# opmux._core, and a copy of the Python package around it. Added by the first opmux_add_python_module().
find_package(Threads REQUIRED)
_opmux_find_python_headers(python_includes module_suffix)
_opmux_require_python_package(pybind11 pybind11 "print(pybind11.get_include(), end='')" pybind11_include)

add_library(opmux_core MODULE unit.cpp arrays/unit.cpp call/unit.cpp support/unit.cpp torch/unit.cpp ../jax/unit.cpp)
_opmux_configure_own_target(opmux_core)
_opmux_configure_extension(opmux_core _core "${module_suffix}")
target_include_directories(opmux_core SYSTEM PRIVATE ${python_includes} "${pybind11_include}")
target_link_libraries(opmux_core PRIVATE opmux::torch Threads::Threads)

get_property(package GLOBAL PROPERTY OPMUX_STAGED_PACKAGE)
set_target_properties(opmux_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")

include(package_files.cmake)
set(copy_commands)
foreach(file IN LISTS opmux_package_files)
  list(APPEND copy_commands COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${opmux_package_source}/${file}"
       "${package}/${file}")
endforeach()
list(TRANSFORM opmux_package_files PREPEND "${opmux_package_source}/" OUTPUT_VARIABLE package_files)
add_custom_command(
  OUTPUT "${package}/.stamp"
  ${copy_commands}
  COMMAND "${CMAKE_COMMAND}" -E touch "${package}/.stamp"
  DEPENDS ${package_files}
  COMMENT "Staging the opmux package"
  VERBATIM)
add_custom_target(opmux_package DEPENDS "${package}/.stamp")
add_dependencies(opmux_package opmux_core)
