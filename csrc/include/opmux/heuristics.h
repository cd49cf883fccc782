// The process's one registry of template heuristics, which Python sees as opmux.heuristics.
//
// A heuristic is registered under a template, a device type and an op; either of the last two may be "any". Any thread
// may call any function here, at any time.
#pragma once

#include <opmux/config.h>
#include <opmux/heuristic_class.h>
#include <opmux/registration.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opmux {
namespace detail {
enum class ScopeId : uint64_t {};
}

using HeuristicPtr = std::shared_ptr<const TemplateConfigHeuristics>;

/// Replaces the heuristic under this key. std::nullopt stands for any device type, or any op. Does nothing unless
/// `enabled`, and returns `enabled`, so that the call can initialise a variable.
OPMUX_API bool register_template_heuristic(HeuristicClassPtr heuristic, std::string_view template_name,
                                           std::optional<std::string_view> device_type, bool enabled = true,
                                           std::optional<std::string_view> op_name = std::nullopt,
                                           Origin origin = Origin::here());

template <class Heuristic>
bool register_template_heuristic(std::string_view template_name, std::optional<std::string_view> device_type,
                                 bool enabled = true, std::optional<std::string_view> op_name = std::nullopt,
                                 Origin origin = Origin::here()) {
  return register_template_heuristic(heuristic_class<Heuristic>(), template_name, device_type, enabled, op_name,
                                     std::move(origin));
}

/// An op's name in the place of `enabled` would count as true, and register the class for every op.
template <class Heuristic>
bool register_template_heuristic(std::string_view, std::optional<std::string_view>, const char*) = delete;

/// Tries (template, device, op), (template, any, op), (template, device, any) and (template, any, any). A hit is
/// instantiated once for each triple, and a thread that repeats a lookup takes no lock and allocates nothing. A miss is
/// logged, and returns a new TemplateConfigHeuristics.
OPMUX_API HeuristicPtr get_template_heuristic(std::string_view template_name, std::string_view device_type,
                                              std::string_view op_name);

/// Null for a miss.
OPMUX_API HeuristicClassPtr get_registered_heuristic_class(std::string_view template_name, std::string_view device_type,
                                                           std::string_view op_name);

/// Removes the compiled-in heuristics too. Only a snapshot brings them back.
OPMUX_API void clear_registry();

/// Undoes an override, or returns to a snapshot, when it is destroyed. Scopes may end in any order.
class OPMUX_API HeuristicScope {
 public:
  HeuristicScope() = default;
  explicit HeuristicScope(detail::ScopeId id) : id_(static_cast<uint64_t>(id)) {}
  HeuristicScope(HeuristicScope&& other) noexcept : id_(std::exchange(other.id_, 0)) {}
  HeuristicScope& operator=(HeuristicScope other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~HeuristicScope() { end(); }

  void end() noexcept;

 private:
  uint64_t id_ = 0;
};

using TemplateOpPair = std::pair<std::string_view, std::string_view>;

/// Puts a class under (template, device_type, op) for each pair, for all threads and both languages.
[[nodiscard]] OPMUX_API HeuristicScope override_template_heuristics(std::optional<std::string_view> device_type,
                                                                    Span<const TemplateOpPair> template_op_pairs,
                                                                    const HeuristicClassPtr& heuristic,
                                                                    const Origin& origin = Origin::here());

template <class Heuristic = TemplateConfigHeuristics>
[[nodiscard]] HeuristicScope override_template_heuristics(std::optional<std::string_view> device_type,
                                                          Span<const TemplateOpPair> template_op_pairs,
                                                          const Origin& origin = Origin::here()) {
  return override_template_heuristics(device_type, template_op_pairs, heuristic_class<Heuristic>(), origin);
}

/// When the scope ends, the registry returns to its present state, plus the heuristics of libraries loaded since.
[[nodiscard]] OPMUX_API HeuristicScope snapshot_registry();

/// An empty device type or op stands for any.
struct HeuristicKey {
  std::string template_name;
  std::string device_type;
  std::string op_name;
};

struct RegisteredHeuristic {
  HeuristicKey key;
  HeuristicClassPtr heuristic;
  /// A file and line, or a library and its heuristics files.
  std::string origin;
  bool is_override = false;
};

/// Sorted by key.
OPMUX_API std::vector<RegisteredHeuristic> list_template_heuristics();

struct Explanation {
  /// In lookup order, up to the winner's.
  std::vector<HeuristicKey> keys_tried;
  std::optional<RegisteredHeuristic> winner;
  std::vector<RowVerdict> rows;
  std::vector<Config> configs;
  /// Why there are no configs, if the heuristic declined to run or threw opmux::Error.
  std::string problem;
};

/// Reports the keys that a lookup tries, and what the winner proposes for `inputs`. It does not log a miss.
OPMUX_API Explanation explain(std::string_view template_name, std::string_view device_type, std::string_view op_name,
                              const KernelInputs& inputs);

/// "(demo::mm, cuda, *)".
OPMUX_API std::string to_string(const HeuristicKey& key);
/// Several lines, for people.
OPMUX_API std::string to_string(const Explanation& explanation);

enum class LogLevel : uint8_t { Info, Error };
using HeuristicLogHandler = std::function<void(LogLevel level, std::string_view message)>;

/// Registrations are logged as Info, and misses as Error, on the thread that causes them. Without a handler, errors go
/// to standard error. Returns the previous handler.
OPMUX_API HeuristicLogHandler set_heuristic_log_handler(HeuristicLogHandler handler);

}  // namespace opmux
