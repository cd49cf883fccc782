// The checks that generated wrappers make.
//
// Each takes the call's tensor arguments, in schema order. The inline part only recognises the common, valid case.
// Everything else goes to the runtime, which has the full rules and the error messages.
#pragma once

#include <opmux/config.h>
#include <opmux/detail/boxing.h>
#include <opmux/detail/library.h>
#include <opmux/operator.h>

#include <initializer_list>
#include <optional>
#include <utility>

namespace opmux::detail {

OPMUX_API void check_devices_in_full(const Operator& op, Span<const Value> tensors);
OPMUX_API void check_writes_in_full(const Operator& op, Span<const Value> tensors);
/// Whether check_writes() would refuse this pair of tensors, of which the first is mutable.
OPMUX_API bool overlaps_illegally(const Schema& schema, const Argument& written_argument, const Tensor& written,
                                  const Argument& other_argument, const Tensor& other);
/// Adds the names of the operator, and of the argument that the error is about, to the message.
OPMUX_API void add_context(Error& error, const Operator& op, Span<const Value> tensors);
/// Checks a call of a backend's own function. `placed` are the arguments that hold tensors or devices.
OPMUX_API void check_direct_call(const Operator& op, DeviceType backend, Span<const Value> placed);
OPMUX_API Device kernel_device_in_full(const Operator& op, Span<const Value> placed);

/// Marks an argument of check_writes() as mutable.
template <class T>
struct Written {
  const T& argument;
};

template <class T>
Written<T> written(const T& argument) {
  return {argument};
}

/// An argument as the inline checks see it. An absent optional has no `impl`, and lists are left to the runtime.
struct Operand {
  Operand(const Tensor& tensor) : impl(&TensorAccess::impl(tensor)), present(true) {}
  Operand(const std::optional<Tensor>& tensor)
      : impl(tensor ? &TensorAccess::impl(*tensor) : nullptr), present(tensor.has_value()) {}
  template <class List>
  Operand(const List& /*list*/) : is_list(true) {}
  template <class T>
  Operand(Written<T> mutable_argument) : Operand(mutable_argument.argument) {
    is_written = true;
  }

  const TensorImpl* impl = nullptr;
  bool present = false;
  bool is_list = false;
  bool is_written = false;
};

template <class T>
const T& unmarked(const T& argument) {
  return argument;  // NOLINT(bugprone-return-const-ref-from-parameter): used within one statement
}
template <class T>
const T& unmarked(Written<T> mutable_argument) {
  return mutable_argument.argument;
}

template <class... Tensors>
OPMUX_DETAIL_COLD void run_boxed(void (*check)(const Operator&, Span<const Value>), const Operator& op,
                                 const Tensors&... tensors) {
  check(op, {box_argument(tensors)...});
}

OPMUX_DETAIL_INLINE bool is_trivially_on(Device device, Operand operand) {
  return !operand.is_list && (!operand.present || operand.impl->device == device);
}

/// Checks that all tensors are on one device.
template <class... Tensors>
OPMUX_DETAIL_INLINE void check_devices(const Operator& op, const Tensors&... tensors) {
  const Device device = find_device(tensors...).device();
  if (OPMUX_DETAIL_UNLIKELY(!(is_trivially_on(device, tensors) && ...)))
    run_boxed(check_devices_in_full, op, tensors...);
}

/// The same, except that those declared with `device: cpu` are on the CPU.
template <class... Tensors>
void check_devices_and_hosts(const Operator& op, const Tensors&... tensors) {
  check_devices_in_full(op, {box_argument(tensors)...});
}

template <class... Arguments>
OPMUX_DETAIL_COLD Device kernel_device_slowly(const Operator& op, const Arguments&... arguments) {
  return kernel_device_in_full(op, {box_argument(arguments)...});
}

/// The device that the kernel runs on and that its results are on, for a wrapper that allows tensors on several.
/// `arguments` are those that hold tensors or devices.
template <class... Arguments>
OPMUX_DETAIL_INLINE Device kernel_device(const Operator& op, const Arguments&... arguments) {
  const Device device = find_device(arguments...).device();
  const auto agrees = [&](Device own) { return own.is_cpu() || own == device; };
  return (agrees(find_device(arguments).device()) && ...) ? device : kernel_device_slowly(op, arguments...);
}

OPMUX_DETAIL_INLINE bool are_trivially_apart(Operand a, Operand b) {
  return !(a.is_written || b.is_written) || !a.present || !b.present || !a.impl->extent.meets(b.impl->extent);
}

OPMUX_DETAIL_INLINE bool are_trivially_safe() { return true; }

template <class... Operands>
OPMUX_DETAIL_INLINE bool are_trivially_safe(Operand first, Operands... rest) {
  if (first.is_list) return false;
  if (first.is_written && first.present && !(first.impl->writable && first.impl->contiguous)) return false;
  return (are_trivially_apart(first, rest) && ...) && are_trivially_safe(rest...);
}

/// Checks that each written() tensor is writable, and overlaps neither itself nor another argument.
template <class... Tensors>
OPMUX_DETAIL_INLINE void check_writes(const Operator& op, const Tensors&... tensors) {
  // The inline test grows with the square of the count.
  if constexpr (sizeof...(Tensors) <= 8) {
    if (__builtin_expect(are_trivially_safe(Operand(tensors)...), true)) return;
  }
  run_boxed(check_writes_in_full, op, unmarked(tensors)...);
}

/// Adds context to `error` and rethrows it. Call it only from the handler that caught `error`.
template <class... Tensors>
[[noreturn]] OPMUX_DETAIL_COLD void rethrow_from(const Operator& op, Error& error, const Tensors&... tensors) {
  add_context(error, op, {box_argument(tensors)...});
  throw;
}

template <class... Arguments>
OPMUX_DETAIL_COLD void enter_backend_slowly(const Operator& op, DeviceType backend, const Arguments&... arguments) {
  check_direct_call(op, backend, {box_argument(arguments)...});
}

/// For functions such as demo::cpu::add, which skip the dispatcher: the arguments must still belong to the backend,
/// and a Recorder must still see the call.
template <class... Arguments>
OPMUX_DETAIL_INLINE const Operator& enter_backend(const OperatorHandle& handle, DeviceType backend,
                                                  const Arguments&... arguments) {
  const Operator& op = handle.get();
  if (OPMUX_DETAIL_UNLIKELY(find_device(arguments...).device().type != backend || OperatorAccess::is_observed(op))) {
    enter_backend_slowly(op, backend, arguments...);
  }
  return op;
}

}  // namespace opmux::detail
