// What the runtime knows of a template from heuristics files, and adding the rows of another file at run time.
#pragma once

#include <opmux/config.h>
#include <opmux/heuristic_config.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opmux::detail {

enum class Metric : uint8_t { Ratio, Difference, Up };

/// A name in a template's `nearest`.
struct NearestName {
  std::string name;
  Metric metric;
};

struct TemplateFacts {
  struct Kernel {
    std::string name;
    std::string device_type;
    std::vector<Config> configs;
  };

  std::vector<std::string> params;
  std::vector<NearestName> nearest;
  /// The vendor of the library that has the template: "cuda", "rocm" or "none". Empty if its rows were only loaded.
  std::string gpu;
  /// Those that were compiled.
  std::vector<Kernel> kernels;
};

/// Empty if no library has the template, and no rows are registered for it.
OPMUX_API std::optional<TemplateFacts> describe_template(std::string_view name);

/// Empty for a template without `nearest`.
std::vector<NearestName> nearest_of(std::string_view template_name);

/// Puts rows before those that are registered for their keys. `encoded` is in the format of the generator's
/// emit/rows.py.
OPMUX_API void load_rows(std::string encoded, const std::string& origin);

/// The names of the device types that the process has, for checking a file's rows.
OPMUX_API std::vector<std::string> device_type_names();

}  // namespace opmux::detail
