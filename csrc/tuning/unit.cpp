// This folder as one translation unit, which compiles several times faster than its files do one by one.
#include "autotuner.cpp"
#include "benchmark.cpp"
#include "cache.cpp"
#include "compare.cpp"
#include "session.cpp"
#include "task.cpp"
