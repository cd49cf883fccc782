// Where a tensor's memory is.
#pragma once

#include <opmux/config.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace opmux {

/// Plug-in backends get further values from device_type().
enum class DeviceType : uint16_t {
  CPU,
  Meta,       ///< Shapes without data.
  CUDA,       ///< Both GPU vendors.
  Undefined,  ///< The device of a default-constructed Tensor.
};

/// The type of the backend with this name, ignoring case. A name that is new adds a type.
OPMUX_API DeviceType device_type(std::string_view backend);

/// The backend's name, as it was first given: "CPU", "Meta", "CUDA", ...
OPMUX_API std::string_view to_string(DeviceType type);

struct alignas(4) Device {
  /// An index that stands for the current device of the type. A tensor's device always has a real index.
  static constexpr int16_t kCurrent = -1;

  DeviceType type = DeviceType::CPU;
  int16_t index = 0;

  constexpr Device() = default;
  constexpr Device(DeviceType kind, int number = kCurrent)
      : type(kind), index(static_cast<int16_t>(kind <= DeviceType::Meta ? 0 : number)) {}

  constexpr bool is_cpu() const { return type == DeviceType::CPU; }
  constexpr bool is_meta() const { return type == DeviceType::Meta; }

  friend constexpr bool operator==(Device a, Device b) { return a.type == b.type && a.index == b.index; }
  friend constexpr bool operator!=(Device a, Device b) { return !(a == b); }
};

/// Parse and print "cpu", "meta", "cuda" and "cuda:1". Parsing throws for a backend that the process does not know.
OPMUX_API Device parse_device(std::string_view text);
OPMUX_API std::string to_string(Device device);

namespace detail {
inline constexpr unsigned kMaxDeviceTypes = 15;
OPMUX_API unsigned device_type_count();
}  // namespace detail

}  // namespace opmux
