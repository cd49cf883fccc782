# The tuner on the stand-in for the vendor's runtime. It is a part of tests/gpu/project.
opmux_add_library(rotor OPS ops.yaml HEURISTICS heuristics.yaml BACKENDS CUDA GPU_SOURCES kernels.cu)
add_executable(recorded_tuning_test recorded_test.cpp)
target_link_libraries(recorded_tuning_test PRIVATE harness rotor ${CMAKE_DL_LIBS})
