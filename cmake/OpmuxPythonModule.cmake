# opmux_add_python_module(<target> LIBRARY <library> [OUTPUT_NAME <module>] [STABLE_ABI | BINDINGS <source>...])
# opmux_install_python_module(<target> DESTINATION <dir>)
#
# docs/cmake.md describes the first, and docs/wheels.md the second. Every module is csrc/python/entry/module_entry.cpp,
# compiled with the library's name and linked with the library.

function(opmux_add_python_module target)
  set(caller "opmux_add_python_module(${target})")
  cmake_parse_arguments(PARSE_ARGV 1 arg "STABLE_ABI" "LIBRARY;OUTPUT_NAME" "BINDINGS")
  _opmux_check_arguments("${caller}" LIBRARY OUTPUT_NAME)
  _opmux_refuse_keywords("${caller}" BINDINGS ${arg_BINDINGS})
  _opmux_library_namespace("${caller}" LIBRARY "${arg_LIBRARY}" namespace)
  if(NOT DEFINED arg_OUTPUT_NAME)
    set(arg_OUTPUT_NAME "${target}")
  endif()
  _opmux_require_identifier("${caller}" OUTPUT_NAME "${arg_OUTPUT_NAME}")
  _opmux_require_shared_runtime("${caller}" "a Python module")

  # A build from source stages a private opmux package, for which it needs pybind11. An installed opmux has its package
  # already, and another project's wheel depends on ours.
  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH root)
  if(NOT TARGET opmux_core AND EXISTS "${root}/csrc/python/CMakeLists.txt" AND (OPMUX_BUILD_PYTHON OR NOT SKBUILD))
    get_target_property(runtime_folder opmux BINARY_DIR)
    add_subdirectory("${root}/csrc/python" "${runtime_folder}/python")
    _opmux_add_gpu_to_package()
  endif()
  _opmux_find_python_headers(python_includes suffix)

  add_library(${target} MODULE "${root}/csrc/python/entry/module_entry.cpp")
  if(arg_STABLE_ABI OR SKBUILD_SABI_COMPONENT) # scikit-build-core sets that if it tags the wheel as abi3
    _opmux_check_stable_abi("${caller}" "${suffix}")
    target_compile_definitions(${target} PRIVATE Py_LIMITED_API=0x030A0000)
    # Python would prefer the module that an earlier build without STABLE_ABI left there.
    add_custom_command(TARGET ${target} PRE_LINK VERBATIM
                       COMMAND "${CMAKE_COMMAND}" -E rm -f "$<TARGET_FILE_DIR:${target}>/${arg_OUTPUT_NAME}${suffix}")
    set(suffix .abi3.so)
  endif()
  _opmux_library_files(${arg_LIBRARY} STUB stub)
  if(arg_BINDINGS)
    _opmux_add_bindings(${target} stub ${arg_BINDINGS})
  endif()
  _opmux_add_build_hash(${target} ${arg_LIBRARY})
  _opmux_configure_extension(${target} "${arg_OUTPUT_NAME}" "${suffix}")
  target_compile_definitions(${target} PRIVATE "OPMUX_LIBRARY=${namespace}" "OPMUX_MODULE=${arg_OUTPUT_NAME}")
  target_include_directories(${target} SYSTEM PRIVATE ${python_includes})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARY})
  list(TRANSFORM python_includes APPEND "=python" OUTPUT_VARIABLE python_maps)
  _opmux_prepare_for_wheel(${target} ${python_maps})
  if(TARGET opmux_package)
    add_dependencies(${target} opmux_package)
  endif()

  set_target_properties(${target} PROPERTIES OPMUX_LIBRARY "${arg_LIBRARY}" OPMUX_STUB "${stub}")
  add_custom_command(
    TARGET ${target} POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${stub}" "$<TARGET_FILE_DIR:${target}>/${arg_OUTPUT_NAME}.pyi"
    VERBATIM)
endfunction()

# It reads the arg_ variables of opmux_add_python_module(). `suffix` is that of an ordinary module, such as .cpython-314t-*.so.
function(_opmux_check_stable_abi caller suffix)
  set(asked "STABLE_ABI")
  set(fix "Remove STABLE_ABI")
  if(SKBUILD_SABI_COMPONENT)
    set(asked "wheel.py-api, which implies STABLE_ABI,")
    set(fix "Remove wheel.py-api from pyproject.toml")
  endif()
  if(arg_BINDINGS)
    message(FATAL_ERROR "${caller}: ${asked} cannot be used with BINDINGS, since pybind11 does not keep to Python's "
                        "stable ABI. ${fix}, and build for each version of Python.")
  elseif(suffix MATCHES "^\\.cpython-[0-9]+t")
    message(FATAL_ERROR "${caller}: ${asked} cannot be used with a free-threaded Python, which does not load abi3 "
                        "modules. ${fix}, or build with a Python that has the GIL.")
  endif()
endfunction()

# Compiles the author's pybind11 code into the module. The stub becomes one that lets a type checker accept its names.
function(_opmux_add_bindings target stub_variable)
  target_sources(${target} PRIVATE ${ARGN})
  target_compile_definitions(${target} PRIVATE OPMUX_HAS_BINDINGS)
  if(TARGET pybind11::headers)
    target_link_libraries(${target} PRIVATE pybind11::headers)
  else()
    _opmux_require_python_package(pybind11 pybind11 "print(pybind11.get_include(), end='')" pybind11_include)
    target_include_directories(${target} SYSTEM PRIVATE "${pybind11_include}")
    _opmux_prepare_for_wheel(${target} "${pybind11_include}=pybind11")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}_module")
  file(CONFIGURE OUTPUT "${folder}/ending.pyi" CONTENT [[

import typing as _typing

def __getattr__(name: str) -> _typing.Any: ...
]])
  add_custom_command(
    TARGET ${target} POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E cat "${${stub_variable}}" "${folder}/ending.pyi" > "${folder}/stub.pyi"
    VERBATIM)
  set(${stub_variable} "${folder}/stub.pyi" PARENT_SCOPE)
