# opmux's side of the benchmarks. It needs no peer.
find_package(Threads REQUIRED)

opmux_add_library(bench STATIC OPS ops.yaml HEURISTICS heuristics.yaml SOURCES kernels.cpp)
opmux_add_python_module(opmux_calls LIBRARY bench)

add_library(native_calls OBJECT calls.cpp)
target_link_libraries(native_calls PUBLIC bench)

add_executable(time_threads time_threads.cpp)
target_link_libraries(time_threads PRIVATE native_calls bench Threads::Threads)

add_library(many_operators SHARED many_operators.cpp)
target_link_libraries(many_operators PRIVATE bench PUBLIC opmux::opmux)

add_executable(time_many_operators time_many_operators.cpp)
target_link_libraries(time_many_operators PRIVATE many_operators)

add_executable(time_rows time_rows.cpp)
target_link_libraries(time_rows PRIVATE opmux::opmux)
