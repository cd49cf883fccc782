// A library of any size that takes no time to compile: bench::nothing's generated rows, copied under new names.
#pragma once

/// Registers `<library>::op_0` and so on as one library, as loading it would. Gives its CPU time in nanoseconds.
extern "C" double register_operators(const char* library, int count);
