// This folder as one translation unit, which compiles several times faster than its files do one by one.
#include "heuristic.cpp"
#include "registry.cpp"
#include "rows.cpp"
