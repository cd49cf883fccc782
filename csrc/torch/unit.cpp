// This folder as one translation unit, which compiles several times faster than its files do one by one.
#include "call.cpp"
#include "framework.cpp"
#include "ivalue.cpp"
#include "registration.cpp"
#include "schema.cpp"
#include "shim.cpp"
#include "tensors.cpp"
#include "trampolines.cpp"
