#include "architecture.h"

#include <opmux/device_interface.h>

#include <cstdlib>

#include "../core/process_state.h"

namespace opmux::detail {
namespace {

std::string_view best_cpu_level() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return "baseline";
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return has_avx512 ? "avx512" : "avx2";
#elif defined(__aarch64__)
  return "neon";
#else
  return "baseline";
#endif
}

std::string_view allowed_cpu_level() {
  const std::string_view best = best_cpu_level();
  const char* limit = std::getenv("OPMUX_CPU_ARCH");  // NOLINT(concurrency-mt-unsafe): opmux never sets one
  if (limit == nullptr || *limit == '\0') return best;
  for (const std::string_view level : {"baseline", "avx2", "avx512", "neon"}) {
    if (level == limit) return architecture_runs(best, level) ? level : best;
  }
  fail("OPMUX_CPU_ARCH is `", limit, "`, but must be baseline, avx2, avx512 or neon");
}

struct CpuLevel {
  std::string_view name = allowed_cpu_level();
};

}  // namespace

std::string architecture_of(Device device) {
  if (device.is_cpu()) return std::string(process_wide<CpuLevel>().name);
  const DeviceInterface* devices = find_device_interface(device.type);
  return devices != nullptr ? devices->architecture(device.index) : "";
}

bool architecture_runs(std::string_view actual, std::string_view wanted) {
  actual = actual.substr(0, actual.find(':'));  // AMD appends features, as in gfx90a:xnack-
  if (wanted == "baseline" && (actual == "avx2" || actual == "avx512" || actual == "neon")) return true;
  return actual == wanted || (actual == "avx512" && wanted == "avx2");
}

}  // namespace opmux::detail
