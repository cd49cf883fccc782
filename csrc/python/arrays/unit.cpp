// This folder as one translation unit, which compiles several times faster than its files do one by one.
#include "arrays.cpp"
#include "dlpack.cpp"
#include "gpu.cpp"
#include "numpy.cpp"
#include "tensor.cpp"
