# opmux_add_library(<target> OPS <yaml>... [NAMESPACE <ns>] [SOURCES ...] [GPU_SOURCES ...] [HEURISTICS <yaml>...]
#                   [SELECT <yaml>...] [BACKENDS <key>...] [BACKEND_FILES <yaml>...] [EXTENDS <library>]
#                   [ALLOW_UNKNOWN_OPS] [SHARDS <n>] [STATIC | SHARED])
# opmux_install_library(<target> [EXPORT <set>])
#
# docs/cmake.md describes the arguments. The helpers of opmux_add_library() read its arg_ variables. What is generated
# is the generator's business: it lists its outputs at configure time, and writes the translation units to compile.
include("${CMAKE_CURRENT_LIST_DIR}/OpmuxPlatform.cmake")

function(opmux_add_library target)
  set(caller "opmux_add_library(${target})")
  set(file_lists OPS GPU_SOURCES HEURISTICS SELECT BACKEND_FILES)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC;SHARED;ALLOW_UNKNOWN_OPS" "NAMESPACE;EXTENDS;SHARDS"
                        "SOURCES;BACKENDS;${file_lists}")
  _opmux_check_arguments("${caller}" NAMESPACE EXTENDS SHARDS)
  _opmux_refuse_keywords("${caller}" SOURCES ${arg_SOURCES})
  foreach(keyword IN LISTS file_lists)
    _opmux_resolve_files("${caller}" ${keyword} arg_${keyword})
  endforeach()
  if(NOT DEFINED arg_NAMESPACE)
    set(arg_NAMESPACE "${target}")
  endif()
  _opmux_require_identifier("${caller}" NAMESPACE "${arg_NAMESPACE}")
  if(NOT DEFINED arg_SHARDS)
    set(arg_SHARDS 1)
  elseif(NOT arg_SHARDS MATCHES "^[1-9][0-9]*$" OR arg_SHARDS GREATER 256)
    message(FATAL_ERROR "${caller}: SHARDS must be a number from 1 to 256, not `${arg_SHARDS}`.")
  endif()
  if(DEFINED arg_EXTENDS)
    _opmux_inherit_operators("${caller}")
  elseif(NOT arg_OPS)
    message(FATAL_ERROR "${caller}: OPS must name at least one operator file.")
  endif()

  _opmux_add_static_or_shared("${caller}" ${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON OPMUX_NAMESPACE "${arg_NAMESPACE}"
                        OPMUX_OPS "${arg_OPS}" OPMUX_SELECT "${arg_SELECT}" OPMUX_ALLOW_UNKNOWN_OPS "${arg_ALLOW_UNKNOWN_OPS}")
  # Sections let the linker drop the kernels that a selection leaves out.
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-ffunction-sections;-fdata-sections>")
  _opmux_link_publicly(${target} opmux::opmux)
  target_link_libraries(${target} PUBLIC ${arg_EXTENDS})
  _opmux_prepare_for_wheel(${target})
  _opmux_add_gpu_sources(${target} "${arg_NAMESPACE}" ${arg_GPU_SOURCES})

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}_generated")
  _opmux_generate("${caller}" ${target} "${folder}")
  _opmux_add_anchor(${target} "${folder}")
endfunction()

function(_opmux_add_static_or_shared caller target)
  get_target_property(runtime_type opmux::opmux TYPE)
  if(arg_STATIC AND arg_SHARED)
    message(FATAL_ERROR "${caller}: give STATIC or SHARED, not both.")
  elseif(arg_SHARED OR (BUILD_SHARED_LIBS AND NOT arg_STATIC AND runtime_type STREQUAL "SHARED_LIBRARY"))
    _opmux_require_shared_runtime("${caller}" "a SHARED library")
    add_library(${target} SHARED ${arg_SOURCES})
    _opmux_never_unload(${target})
    _opmux_drop_unused_code(${target})
    if(DEFINED arg_EXTENDS)
      # If the extended library is static, consumers link a copy too. Hiding this copy's symbols keeps the two apart.
      _opmux_hide_static_library(${target} ${arg_EXTENDS})
    endif()
  else()
    add_library(${target} STATIC ${arg_SOURCES})
  endif()
endfunction()

