# The bundled library, built as anyone's is.
if(NOT OPMUX_BUILD_PYTHON)
  set(CMAKE_EXPORT_COMPILE_COMMANDS OFF) # few parent projects link it, and their editors need not index it
endif()
opmux_add_library(opmux_stdops STATIC NAMESPACE stdops OPS ops.yaml HEURISTICS heuristics.yaml
                  SOURCES shapes.cpp add.cpp products.cpp mm.cpp blocks.cpp GPU_SOURCES add.cu mm.cu)
add_library(opmux::stdops ALIAS opmux_stdops)
_opmux_configure_own_gpu_target(opmux_stdops)
