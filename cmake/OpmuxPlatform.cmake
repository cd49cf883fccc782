# The flags and loader paths that differ between ELF, on Linux, and Mach-O, on macOS. The other files say what they want
# of a target, and only this one knows how a linker spells it.

# Code in the target calls its own functions, and those of other libraries, without a stub.
function(_opmux_call_directly target)
  if(NOT APPLE)
    target_compile_options(${target} PRIVATE -fno-plt -fno-semantic-interposition)
  endif()
endfunction()

# The registry points into a shared library for good. Apple's linker has no such flag, so there the runtime pins each
# library when it registers.
function(_opmux_never_unload target)
  if(NOT APPLE)
    target_link_options(${target} PRIVATE "LINKER:-z,nodelete")
  endif()
endfunction()

function(_opmux_drop_unused_code target)
  if(APPLE)
    target_link_options(${target} PRIVATE "LINKER:-dead_strip")
  else()
    target_link_options(${target} PRIVATE "LINKER:--gc-sections")
  endif()
endfunction()

# Exports only the symbols in <stem>.lds, a version script, or in <stem>.exp, Apple's list.
function(_opmux_export_listed_symbols target stem)
  if(APPLE)
    set(file "${stem}.exp")
    target_link_options(${target} PRIVATE "LINKER:-exported_symbols_list,${file}")
  else()
    set(file "${stem}.lds")
    target_link_options(${target} PRIVATE "LINKER:--version-script=${file}")
  endif()
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${file}")
endfunction()

# If `library` is static, the target exports none of its symbols.
function(_opmux_hide_static_library target library)
  get_target_property(type ${library} TYPE)
  if(NOT type STREQUAL "STATIC_LIBRARY")
    return()
  elseif(APPLE)
    target_link_options(${target} PRIVATE "LINKER:-load_hidden,$<TARGET_FILE:${library}>")
  else()
    target_link_options(${target} PRIVATE "LINKER:--exclude-libs,$<TARGET_FILE_NAME:${library}>")
  endif()
endfunction()

# The Python module `name` exports nothing of its static libraries, and finds Python's symbols in the interpreter.
function(_opmux_link_as_extension target name)
  if(APPLE)
    set(exports "${CMAKE_CURRENT_BINARY_DIR}/${target}.exp")
    file(CONFIGURE OUTPUT "${exports}" CONTENT "_PyInit_${name}\n")
    target_link_options(${target} PRIVATE "LINKER:-exported_symbols_list,${exports}" "LINKER:-undefined,dynamic_lookup")
  else()
    target_link_options(${target} PRIVATE "LINKER:--exclude-libs,ALL")
  endif()
  _opmux_drop_unused_code(${target})
endfunction()

# The installed target looks for shared libraries in these folders, which are relative to its own.
function(_opmux_add_loader_paths target)
  set(origin "$ORIGIN")
  if(APPLE)
    set(origin "@loader_path")
  endif()
  list(TRANSFORM ARGN PREPEND "${origin}/" OUTPUT_VARIABLE paths)
  list(TRANSFORM paths REPLACE "/\\.$" "")
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${paths})
endfunction()