# A library that extends another takes its operators, and their selection, from there.
function(_opmux_inherit_operators caller)
  _opmux_library_namespace("${caller}" EXTENDS "${arg_EXTENDS}" extended)
  if(arg_OPS OR arg_SELECT)
    message(FATAL_ERROR "${caller}: with EXTENDS, OPS and SELECT are those of `${arg_EXTENDS}`.")
  endif()
  set(extended_namespace "${extended}" PARENT_SCOPE)
  foreach(setting OPS SELECT)
    _opmux_library_files(${arg_EXTENDS} ${setting} files)
    set(arg_${setting} "${files}" PARENT_SCOPE)
  endforeach()
  get_target_property(allowed ${arg_EXTENDS} OPMUX_ALLOW_UNKNOWN_OPS)
  if(allowed)
    set(arg_ALLOW_UNKNOWN_OPS TRUE PARENT_SCOPE)
  endif()
endfunction()

function(_opmux_generator_command output)
  get_property(generator GLOBAL PROPERTY OPMUX_GENERATOR)
  get_property(gpu GLOBAL PROPERTY OPMUX_GPU)
  list(TRANSFORM arg_SELECT PREPEND "--select=")
  list(TRANSFORM arg_BACKEND_FILES PREPEND "--backend-file=")
  list(TRANSFORM arg_HEURISTICS PREPEND "--heuristics=")
  set(command ${generator} gen ${arg_OPS} "--namespace=${arg_NAMESPACE}" "--gpu=${gpu}" "--shards=${arg_SHARDS}"
              ${arg_SELECT} ${arg_BACKEND_FILES} ${arg_HEURISTICS} --translation-units)
  if(arg_BACKENDS)
    list(JOIN arg_BACKENDS "," backends)
    list(APPEND command "--backends=${backends}")
  endif()
  if(DEFINED arg_EXTENDS)
    list(APPEND command "--extends=${extended_namespace}")
  endif()
  if(arg_ALLOW_UNKNOWN_OPS)
    list(APPEND command --allow-unknown-ops)
  endif()
  set(${output} "${command}" PARENT_SCOPE)
endfunction()

