# The peers' side of the calls. Each *_arrays.h has the checks that opmux generates, for these and for module/.
include_directories(../native)

pybind11_add_module(pybind11_calls pybind11_calls.cpp)
nanobind_add_module(nanobind_calls NOMINSIZE nanobind_calls.cpp) # for speed, where its default is size

add_library(torch_calls MODULE torch_calls.cpp)
target_link_libraries(torch_calls PRIVATE torch_cpu)

add_library(tvm_ffi_calls MODULE tvm_ffi_calls.cpp)
target_link_libraries(tvm_ffi_calls PRIVATE tvm_ffi::shared)

add_library(xla_calls MODULE xla_calls.cpp)
target_include_directories(xla_calls SYSTEM PRIVATE "${Python_SITEARCH}/jaxlib/include")
target_compile_features(xla_calls PRIVATE cxx_std_17)

add_executable(time_calls time_calls.cpp)
target_link_libraries(time_calls PRIVATE native_calls bench torch_cpu tvm_ffi::shared)
