#include <opmux/detail/architecture.h>
#include <opmux/detail/platform.h>
#include <opmux/device_interface.h>

#include <charconv>
#include <optional>

#include "process_state.h"

namespace opmux::detail {
namespace {

std::string_view allowed_cpu_architecture() {
  const std::string_view best = platform::cpu_architecture();
  const std::string limit = platform::environment_variable("OPMUX_CPU_ARCH");
  if (limit.empty()) return best;
  for (const std::string_view level : {"baseline", "avx2", "avx512", "neon"}) {
    if (level == limit) return architecture_matches(best, level) ? level : best;
  }
  fail("OPMUX_CPU_ARCH is `", limit, "`, but must be baseline, avx2, avx512 or neon");
}

struct CpuArchitecture {
  std::string_view name = allowed_cpu_architecture();
};

struct CpuModel {
  std::string name = platform::cpu_model();
};

/// Such as sm_90a or gfx942.
struct GpuName {
  static std::optional<GpuName> parse(std::string_view name) {
    for (const auto& [prefix, base] : {std::pair{std::string_view("sm_"), 10}, {"gfx", 16}}) {
      if (name.substr(0, prefix.size()) != prefix) continue;
      GpuName parsed{prefix, 0, {}};
      const auto [end, error] = std::from_chars(name.begin() + prefix.size(), name.end(), parsed.number, base);
      parsed.suffix = name.substr(end - name.begin());
      if (error == std::errc()) return parsed;
    }
    return std::nullopt;
  }

  std::string_view vendor;
  int number;
  std::string_view suffix;
};

/// Removes the first part of `text`, up to a separator, and returns it.
std::string_view take_part(std::string_view& text, std::string_view separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + separator.size()));
  return part;
}

bool gpu_matches(const GpuName& actual, std::string_view term) {
  const std::string_view relation = term.substr(0, term.find_first_not_of("<>="));
  const std::optional<GpuName> wanted = GpuName::parse(term.substr(relation.size()));
  if (!wanted || wanted->vendor != actual.vendor) return false;
  if (relation.empty()) {
    // Code for sm_90a runs only on sm_90. That for sm_100f also runs on later members of its family, such as sm_103.
    const bool is_in_family = actual.number / 10 == wanted->number / 10 && actual.number > wanted->number;
    return actual.number == wanted->number || (wanted->suffix == "f" && is_in_family);
  }
  if (actual.number == wanted->number) return relation.back() == '=';
  return (actual.number < wanted->number) == (relation.front() == '<');
}

}  // namespace

std::string architecture_of(Device device) {
  if (device.is_cpu()) return std::string(process_wide<CpuArchitecture>().name);
  const DeviceInterface* devices = find_device_interface(device.type);
  return devices != nullptr ? devices->architecture(device.index) : "";
}

std::string model_of(Device device) {
  if (device.is_cpu()) return process_wide<CpuModel>().name;
  const DeviceInterface* devices = find_device_interface(device.type);
  return devices != nullptr ? devices->model(device.index) : "";
}

bool architecture_matches(std::string_view actual, std::string_view pattern) {
  actual = actual.substr(0, actual.find(':'));  // AMD appends features, as in gfx90a:xnack-
  if (actual == pattern) return true;
  if (const std::optional<GpuName> gpu = GpuName::parse(actual)) {
    bool matches = true;
    while (matches && !pattern.empty()) matches = gpu_matches(*gpu, take_part(pattern, " "));
    return matches;
  }
  if (pattern == "baseline") return actual == "avx2" || actual == "avx512" || actual == "neon";
  return pattern == "avx2" && actual == "avx512";
}

size_t ArchitectureSwitch::choose(Device device) {
  // A factory that names no device runs on the current one.
  if (device.is_cpu() && std::string_view(backend_) != "CPU") device = {device_type(backend_), Device::kCurrent};
  if (!device.is_cpu() && device.index == Device::kCurrent)
    device.index = device_interface(device.type).current_device();
  const int slot = device.is_cpu() ? 0 : device.index;
  if (const uint8_t known = slot < kRememberedDevices ? chosen_[slot].load(std::memory_order_relaxed) : 0)
    return known - 1;

  const std::string actual = architecture_of(device);
  for (size_t index = 0; index < cases_.size(); ++index) {
    bool matches = false;
    for (std::string_view patterns = cases_[index]; !matches && !patterns.empty();)
      matches = patterns == "default" || architecture_matches(actual, take_part(patterns, ", "));
    if (!matches) continue;
    if (slot < kRememberedDevices) chosen_[slot].store(static_cast<uint8_t>(index + 1), std::memory_order_relaxed);
    return index;
  }
  fail<NotImplementedError>("no kernel for ", device, ", whose architecture is ", actual.empty() ? "unknown" : actual,
                            "; there are kernels for ", cases_);
}

}  // namespace opmux::detail