endfunction()

# Gives the module a hash of the library's code. Two builds of one operator file have the same generated code, so only
# this tells an import that they differ. Modules that link one static library agree on it.
function(_opmux_add_build_hash target library)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${target}_module/$<IF:$<CONFIG:>,Default,$<CONFIG>>/build_hash.cpp")
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/WriteBuildHash.cmake")
  # The project may link more into the library further down.
  cmake_language(EVAL CODE "cmake_language(DEFER CALL _opmux_list_hashed_files [[${target}]] [[${library}]])")
  set(files "$<GENEX_EVAL:$<TARGET_PROPERTY:${target},OPMUX_HASHED_FILES>>")
  add_custom_command(
    OUTPUT "${source}"
    COMMAND "${CMAKE_COMMAND}" "-DFILES=${files}" "-DSOURCE=${source}" -P "${script}"
    DEPENDS "${files}" "${script}"
    COMMENT "Hashing ${library} for ${target}"
    VERBATIM)
  target_sources(${target} PRIVATE "${source}")
  target_compile_definitions(${target} PRIVATE OPMUX_HAS_BUILD_HASH)
endfunction()

# The library's file, and the static libraries that it brings into the module, since kernels may be in those too.
function(_opmux_list_hashed_files target library)
  set(files "")
  set(seen "")
  set(pending "${library}")
  while(NOT pending STREQUAL "")
    list(POP_FRONT pending each)
    string(REGEX REPLACE "^\\$<(LINK_ONLY|BUILD_INTERFACE):(.*)>$" "\\2" each "${each}")
    if(NOT TARGET "${each}" OR each IN_LIST seen OR each MATCHES "^opmux::")
      continue()
    endif()
    list(APPEND seen "${each}")
    get_target_property(type ${each} TYPE)
    if(type STREQUAL "STATIC_LIBRARY" OR each STREQUAL library)
      list(APPEND files "$<TARGET_FILE:${each}>")
    endif()
    if(NOT type STREQUAL "SHARED_LIBRARY")
      get_property(linked TARGET ${each} PROPERTY INTERFACE_LINK_LIBRARIES)
      list(APPEND pending ${linked})
    endif()
  endwhile()
  set_property(TARGET ${target} PROPERTY OPMUX_HASHED_FILES ${files})
endfunction()

# The module becomes a package, whose __init__.py checks the installed opmux before the dynamic loader can fail on it.
function(opmux_install_python_module target)
  set(caller "opmux_install_python_module(${target})")
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "DESTINATION" "")
  _opmux_check_arguments("${caller}" DESTINATION)
  set(library "")
  if(TARGET "${target}")
    get_property(library TARGET ${target} PROPERTY OPMUX_LIBRARY)
  endif()
  if(NOT library)
    message(FATAL_ERROR "${caller}: the first argument must name a target made by opmux_add_python_module(), not `${target}`.")
  elseif(NOT DEFINED arg_DESTINATION)
    message(FATAL_ERROR "${caller}: DESTINATION must name the folder of the parent package, or `.` for none.")
  endif()

  get_target_property(name ${target} OUTPUT_NAME)
  get_target_property(stub ${target} OPMUX_STUB)
  get_property(abi GLOBAL PROPERTY OPMUX_ABI)
  set(package "${arg_DESTINATION}/${name}")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}_package")
  set(loader_file "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../csrc/python/entry/loader.py")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${loader_file}")
  file(READ "${loader_file}" loader)
  file(CONFIGURE OUTPUT "${folder}/__init__.py" @ONLY CONTENT [[
# Generated by opmux. Do not edit.
@loader@

replace_package(__name__, os.path.dirname(__file__), "@opmux_VERSION@", @abi@)
]])
  file(CONFIGURE OUTPUT "${folder}/py.typed" CONTENT "")
  install(FILES "${folder}/__init__.py" "${folder}/py.typed" DESTINATION "${package}")
  install(FILES "${stub}" DESTINATION "${package}" RENAME __init__.pyi)
  install(TARGETS ${target} DESTINATION "${package}")

  get_target_property(type ${library} TYPE)
  get_target_property(is_imported ${library} IMPORTED)
  if(type STREQUAL "SHARED_LIBRARY" AND NOT is_imported)
    install(TARGETS ${library} LIBRARY DESTINATION "${package}" NAMELINK_SKIP)
    _opmux_add_loader_paths(${target} .)
  endif()
endfunction()

function(_opmux_find_python_headers includes suffix)
  get_property(Python_EXECUTABLE GLOBAL PROPERTY OPMUX_PYTHON)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  if(NOT Python_Development.Module_FOUND)
    message(FATAL_ERROR "A Python module needs Python.h, which this Python does not have:\n  ${Python_EXECUTABLE}\n"
                        "Install its development files (on Debian and Ubuntu, python3-dev).")
  endif()
  set(${includes} "${Python_INCLUDE_DIRS}" PARENT_SCOPE)
  string(JOIN "." ending ${Python_SOABI} so)
  set(${suffix} ".${ending}" PARENT_SCOPE)
endfunction()

# An extension exports nothing of the static libraries in it, so that two modules never share their copies.
function(_opmux_configure_extension target name suffix)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME "${name}" PREFIX "" SUFFIX "${suffix}" DEBUG_POSTFIX ""
                                             CXX_VISIBILITY_PRESET hidden)
  _opmux_link_as_extension(${target} "${name}")
  _opmux_choose_cuda_runtime(${target})
endfunction()
