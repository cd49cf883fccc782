# opmux's CMake support: the settings, and the helpers that its public functions share.
#
# The source tree and an installed package (package/) both include this file, after setting opmux_include_dir, so
# add_subdirectory() and find_package() run the same code. OpmuxLibrary.cmake and OpmuxPythonModule.cmake have the public
# functions, and OpmuxGpu.cmake chooses the GPU vendor. Users call the functions from other directories, so the settings
# are kept in global properties.
option(OPMUX_STATIC_RUNTIME "Link the runtime into each executable; no shared op library or Python module can use it" OFF)

file(READ "${opmux_include_dir}/opmux/config.h" opmux_config)
string(REGEX MATCH "OPMUX_VERSION \"([0-9.]+)\".*OPMUX_ABI ([0-9]+)" opmux_config "${opmux_config}")
set(opmux_VERSION "${CMAKE_MATCH_1}")
set(opmux_VERSION "${opmux_VERSION}" CACHE INTERNAL "") # for the parent project
set(opmux_abi "${CMAKE_MATCH_2}")
set_property(GLOBAL PROPERTY OPMUX_ABI "${opmux_abi}")
set_property(GLOBAL PROPERTY OPMUX_INCLUDE_DIR "${opmux_include_dir}")
set(opmux_platform "${CMAKE_SYSTEM_NAME} ${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_SIZEOF_VOID_P}")

include("${CMAKE_CURRENT_LIST_DIR}/OpmuxGpu.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/OpmuxLibrary.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/OpmuxPythonModule.cmake")

# --- Python and the generator

# Runs `code` after importing `module`, and stops with the command that installs `package` if that fails.
function(_opmux_require_python_package module package code output)
  get_property(python GLOBAL PROPERTY OPMUX_PYTHON)
  execute_process(COMMAND "${python}" -c "import ${module}\n${code}" RESULT_VARIABLE status OUTPUT_VARIABLE printed ERROR_QUIET)
  if(NOT status EQUAL 0)
    # CMake wraps the lines of a message unless they are indented, and the command must stay on one line.
    message(FATAL_ERROR "opmux needs ${package}, which this Python does not have:\n  ${python}\n"
                        "Install it with the command below, or choose another Python with -DPython_EXECUTABLE.\n"
                        "  \"${python}\" -m pip install ${package}")
  endif()
  set(${output} "${printed}" PARENT_SCOPE)
endfunction()

function(_opmux_find_generator)
  if(_OPMUX_FOR_LOAD) # opmux.load names its own interpreter, and probing it would be a quarter of the configure step
    set_property(GLOBAL PROPERTY OPMUX_PYTHON "${Python_EXECUTABLE}")
  else()
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
    set_property(GLOBAL PROPERTY OPMUX_PYTHON "${Python_EXECUTABLE}")
    _opmux_require_python_package(yaml PyYAML "" unused)
  endif()

  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH root)
  file(GLOB_RECURSE sources "${root}/tools/opmux_gen/*.py")
  # -B keeps bytecode out of the source tree.
  set_property(GLOBAL PROPERTY OPMUX_GENERATOR "${Python_EXECUTABLE}" -B "${root}/tools/run_generator.py")
  set_property(GLOBAL PROPERTY OPMUX_GENERATOR_SOURCES "${root}/tools/run_generator.py" ${sources})
  # An edit to the generator may add a source file or an output, so it configures the project again.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
endfunction()

_opmux_find_generator()

# --- Checks of arguments. Each stops the configure step with a sentence that names the mistake.

# Call it after cmake_parse_arguments(PARSE_ARGV 1 arg ...), with the keywords that take a single value.
function(_opmux_check_arguments caller)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    list(GET arg_UNPARSED_ARGUMENTS 0 first)
    message(FATAL_ERROR "${caller}: unknown argument `${first}`.")
  endif()
  # A list may be empty, since it often comes from a variable. A single value may not.
  foreach(keyword IN LISTS ARGN)
    if(keyword IN_LIST arg_KEYWORDS_MISSING_VALUES)
      message(FATAL_ERROR "${caller}: ${keyword} needs a value.")
    endif()
  endforeach()
