// The autotuner, which Python sees as opmux.tuning. It times the configs that a heuristic proposes for a kernel
// template, and makes run_<kernel> use the fastest from then on.
#pragma once

#include <opmux/config.h>
#include <opmux/heuristic_config.h>
#include <opmux/kernel_inputs.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opmux {
namespace detail {
class TuningSession;
}

/// Outside any Autotuner, OPMUX_TUNING names the mode in lower case. The default is Cached.
enum class TuningMode : uint8_t {
  Off,     ///< Always the heuristic's first config.
  Cached,  ///< Uses stored results, and times nothing.
  On,      ///< Also times the calls that have no stored result.
  Retune,  ///< Times each call once, whatever is stored.
};

struct TuningOptions {
  TuningMode mode = TuningMode::On;
  /// The cache file. Empty stands for tuning_cache_path().
  std::string cache = {};
  /// About how long to time each config. Each runs at least four times, however long that takes.
  double seconds_per_config = 0.05;
  /// The relative difference from the first config's result that is allowed. The default depends on the dtype.
  std::optional<double> tolerance = std::nullopt;
};

struct TuningTrial {
  Config config;
  /// The time of the template's fastest run. Empty for a config that was dropped.
  std::optional<double> seconds;
  /// Why it was dropped.
  std::string problem;
};

struct TuningResult {
  std::string template_name;
  std::string device_type;
  std::string op_name;
  std::string arch;
  /// The tensors of the KernelInputs, each with its shape and strides: "float32 [8, 4] [4, 1]".
  std::vector<std::string> tensors;
  std::vector<NamedScalar> scalars;
  /// In the heuristic's order, so the first is the default.
  std::vector<TuningTrial> trials;
  /// The index of the winner.
  size_t best = 0;
  bool from_cache = false;
};

/// Sets the mode for all threads and both languages, from construction until stop() or destruction. Autotuners may
/// overlap, and the newest decides.
class OPMUX_API Autotuner {
 public:
  explicit Autotuner(TuningOptions options = {});
  ~Autotuner() { stop(); }
  Autotuner(const Autotuner&) = delete;
  Autotuner& operator=(const Autotuner&) = delete;

  void stop() noexcept;
  /// The results that it has measured or taken from the cache, each once, in order of first use.
  std::vector<TuningResult> results() const;

 private:
  std::shared_ptr<detail::TuningSession> session_;
};

/// OPMUX_TUNING_CACHE, else a file in the user's cache folder. Empty if the user has none.
OPMUX_API std::string tuning_cache_path();

/// Adds the results in the files `sources` to the cache `target`, keeping the newer of two for one key. Returns the
/// target's new count. It throws, and changes nothing, if a file is damaged or newer or the target cannot be written.
OPMUX_API size_t merge_tuning_caches(const std::vector<std::string>& sources, const std::string& target);

using TuningWarningHandler = std::function<void(std::string_view message)>;

/// Without a handler, warnings go to standard error. Returns the previous handler.
OPMUX_API TuningWarningHandler set_tuning_warning_handler(TuningWarningHandler handler);

}  // namespace opmux
