# tunable has a template whose configs are as slow, or as wrong, as a test asks.
opmux_add_library(tunable OPS tunable/ops.yaml HEURISTICS tunable/heuristics.yaml SOURCES tunable/kernels.cpp)
target_link_libraries(tunable PRIVATE Threads::Threads)
opmux_add_python_module(tunable_python LIBRARY tunable OUTPUT_NAME tunable)

add_test_programs(tunable)
