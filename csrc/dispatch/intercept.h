// A way to stand around every call of an operator, which costs nothing while it is not in use.
#pragma once

#include <opmux/operator.h>

namespace opmux::detail {

/// A call on its way to its kernel.
struct InterceptedCall {
  const Operator& op;
  unsigned slot;
  Span<const Value> arguments;

  /// Runs the kernel, as often as wanted. With Trait::ReturnsArguments it leaves `results` alone.
  void proceed(Value* results) const;
};

using Interceptor = void (*)(const InterceptedCall& call, Value* results);

/// There is one at most, and null removes it. It sees all calls but the direct ones of a backend's functions.
void set_interceptor(Interceptor interceptor);

}  // namespace opmux::detail
