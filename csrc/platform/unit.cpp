// This folder as one translation unit, which compiles several times faster than its files do one by one.
#include "binaries.cpp"
#include "files.cpp"
#include "linux.cpp"
#include "macos.cpp"
#include "process.cpp"
