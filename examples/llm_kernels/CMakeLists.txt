# Kernels of a language model. ops.yaml declares their tensors, so the C++ is arithmetic alone.
cmake_minimum_required(VERSION 3.21)
project(llm_kernels LANGUAGES CXX)

if(NOT TARGET opmux::opmux)
  add_subdirectory(../.. opmux)
endif()

opmux_add_library(llm OPS ops.yaml SOURCES kernels.cpp norm.cpp GPU_SOURCES kernels.cu norm.cu)
opmux_add_python_module(llm_python LIBRARY llm OUTPUT_NAME llm)

# Not find_package(Torch), which for most wheels asks for a CUDA toolkit.
set(LLM_TORCH_DIR "" CACHE PATH "The folder with torch's include/ and lib/. With it, llm_logits is built.")
if(LLM_TORCH_DIR)
  if(NOT EXISTS "${LLM_TORCH_DIR}/lib/libtorch_cpu.so")
    message(FATAL_ERROR "LLM_TORCH_DIR is ${LLM_TORCH_DIR}, which has no lib/libtorch_cpu.so")
  endif()
  add_executable(llm_logits logits.cpp)
  target_compile_features(llm_logits PRIVATE cxx_std_20)
  target_include_directories(llm_logits SYSTEM PRIVATE "${LLM_TORCH_DIR}/include")
  target_link_libraries(llm_logits PRIVATE llm opmux::torch "${LLM_TORCH_DIR}/lib/libtorch_cpu.so"
                                           "${LLM_TORCH_DIR}/lib/libc10.so")
  # The program calls nothing in libtorch.so, but a package needs it and has no search path of its own.
  target_link_libraries(llm_logits PRIVATE -Wl,--push-state,--no-as-needed "${LLM_TORCH_DIR}/lib/libtorch.so" -Wl,--pop-state)
endif()
