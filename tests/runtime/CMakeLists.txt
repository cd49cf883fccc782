# The C++ tests. sanitizers/ builds the target `test_programs` again under each sanitizer.
add_custom_target(test_programs)

# Makes one program of each *_test.cpp in the folder, linked with the given libraries.
function(add_test_programs folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_executable(${name} "${source}")
    target_link_libraries(${name} PRIVATE harness opmux::opmux Threads::Threads ${ARGN})
    add_dependencies(test_programs ${name})
  endforeach()
endfunction()

add_test_programs(core demo lab sim)
target_link_libraries(spellings_test PRIVATE spellings)

# torch ships the real DLPack header, and c10's narrow floats.
find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0], end='')"
  OUTPUT_VARIABLE torch COMMAND_ERROR_IS_FATAL ANY)
target_include_directories(dlpack_test SYSTEM PRIVATE "${torch}/include")
target_include_directories(floats_test SYSTEM PRIVATE "${torch}/include")

add_test_programs(heuristics)
target_link_libraries(compiled_test PRIVATE tiles)
target_link_libraries(random_use_test PRIVATE tiles)

add_test_programs(tuning tunable)

add_executable(canary EXCLUDE_FROM_ALL sanitizers/canary.cpp)
target_link_libraries(canary PRIVATE harness Threads::Threads)
