# The C++ half of the GPU benchmarks: one small kernel, behind each way to launch it. tests/gpu/project adds this folder.
set(TORCH_DIR "" CACHE PATH "The folder with torch's include/ and lib/. With it, the TORCH_LIBRARY peer is built.")

opmux_add_library(launch OPS ops.yaml BACKENDS CUDA Meta SOURCES kernels.cpp GPU_SOURCES add.cu)
opmux_add_python_module(launch_python LIBRARY launch OUTPUT_NAME launch)

get_property(language GLOBAL PROPERTY OPMUX_GPU_LANGUAGE)
if(TORCH_DIR AND language STREQUAL "CUDA")
  # Not find_package(Torch), which sets flags for the whole build.
  add_library(torch_launch MODULE torch_launch.cpp add.cu)
  target_compile_features(torch_launch PRIVATE cxx_std_20)
  set_target_properties(torch_launch PROPERTIES CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Shared)
  target_include_directories(torch_launch SYSTEM PRIVATE "${TORCH_DIR}/include")
  target_link_libraries(torch_launch PRIVATE opmux::gpu "${TORCH_DIR}/lib/libtorch_cpu.so" "${TORCH_DIR}/lib/libc10.so"
                                             "${TORCH_DIR}/lib/libc10_cuda.so")
endif()
