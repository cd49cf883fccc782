// The names of device types.
#include <opmux/device.h>
#include <opmux/error.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <optional>

#include "process_state.h"

namespace opmux {
namespace {

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lowered;
}

bool is_identifier(std::string_view lowered) {
  return !lowered.empty() && lowered[0] >= 'a' &&
         lowered.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

/// Only grows, and an entry is complete before `count` admits it, so readers need no lock.
struct Names {
  std::array<std::string, detail::kMaxDeviceTypes> names{"CPU", "Meta", "CUDA", "Undefined"};
  std::atomic<unsigned> count{static_cast<unsigned>(DeviceType::Undefined) + 1};

  std::optional<DeviceType> find(std::string_view name) const {
    const std::string wanted = lower_case(name);
    // As in PyTorch, an AMD GPU is a CUDA device.
    if (wanted == "rocm" || wanted == "hip") return DeviceType::CUDA;
    for (unsigned i = 0; i < count.load(std::memory_order_acquire); ++i) {
      if (lower_case(names[i]) == wanted) return static_cast<DeviceType>(i);
    }
    return std::nullopt;
  }

  std::string listing() const {
    std::string text;
    for (unsigned i = 0; i < count.load(std::memory_order_acquire); ++i) {
      if (static_cast<DeviceType>(i) != DeviceType::Undefined) text += (i == 0 ? "" : ", ") + lower_case(names[i]);
    }
    return text;
  }
};

Names& known() { return detail::process_wide<Names>(); }

int parse_index(std::string_view digits, std::string_view whole) {
  int16_t index = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), index);
  OPMUX_CHECK(error == std::errc() && end == digits.data() + digits.size() && index >= 0, "the device `", whole,
              "` has no valid index");
  return index;
}

}  // namespace

DeviceType device_type(std::string_view backend) {
  Names& types = known();
  const detail::StateLock lock;
  const std::optional<DeviceType> found = types.find(backend);
  OPMUX_CHECK(found != DeviceType::Undefined && is_identifier(lower_case(backend)), "`", backend,
              "` cannot name a backend");
  if (found) return *found;
  const unsigned index = types.count;
  OPMUX_CHECK(index < types.names.size(), "no room for the backend `", backend, "` beside ", types.listing());
  types.names[index] = backend;
  types.count.store(index + 1, std::memory_order_release);
  return static_cast<DeviceType>(index);
}

unsigned detail::device_type_count() { return known().count.load(std::memory_order_acquire); }

std::string_view to_string(DeviceType type) {
  const auto index = static_cast<unsigned>(type);
  return index < detail::device_type_count() ? std::string_view(known().names[index]) : "Unknown";
}

Device parse_device(std::string_view text) {
  const size_t colon = text.find(':');
  const std::optional<DeviceType> type = known().find(text.substr(0, colon));
  OPMUX_CHECK(type && type != DeviceType::Undefined, "unknown device `", text, "`; the backends are ",
              known().listing());
  return {*type, colon == std::string_view::npos ? Device::kCurrent : parse_index(text.substr(colon + 1), text)};
}

std::string to_string(Device device) {
  const std::string name = lower_case(to_string(device.type));
  return device.type <= DeviceType::Meta || device.index < 0 ? name : detail::concat(name, ":", device.index);
}

}  // namespace opmux
