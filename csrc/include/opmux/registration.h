// Kernels registered by hand, scoped overrides, fallbacks, and queries of what serves each backend.
//
// A `key` is a backend's name ("CPU", "Meta", "CUDA" or a plug-in's) or one of the three composite keys. These kernels
// get the same device checks, overlap checks and guards as generated ones. They are unstructured: no shape function
// runs before them, so one that has an `out` must check its shape and dtype. Registration is safe during calls.
#pragma once

#include <opmux/config.h>
#include <opmux/detail/boxing.h>
#include <opmux/operator.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace opmux {

/// It must set each of `results`, except those that are mutable arguments.
using BoxedKernel = std::function<void(const Operator& op, Span<const Value> arguments, Span<Value> results)>;

/// Where a kernel was registered. Left out, it is the caller's file and line.
struct Origin {
  std::string text;

  static Origin here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {detail::concat(file, ":", line)};
  }
};

/// Removes its kernel when destroyed, and restores what the kernel hid. Running calls are not affected.
class OPMUX_API Registration {
 public:
  Registration() = default;
  explicit Registration(const detail::Kernel& kernel) : kernel_(&kernel) {}
  Registration(Registration&& other) noexcept : kernel_(std::exchange(other.kernel_, nullptr)) {}
  Registration& operator=(Registration other) noexcept {
    std::swap(kernel_, other.kernel_);
    return *this;
  }
  ~Registration() { remove(); }

  void remove() noexcept;
  /// Leaves the kernel registered until the process ends.
  void keep() noexcept { kernel_ = nullptr; }

 private:
  const detail::Kernel* kernel_ = nullptr;
};

namespace detail {

struct HandWrittenKernel {
  BoxedKernel function;
  /// Empty for a kernel that was written boxed.
  std::string signature;
};

template <class Return, class... Arguments>
HandWrittenKernel box_kernel(std::function<Return(Arguments...)> typed) {
  auto boxed = [typed = std::move(typed)](const Operator&, Span<const Value> arguments, Span<Value> results) {
    Boxing<Return(Arguments...)>::call_unboxed(std::index_sequence_for<Arguments...>(), typed, arguments.data(),
                                               results.data());
  };
  return {std::move(boxed), SignatureText<Return(Arguments...)>::get()};
}

template <class Function>
HandWrittenKernel hand_written(Function function) {
  if constexpr (std::is_convertible_v<Function, BoxedKernel>) {
    return {std::move(function), {}};
  } else {
    return box_kernel(std::function(std::move(function)));
  }
}

enum class Role : uint8_t { Kernel, Override, Fallback };

OPMUX_API Registration add_kernel(Role role, std::string_view op, std::string_view key, HandWrittenKernel kernel,
                                  const Origin& origin);

}  // namespace detail

/// `function` has an unstructured kernel's signature, or is a BoxedKernel. It may arrive before the operator's library
/// and the backend. A second kernel for one operator and key throws, names both origins, and leaves the first.
template <class Function>
[[nodiscard]] Registration register_kernel(std::string_view op, std::string_view key, Function function,
                                           const Origin& origin = Origin::here()) {
  return add_kernel(detail::Role::Kernel, op, key, detail::hand_written(std::move(function)), origin);
}

/// Hides whatever is registered for this operator and key, on all threads. The newest override wins, and they may end
/// in any order. Throws if the operator or the backend is unknown.
template <class Function>
[[nodiscard]] Registration override_kernel(std::string_view op, std::string_view key, Function function,
                                           const Origin& origin = Origin::here()) {
  return add_kernel(detail::Role::Override, op, key, detail::hand_written(std::move(function)), origin);
}

/// Serves each operator that has neither a kernel for the backend nor a composite one.
[[nodiscard]] inline Registration register_fallback(std::string_view backend, BoxedKernel function,
                                                    const Origin& origin = Origin::here()) {
  return add_kernel(detail::Role::Fallback, {}, backend, {std::move(function), {}}, origin);
}

/// What a call of an operator on one backend runs.
struct KernelInfo {
  std::string backend;
  /// "kernel", "override", "composite", "fallback" or "missing".
  std::string reason;
  /// The key under which the kernel was registered, its name and its origin. All are empty when it is missing.
  std::string key;
  std::string kernel;
  std::string origin;
};

/// One row for each backend that the process knows.
OPMUX_API std::vector<KernelInfo> dispatch_table(const Operator& op);

}  // namespace opmux
