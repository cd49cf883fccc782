# opmux.stdops, built through the same two functions as anyone's library.
opmux_add_library(stdops STATIC OPS ops.yaml HEURISTICS heuristics.yaml
                  SOURCES shapes.cpp add.cpp products.cpp mm.cpp blocks.cpp threads.cpp GPU_SOURCES add.cu mm.cu)
opmux_add_python_module(stdops_python LIBRARY stdops OUTPUT_NAME stdops)
_opmux_configure_own_gpu_target(stdops)

find_package(Threads REQUIRED)
target_link_libraries(stdops PRIVATE Threads::Threads)
