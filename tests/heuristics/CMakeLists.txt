# tiles has compiled-in heuristics, and operators that use the registry from C++ on behalf of the Python tests.
opmux_add_library(tiles OPS tiles/ops.yaml HEURISTICS tiles/heuristics.yaml tiles/conditions.yaml
                  SOURCES tiles/kernels.cpp tiles/classes.cpp tiles/probes.cpp)
target_link_libraries(tiles PRIVATE Threads::Threads)
opmux_add_python_module(tiles_python LIBRARY tiles OUTPUT_NAME tiles)

add_test_programs()
target_link_libraries(compiled_test PRIVATE tiles)
target_link_libraries(random_use_test PRIVATE tiles)

add_subdirectory(linking)
