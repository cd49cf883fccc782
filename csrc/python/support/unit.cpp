// This folder as one translation unit, which compiles several times faster than its files do one by one.
#include "gil.cpp"
#include "names.cpp"
#include "object.cpp"
