// torch gives a kernel nothing but its stack, so each operator needs a function pointer of its own.
#pragma once

#include "shim.h"

namespace opmux::torch {

using ContextKernel = void (*)(Word* stack, const void* context);

/// A new function that calls `kernel` with `context`. It lasts for good. Calls must not run at once.
StackKernel make_trampoline(ContextKernel kernel, const void* context);

}  // namespace opmux::torch
