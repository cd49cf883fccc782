// torch passes a kernel nothing but its stack, so each operator needs a function pointer of its own.
#pragma once

#include "shim.h"

namespace opmux::torch {

using ContextKernel = void (*)(StableIValue* stack, const void* context);

/// Makes a function that calls `kernel` with `context`. It is never freed. This is not thread-safe.
StackKernel make_trampoline(ContextKernel kernel, const void* context);

}  // namespace opmux::torch
