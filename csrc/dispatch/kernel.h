// The record that a slot of an operator's table points to.
#pragma once

#include <opmux/operator.h>
#include <opmux/registration.h>

#include <memory>
#include <string_view>

namespace opmux::detail {

/// A device type, or one of the composite keys that follow them in order of precedence.
enum class Key : uint8_t {
  CPU = static_cast<uint8_t>(DeviceType::CPU),
  NonFunctional = kSlotCount,
  Explicit,
  Implicit,
};

inline bool is_composite(Key key) { return key >= Key::NonFunctional; }
std::string_view to_string(Key key);
/// With `must_exist` false, a new backend name is accepted.
Key parse_key(std::string_view name, bool must_exist);

/// Immutable once published, and never freed: a call may still be reading one that was removed. Its text is a
/// library's own, or the registry keeps it.
struct Kernel {
  Role role = Role::Kernel;
  Key key = Key::CPU;
  /// Set for a generated kernel.
  ErasedFunction wrapper = nullptr;
  /// Set for a hand-written one. The registry owns the function and each call shares it, so that what it captured is
  /// released when the last of them is done.
  std::weak_ptr<const BoxedKernel> function;
  /// Empty for a fallback.
  std::string_view op;
  std::string_view name;
  std::string_view origin;
  /// What the kernel was written for: a schema's signature if generated, a C++ one if typed, else empty.
  std::string_view signature;
};

/// Stands in every slot that no kernel serves.
const Kernel& missing_kernel();

/// Notes a call for the running recorders.
void note_call(const Operator& op);
void note_dtype(const Operator& op, DType dtype);

}  // namespace opmux::detail
