add_test_programs(demo lab sim)
target_link_libraries(spellings_test PRIVATE spellings)

# torch ships the real DLPack header.
find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0], end='')"
  OUTPUT_VARIABLE torch COMMAND_ERROR_IS_FATAL ANY)
target_include_directories(dlpack_test SYSTEM PRIVATE "${torch}/include")
