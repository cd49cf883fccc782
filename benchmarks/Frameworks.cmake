# Finds opmux and its peers among the packages of Python_EXECUTABLE.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")

find_package(opmux CONFIG REQUIRED PATHS "${Python_SITEARCH}/opmux" NO_DEFAULT_PATH)
find_package(nanobind CONFIG REQUIRED PATHS "${Python_SITEARCH}/nanobind" NO_DEFAULT_PATH)
find_package(pybind11 CONFIG REQUIRED PATHS "${Python_SITEARCH}/pybind11" NO_DEFAULT_PATH)
find_package(tvm_ffi CONFIG REQUIRED PATHS "${Python_SITEARCH}/tvm_ffi" NO_DEFAULT_PATH)

# Not find_package(Torch), which for most wheels asks for a CUDA toolkit.
set(torch_folder "${Python_SITEARCH}/torch")
add_library(torch_cpu INTERFACE IMPORTED)
target_compile_features(torch_cpu INTERFACE cxx_std_20)
target_include_directories(torch_cpu INTERFACE "${torch_folder}/include")
target_link_libraries(torch_cpu INTERFACE "${torch_folder}/lib/libtorch_cpu.so" "${torch_folder}/lib/libc10.so")
