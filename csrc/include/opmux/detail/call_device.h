// The rule for the device of a call. Typed, boxed and traced calls and KernelInputs all use it.
//
// The dispatcher shows it the arguments in schema order. find_kernel_device(), in csrc/dispatch/call.h, has the order
// that chooses among the devices of an operator which allows several.
#pragma once

#include <opmux/config.h>
#include <opmux/device.h>
#include <opmux/value.h>

#include <optional>

namespace opmux::detail {

/// An operator's table has a slot for each device type, and this one for calls that name no device.
inline constexpr unsigned kNoDeviceSlot = kMaxDeviceTypes;
inline constexpr unsigned kSlotCount = kNoDeviceSlot + 1;

/// Is shown a call's arguments in order, and finds its device: that of the first tensor that is not on the CPU, else
/// the CPU if there is any tensor, else the first Device argument.
class DeviceFinder {
 public:
  /// Each `see` function returns true once later arguments cannot change the result.
  template <class T>
  OPMUX_DETAIL_INLINE bool see(const T& argument) {
    if constexpr (std::is_same_v<T, Tensor>) {
      return see_tensor_on(argument.device());
    } else if constexpr (std::is_same_v<T, Device>) {
      if (!found()) device_ = argument;
      saw_device_ = true;
    } else if constexpr (kIsOptional<T>) {
      return argument && see(*argument);
    } else if constexpr (kIsSpan<T>) {
      return see_each(argument);
    }
    return false;
  }
  OPMUX_DETAIL_INLINE bool see_tensor_on(Device device) {
    saw_tensor_ = true;
    device_ = Device();
    if (__builtin_expect(device.is_cpu(), true)) return false;
    device_ = device;
    return true;
  }
  bool see_boxed(const Value& argument) {
    if (argument.is_tensor()) return see(argument.tensor());
    if (argument.kind() == Value::Kind::Device) return see(argument.to<Device>());
    return argument.is_list() && see_each_boxed(argument.list());
  }
  bool see_each_boxed(Span<const Value> items) {
    for (const Value& item : items) {
      if (item.is_tensor() ? see(item.tensor()) : see_boxed(item)) return true;
    }
    return false;
  }

  bool found() const { return saw_tensor_ || saw_device_; }
  Device device() const { return device_; }
  unsigned slot() const { return found() ? static_cast<unsigned>(device_.type) % kSlotCount : kNoDeviceSlot; }

 private:
  template <class Items>
  bool see_each(Items items) {
    for (const auto& item : items) {
      if (see(item)) return true;
    }
    return false;
  }

  Device device_;
  bool saw_tensor_ = false;
  bool saw_device_ = false;
};

template <class... Arguments>
OPMUX_DETAIL_INLINE DeviceFinder find_device(const Arguments&... arguments) {
  DeviceFinder finder;
  static_cast<void>((finder.see(arguments) || ...));
  return finder;
}

}  // namespace opmux::detail
