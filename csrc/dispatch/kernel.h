// Registered kernels, and the registry's entry for each operator. registry.cpp has the overview.
#pragma once

#include <opmux/operator.h>
#include <opmux/registration.h>

#include <array>
#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

namespace opmux::detail {

/// A dispatch key: a device type, or one of the composite keys, which follow them in order of precedence.
enum class Key : uint8_t {
  CPU = static_cast<uint8_t>(DeviceType::CPU),
  NonFunctional = kSlotCount,
  Explicit,
  Implicit,
};

inline bool is_composite(Key key) { return key >= Key::NonFunctional; }
std::string_view to_string(Key key);

/// A registered kernel. It never changes and is never freed, since a call may still be reading one that was removed.
/// Its strings belong to its library, or are interned by the registry.
struct Kernel {
  Role role = Role::Kernel;
  Key key = Key::CPU;
  /// Set for a generated kernel.
  ErasedFunction wrapper = nullptr;
  /// Set for a hand-written kernel. The registry owns the function and each running call shares it, so whatever it
  /// captured is released when the kernel has been removed and the last call has ended.
  std::weak_ptr<const BoxedKernel> function;
  /// Empty for a fallback.
  std::string_view op;
  std::string_view name;
  std::string_view origin;
  /// The schema's signature for a generated kernel, the C++ signature for a typed one, and empty for a boxed one.
  std::string_view signature;
};

/// The placeholder in each slot that no kernel serves.
const Kernel& missing_kernel();

/// Each device type's fallback, or null.
using Fallbacks = std::array<const Kernel*, kSlotCount>;

/// An operator with the list of kernels from which its tables are computed. The StateLock guards all but the atomics.
/// An entry may exist before the operator is defined, to hold kernels that came early or a list of overloads.
struct Entry : Operator {
  bool is_defined() const { return library != nullptr; }
  void define(const Schema& defining, const char* library_name);
  /// The kernel that serves a slot now. This needs no lock.
  const Kernel& kernel(unsigned slot) const { return *boxed_[slot].load(std::memory_order_acquire); }

  /// The kernel that is registered under `key`, ignoring overrides.
  const Kernel* find_kernel(Key key) const;
  /// Computes which kernel serves a slot, or null. The order of registration matters only among overrides.
  const Kernel* resolve(unsigned slot, const Fallbacks& fallbacks) const;
  /// Recomputes the tables that calls read. With `is_observed`, every call takes the slow path.
  void publish(const Fallbacks& fallbacks, bool is_observed);

  /// The name of the library that defined the operator.
  const char* library = nullptr;
  std::vector<const Kernel*> kernels;
  /// For a name without an overload, such as demo::add, the operators that share it.
  std::vector<const Operator*> overloads;
  /// The latest Recorder epoch in which the operator was called.
  mutable std::atomic<uint64_t> called_in{0};
  /// The same, for each dtype that chose an instance of a kernel.
  mutable std::atomic<uint64_t> dtype_used_in[kDTypeCount] = {};
  /// The same, for each choice of each constant.
  mutable std::vector<std::vector<std::atomic<uint64_t>>> constant_used_in;

 private:
  const Kernel* find_active(Key key) const;
  const Kernel* find_composite() const;
  unsigned only_backend() const;

  std::vector<uint16_t> plain_kinds_storage_;
};

/// Adds or removes observers: Recorders and the interceptor. While there is any, all calls take the slow path.
void add_observers(int count);

// These tell the running Recorders of a call, and of the dtypes and constants that chose an instance of its kernel.
void note_call(const Operator& op);
void note_dtype(const Operator& op, DType dtype);
void note_constant(const Operator& op, size_t constant, size_t choice);

}  // namespace opmux::detail
