// This folder as one translation unit, which compiles several times faster than its files do one by one.
#include "calls.cpp"
#include "internals.cpp"
#include "kernels.cpp"
#include "state.cpp"
#include "tensors.cpp"
