// This folder as one translation unit, which compiles several times faster than its files do one by one.
#include "heuristic.cpp"
#include "nearest.cpp"
#include "registry.cpp"
#include "row_format.cpp"
#include "row_index.cpp"
#include "rows.cpp"
