// The architecture and the model of a device, and the patterns that heuristics' rows and `dispatch` match.
#pragma once

#include <opmux/config.h>
#include <opmux/device.h>
#include <opmux/span.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

namespace opmux::detail {

/// Empty for a device that has none. For the CPU, OPMUX_CPU_ARCH can lower it.
std::string architecture_of(Device device);

/// Such as "NVIDIA H200". Empty if it is unknown.
std::string model_of(Device device);

/// A pattern is a name, or bounds such as ">=sm_80 <sm_90". A CPU also matches the instruction sets below its own.
bool architecture_matches(std::string_view actual, std::string_view pattern);

/// Chooses among one backend's kernels for an operator, and remembers the choice for each device.
class ArchitectureSwitch {
 public:
  /// Each case is "default", or patterns with ", " between them.
  constexpr ArchitectureSwitch(const char* backend, Span<const char* const> cases) : backend_(backend), cases_(cases) {}

  /// The first case that matches. Throws if there is none.
  OPMUX_API size_t choose(Device device);

 private:
  static constexpr int kRememberedDevices = 16;

  const char* backend_;
  Span<const char* const> cases_;
  /// One more than the chosen case, or 0.
  std::atomic<uint8_t> chosen_[kRememberedDevices] = {};
};

}  // namespace opmux::detail