# Ninja must know every generated file in advance, or a changed header would not rebuild its users in the same run.
function(_opmux_list_outputs caller command output)
  execute_process(COMMAND ${command} --list-outputs RESULT_VARIABLE status OUTPUT_VARIABLE names ERROR_VARIABLE complaint
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(complaint MATCHES "unknown backend") # a misspelt keyword after BACKENDS ends up among the keys
    message(FATAL_ERROR "${caller}: what follows BACKENDS is neither a dispatch key nor a keyword.\n${complaint}")
  elseif(NOT status EQUAL 0)
    message(FATAL_ERROR "${caller}: the generator failed.\n${complaint}")
  endif()
  string(REPLACE "\n" ";" names "${names}")
  set(${output} "${names}" PARENT_SCOPE)
endfunction()

# The command's output is a stamp, and the files are byproducts that are written only when they change. As outputs,
# unchanged files would stay older than the YAML, and Make would generate them again on every build.
function(_opmux_generate caller target folder)
  get_property(generator_sources GLOBAL PROPERTY OPMUX_GENERATOR_SOURCES)
  _opmux_generator_command(command)
  list(APPEND command "--out=${folder}")
  _opmux_list_outputs("${caller}" "${command}" files)
  list(TRANSFORM files PREPEND "${folder}/")

  set(depfile "")
  if(CMAKE_GENERATOR MATCHES "Makefiles")
    # Make does not notice a deleted byproduct. In a depfile, a missing file makes the command run again.
    set(rule "${folder}/stamp:" ${files})
    list(TRANSFORM rule REPLACE "([ #])" "\\\\\\1")
    list(JOIN rule " " rule)
    file(GENERATE OUTPUT "${folder}.d" CONTENT "${rule}\n")
    set(depfile DEPFILE "${folder}.d")
  endif()
  add_custom_command(
    OUTPUT "${folder}/stamp"
    BYPRODUCTS ${files}
    COMMAND ${command}
    COMMAND "${CMAKE_COMMAND}" -E touch "${folder}/stamp"
    DEPENDS ${arg_OPS} ${arg_HEURISTICS} ${arg_SELECT} ${arg_BACKEND_FILES} ${generator_sources}
    ${depfile}
    COMMENT "Generating the operators of ${target}"
    VERBATIM)
  add_custom_target(${target}_generate DEPENDS "${folder}/stamp")
  add_dependencies(${target} ${target}_generate)

  set(headers ${files})
  list(FILTER headers INCLUDE REGEX "\\.h$")
  list(FILTER files INCLUDE REGEX "/translation-units/[^/]*$")
  target_sources(${target} PRIVATE ${files})
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  set_target_properties(${target} PROPERTIES OPMUX_HEADERS "${headers}" OPMUX_STUB "${folder}/${arg_NAMESPACE}.pyi")
endfunction()

# An object on each consumer's link line registers the library. Initialisers inside the library itself would be
# dropped from an archive, and a shared library by --as-needed, when the program calls operators only by name.
function(_opmux_add_anchor target folder)
  add_library(${target}_anchor OBJECT "${folder}/Anchor.cpp")
  set_target_properties(${target}_anchor PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(${target}_anchor PRIVATE "$<BUILD_INTERFACE:opmux::opmux>")
  _opmux_prepare_for_wheel(${target}_anchor)
  add_dependencies(${target}_anchor ${target}_generate)
  add_dependencies(${target} ${target}_anchor)
  target_link_libraries(${target} INTERFACE "$<TARGET_OBJECTS:$<TARGET_NAME:${target}_anchor>>")
  # A shared library also registers itself, for programs that open it with dlopen().
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "SHARED_LIBRARY")
    target_sources(${target} PRIVATE "$<TARGET_OBJECTS:${target}_anchor>")
  endif()
endfunction()

function(opmux_install_library target)
  set(caller "opmux_install_library(${target})")
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXPORT" "")
  _opmux_check_arguments("${caller}" EXPORT)
  _opmux_library_namespace("${caller}" "the first argument" "${target}" namespace)
  include(GNUInstallDirs)

  set(export "")
  if(DEFINED arg_EXPORT)
    set(export EXPORT "${arg_EXPORT}")
  endif()
  install(TARGETS ${target} ${target}_anchor ${export} OBJECTS DESTINATION "${CMAKE_INSTALL_LIBDIR}"
          INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  get_target_property(headers ${target} OPMUX_HEADERS)
  install(FILES ${headers} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/${namespace}")

  set_property(TARGET ${target} APPEND PROPERTY EXPORT_PROPERTIES OPMUX_NAMESPACE OPMUX_ALLOW_UNKNOWN_OPS)
  foreach(kind OPS SELECT STUB)
    _opmux_install_library_files(${target} ${namespace} ${kind})
  endforeach()
endfunction()

# Installs the OPS, SELECT or STUB files, which another project needs to extend the library or make a Python module of
# it. They go among the headers, since an exported property cannot name the prefix. Messages quote a file's name, so each
# keeps its name and gets a folder of its own.
function(_opmux_install_library_files target namespace kind)
  _opmux_library_files(${target} ${kind} files)
  set(installed "")
  foreach(file IN LISTS files)
    list(LENGTH installed index)
    string(TOLOWER "${kind}${index}" folder)
    cmake_path(GET file FILENAME name)
    install(FILES "${file}" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/${namespace}/detail/${folder}")
    list(APPEND installed "${namespace}/detail/${folder}/${name}")
  endforeach()
  set_property(TARGET ${target} PROPERTY OPMUX_INSTALLED_${kind} "${installed}")
  set_property(TARGET ${target} APPEND PROPERTY EXPORT_PROPERTIES OPMUX_INSTALLED_${kind})
endfunction()

# The OPS, SELECT or STUB files of a library, which may be an imported one.
function(_opmux_library_files library kind output)
  get_property(files TARGET ${library} PROPERTY OPMUX_${kind})
  get_target_property(is_imported ${library} IMPORTED)
  if(is_imported)
    get_property(names TARGET ${library} PROPERTY OPMUX_INSTALLED_${kind})
    get_property(folders TARGET ${library} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
    foreach(name IN LISTS names)
      set(file file-NOTFOUND)
      find_file(file "${name}" PATHS ${folders} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
      if(NOT file)
        message(FATAL_ERROR "The installation of `${library}` is incomplete: ${name} is not in ${folders}.")
      endif()
      list(APPEND files "${file}")
    endforeach()
  endif()
  set(${output} "${files}" PARENT_SCOPE)
endfunction()
