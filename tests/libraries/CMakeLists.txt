# lab has one operator for each behaviour of the generated code, and declared for each of `dtypes` and `tensors`.
# spellings has one for each of cases/schemas-valid.jsonl, and edges for each thing that torch is apt to get wrong.
find_package(Threads REQUIRED)

opmux_add_library(lab OPS lab/ops.yaml BACKEND_FILES lab/lab_sim.yaml
                  SOURCES lab/structured.cpp lab/unstructured.cpp lab/lifetimes.cpp lab/echo.cpp lab/on_sim.cpp)
target_link_libraries(lab PRIVATE Threads::Threads)
opmux_add_python_module(lab_python LIBRARY lab OUTPUT_NAME lab)

opmux_add_library(spellings OPS spellings/ops.yaml SOURCES spellings/kernels.cpp)
opmux_add_python_module(spellings_python LIBRARY spellings OUTPUT_NAME spellings)

opmux_add_library(declared OPS declared/ops.yaml SOURCES declared/kernels.cpp)
opmux_add_python_module(declared_python LIBRARY declared OUTPUT_NAME declared)
opmux_add_library(pruned NAMESPACE declared OPS declared/ops.yaml SELECT declared/select.yaml SOURCES declared/kernels.cpp)
opmux_add_python_module(pruned_python LIBRARY pruned OUTPUT_NAME pruned)

opmux_add_library(edges OPS edges/ops.yaml SOURCES edges/kernels.cpp)
target_link_libraries(edges PRIVATE Threads::Threads)
opmux_add_python_module(edges_python LIBRARY edges OUTPUT_NAME edges)

# Two builds of one library, which differ only in a declared result.
foreach(dtype float32 int32)
  file(CONFIGURE OUTPUT ${dtype}.yaml CONTENT [[
- func: three(Tensor x) -> Tensor
  tensors: {x: {shape: [N]}, return: {dtype: ${dtype}, shape: [N]}}
]])
  opmux_add_library(rebuilt_${dtype} NAMESPACE rebuilt OPS "${CMAKE_CURRENT_BINARY_DIR}/${dtype}.yaml" SOURCES edges/rebuilt.cpp)
  opmux_add_python_module(rebuilt_${dtype}_python LIBRARY rebuilt_${dtype} OUTPUT_NAME rebuilt_${dtype})
endforeach()
