# on_device_test once more, with the kernels compiled for the host and run on the stand-in's memory. That checks their
# arithmetic, alignment and barriers. It says nothing of the GPU compilers, of streams or of speed.
set(root "${opmux_SOURCE_DIR}")

function(rewrite_launches source copy)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${root}/${source}")
  file(READ "${root}/${source}" text)
  string(REGEX REPLACE "<<<([^>]*)>>>" " | emulation::Launch(\\1)" text "${text}")
  file(CONFIGURE OUTPUT "${copy}" CONTENT "@text@" @ONLY)
endfunction()

rewrite_launches(csrc/include/opmux/gpu/strided.h include/opmux/gpu/strided.h)
rewrite_launches(csrc/gpu/strided.cu strided.cpp)
rewrite_launches(csrc/stdops/add.cu add.cpp)
rewrite_launches(csrc/stdops/mm.cu mm.cpp)
rewrite_launches(examples/quickstart/kernels.cu demo.cpp)
rewrite_launches(examples/llm_kernels/kernels.cu llm.cpp)
rewrite_launches(examples/llm_kernels/norm.cu norm.cpp)
rewrite_launches(tests/gpu/project/probe/kernels.cu probe.cpp)

# The linker finds each kernel among these objects, and so leaves the GPU's in the static libraries.
function(add_emulated name library)
  list(TRANSFORM ARGN PREPEND "${CMAKE_CURRENT_BINARY_DIR}/")
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${name} PRIVATE -O1 -include emulation.h -Wno-unknown-pragmas -fsanitize=alignment
                                         -fsanitize-undefined-trap-on-error)
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/include" . "${root}/csrc/gpu"
                                             "${root}/csrc/stdops" "${root}/examples/llm_kernels")
  target_link_libraries(${name} PUBLIC ${library})
endfunction()

opmux_add_library(static_probe STATIC NAMESPACE probe OPS ../probe/ops.yaml SOURCES ../probe/host.cpp)
add_emulated(emulated_layer opmux::gpu strided.cpp)
target_sources(emulated_layer PRIVATE emulation.cpp)
add_emulated(emulated_demo demo demo.cpp)
add_emulated(emulated_llm llm llm.cpp norm.cpp)
add_emulated(emulated_stdops opmux_stdops add.cpp mm.cpp)
add_emulated(emulated_probe static_probe probe.cpp)

add_executable(emulated_test)
target_link_libraries(emulated_test PRIVATE on_device_cases harness emulated_layer emulated_demo emulated_llm
                                            emulated_stdops emulated_probe)

# For `dev.py gpu --stand-in`.
add_custom_target(emulated_modules)
foreach(library demo llm opmux_stdops)
  string(REPLACE opmux_ "" name ${library})
  opmux_add_python_module(emulated_${name}_python LIBRARY ${library} OUTPUT_NAME ${name})
  target_link_libraries(emulated_${name}_python PRIVATE emulated_layer emulated_${name})
  set_target_properties(emulated_${name}_python PROPERTIES EXCLUDE_FROM_ALL ON
                                                           LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib/emulated")
  add_dependencies(emulated_modules emulated_${name}_python)
endforeach()