endfunction()

function(_opmux_require_identifier caller keyword name)
  if(NOT name MATCHES "^[A-Za-z_][A-Za-z0-9_]*$")
    message(FATAL_ERROR "${caller}: `${name}` is not an identifier; give one with ${keyword}.")
  endif()
endfunction()

# Makes the paths in a list absolute. A misspelt keyword ends up here too, as a file that does not exist.
function(_opmux_resolve_files caller keyword list_name)
  set(resolved "")
  foreach(file IN LISTS ${list_name})
    cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" NORMALIZE OUTPUT_VARIABLE path)
    get_source_file_property(is_generated "${path}" GENERATED)
    if(NOT EXISTS "${path}" AND NOT is_generated)
      message(FATAL_ERROR "${caller}: `${file}`, after ${keyword}, is neither a file nor a keyword.")
    endif()
    list(APPEND resolved "${path}")
  endforeach()
  set(${list_name} "${resolved}" PARENT_SCOPE)
endfunction()

# Finds a misspelt keyword among sources. CMake itself reports missing files, since a later rule may generate them.
function(_opmux_refuse_keywords caller keyword)
  foreach(file IN LISTS ARGN)
    if(file MATCHES "^[A-Z_]+$" AND NOT EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${file}")
      message(FATAL_ERROR "${caller}: `${file}`, after ${keyword}, is neither a file nor a keyword.")
    endif()
  endforeach()
endfunction()

function(_opmux_require_shared_runtime caller what)
  get_target_property(type opmux::opmux TYPE)
  if(type STREQUAL "STATIC_LIBRARY")
    message(FATAL_ERROR "${caller}: ${what} would get a registry of its own from the static runtime. "
                        "Use an opmux that is configured with -DOPMUX_STATIC_RUNTIME=OFF.")
  endif()
endfunction()

function(_opmux_library_namespace caller keyword library output)
  set(namespace "")
  if(TARGET "${library}")
    get_target_property(namespace ${library} OPMUX_NAMESPACE)
  endif()
  if(namespace STREQUAL "" OR namespace STREQUAL "namespace-NOTFOUND")
    message(FATAL_ERROR "${caller}: ${keyword} must name a target made by opmux_add_library(), not `${library}`.")
  endif()
  set(${output} "${namespace}" PARENT_SCOPE)
endfunction()

# --- Settings of targets

# The flags of opmux's own code, which is optimised even if the parent project sets no build type.
function(_opmux_configure_own_target target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic "$<$<CONFIG:>:-O2>")
  _opmux_call_directly(${target})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# A consumer may compile opmux's targets itself, but an exported library must name those that find_package() makes.
# Inside $<1:...>, CMake leaves the name alone and does not ask for that target to be exported too.
function(_opmux_link_publicly target own_target)
  target_link_libraries(${target} PUBLIC "$<BUILD_INTERFACE:${own_target}>" "$<INSTALL_INTERFACE:$<1:${own_target}>>")
endfunction()

# Under scikit-build-core, keeps the build machine's paths out of the target, and has it find libopmux in the installed
# opmux package. Further arguments are more prefix maps, of the form <folder>=<name>.
function(_opmux_prepare_for_wheel target)
  if(NOT SKBUILD)
    return()
  endif()
  _opmux_add_loader_paths(${target} . opmux/lib ../opmux/lib ../../opmux/lib)
  if(SKBUILD_STATE STREQUAL "wheel") # in an editable install, a debugger needs the real paths
    get_property(headers GLOBAL PROPERTY OPMUX_INCLUDE_DIR)
    cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH root)
    foreach(map "${CMAKE_SOURCE_DIR}=." "${CMAKE_BINARY_DIR}=build" "${root}=opmux" "${headers}=opmux/include" ${ARGN})
      target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX,HIP>:-ffile-prefix-map=${map}>")
    endforeach()
  endif()
endfunction()
