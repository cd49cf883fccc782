// This folder as one translation unit, which compiles several times faster than its files do one by one.
#include "device.cpp"
#include "dlpack.cpp"
#include "dtype.cpp"
#include "error.cpp"
#include "meta.cpp"
#include "overlap.cpp"
#include "process_state.cpp"
#include "tensor.cpp"
