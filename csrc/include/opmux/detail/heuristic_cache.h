// What a cache in front of the heuristic registry needs.
#pragma once

#include <opmux/config.h>
#include <opmux/heuristics.h>

#include <atomic>
#include <cstdint>
#include <string_view>

namespace opmux::detail {

/// A counter that is never 0, and that each change to the registry advances: after the change is visible, and before
/// what it removed is destroyed. So a result is valid while the counter has the value that it had before the lookup.
OPMUX_API const std::atomic<uint64_t>& heuristic_generation() noexcept;

/// Like get_template_heuristic(), but returns null for a miss, and does not log it.
OPMUX_API HeuristicPtr find_heuristic(std::string_view template_name, std::string_view device_type,
                                      std::string_view op_name);

OPMUX_API void log_heuristic_miss(std::string_view template_name, std::string_view device_type,
                                  std::string_view op_name);

}  // namespace opmux::detail
