// The adapter for JAX: the one handler to which XLA gives the custom calls of all operators.
//
// A custom call has two attributes: `op`, the operator's name, and `arguments` (arguments.h). Its operands are the
// operator's tensors, in order. Its results are the operator's new tensors, and then those that it writes, each of
// which XLA places in the memory of its operand. The handler wraps all these (memory.h), and makes a boxed call.
// python/opmux/jax writes the custom calls. Nothing here includes or links anything of JAX's, or of Python's.
#pragma once

#include <opmux/operator.h>

#include "ffi.h"

namespace opmux::jax {

ffi::Error* handle_on_cpu(ffi::CallFrame* frame) noexcept;
/// For both vendors.
ffi::Error* handle_on_gpu(ffi::CallFrame* frame) noexcept;

/// Makes later calls look their operators up again, since a library has been replaced.
void forget_operators();

/// Calls an operator that has `release_gil: false`. XLA's threads do not hold the GIL, so opmux._core sets this.
inline void (*call_with_gil)(const Operator& op, Span<const Value> arguments, Span<Value> results) = nullptr;

}  // namespace opmux::jax
