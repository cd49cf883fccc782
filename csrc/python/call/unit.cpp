// This folder as one translation unit, which compiles several times faster than its files do one by one.
#include "convert.cpp"
#include "function.cpp"
#include "generators.cpp"
#include "overload.cpp"
