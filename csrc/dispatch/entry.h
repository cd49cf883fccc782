// An operator together with the cold list of registrations from which its tables are computed.
#pragma once

#include <opmux/operator.h>

#include <array>
#include <atomic>
#include <string>
#include <vector>

#include "kernel.h"

namespace opmux::detail {

/// For each device type, a kernel or null.
using Fallbacks = std::array<const Kernel*, kSlotCount>;

/// Guarded by the StateLock, except for the atomics. One that has only kernels or overloads is not defined.
struct Entry : Operator {
  bool is_defined() const { return library != nullptr; }
  void define(const Schema& defining, const char* library_name);
  /// What serves a slot now. It needs no lock.
  const Kernel& kernel(unsigned slot) const { return *boxed_[slot].load(std::memory_order_acquire); }

  /// The kernel, not an override, that is registered under `key`.
  const Kernel* find_kernel(Key key) const;
  /// What serves a slot, or null. It depends on what is registered, not on the order, except among overrides.
  const Kernel* resolve(unsigned slot, const Fallbacks& fallbacks) const;
  void publish(const Fallbacks& fallbacks, bool recorded);

  /// The name of the library that defined it.
  const char* library = nullptr;
  std::vector<const Kernel*> kernels;
  /// For a name without an overload, such as demo::add, the operators that share it.
  std::vector<const Operator*> overloads;
  /// The newest recorder epoch in which it was called.
  mutable std::atomic<uint64_t> called_in{0};
  /// The same, for each dtype that chose an instance of a kernel.
  mutable std::atomic<uint64_t> dtype_used_in[kDTypeCount] = {};

 private:
  const Kernel* find_active(Key key) const;
  const Kernel* find_composite() const;
  unsigned only_backend() const;

  std::vector<uint16_t> plain_kinds_storage_;
};

}  // namespace opmux::detail
