// This folder as one translation unit, which compiles several times faster than its files do one by one.
#include "arguments.cpp"
#include "handler.cpp"
#include "memory.cpp"
