# on_device_test once more, with the kernels compiled for the host and run on the stand-in's memory. That checks their
# arithmetic and their barriers. It says nothing of the GPU compilers, of streams or of speed.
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
rewrite_launches(tests/gpu/project/probe/kernels.cu probe.cpp)
set(kernels strided.cpp add.cpp mm.cpp demo.cpp llm.cpp probe.cpp)
list(TRANSFORM kernels PREPEND "${CMAKE_CURRENT_BINARY_DIR}/")
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "-O1;-include;emulation.h;-Wno-unknown-pragmas")

# The linker finds each kernel among these objects, and so leaves the GPU's in the static libraries.
opmux_add_library(static_probe STATIC NAMESPACE probe OPS ../probe/ops.yaml SOURCES ../probe/host.cpp)
add_executable(emulated_test emulation.cpp ${kernels})
target_include_directories(emulated_test PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/include" . "${root}/csrc/gpu" "${root}/csrc/stdops"
                           "${root}/examples/llm_kernels")
target_link_libraries(emulated_test PRIVATE on_device_cases harness demo llm static_probe opmux::stdops)
