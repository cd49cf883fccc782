# The main() of a test program. Targets that link it are not optimised, since that would only cost time.
add_library(harness OBJECT "${CMAKE_CURRENT_LIST_DIR}/harness.cpp")
target_include_directories(harness PUBLIC "${CMAKE_CURRENT_LIST_DIR}")
target_compile_features(harness PUBLIC cxx_std_17)
target_compile_options(harness PUBLIC "$<$<COMPILE_LANGUAGE:CXX>:-O0>")
