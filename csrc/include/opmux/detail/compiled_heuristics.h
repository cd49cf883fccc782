// The tables that the generator makes of a heuristics file, and the way from a config to a kernel's instance.
#pragma once

#include <opmux/config.h>
#include <opmux/instantiate.h>
#include <opmux/kernel_inputs.h>

#include <cstddef>
#include <memory>
#include <string_view>

namespace opmux {
class HeuristicClass;

namespace detail {

struct Library;

/// A parameter's value: text, or else a number.
struct ParamValue {
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  constexpr ParamValue(T value) : number(value) {}
  constexpr ParamValue(const char* value) : text(value) {}
  constexpr ParamValue(std::string_view value) : text(value) {}

  Scalar number;
  /// Its data is null for a number.
  std::string_view text;
};

/// Empty text and empty lists stand for any.
struct HeuristicRow {
  /// Such as "heuristics.yaml row 2".
  const char* place;
  const char* device_type;
  const char* op_name;
  Span<const char* const> archs;
  Span<const DType> dtypes;
  const char* when;
  bool (*condition)(const KernelInputs& inputs);
  /// One value for each parameter, config after config.
  Span<const ParamValue> configs;
  /// Set for a row that names a C++ class. It is its key's only row, and its configs only say what to compile.
  std::shared_ptr<const HeuristicClass> (*cpp_class)();
};

struct HeuristicTemplate {
  const char* name;
  Span<const char* const> params;
  Span<const HeuristicRow> rows;
};

struct HeuristicTable {
  /// The name of the YAML file or files.
  const char* source;
  Span<const HeuristicTemplate* const> templates;
};

/// Doing it again, also from another copy of the library, changes nothing.
OPMUX_API void register_heuristics(const Library& library, const HeuristicTable& table);

/// The instances of one kernel template, in the order of the cases of its generated switch.
struct KernelInstances {
  const char* kernel;
  const char* device_type;
  const HeuristicTemplate* owner;
  Span<const ParamValue> configs;
  void (*register_library)();
};

class Watch;
OPMUX_API void end_watched_template(Watch& watch) noexcept;

/// The instance to call. It lives until that returns, which is how the tuner sees the end of what it times.
class Choice {
 public:
  Choice(size_t instance, Watch* watch) noexcept : instance_(instance), watch_(watch) {}
  ~Choice() {
    if (OPMUX_DETAIL_UNLIKELY(watch_ != nullptr)) end_watched_template(*watch_);
  }
  Choice(const Choice&) = delete;
  Choice& operator=(const Choice&) = delete;

  size_t instance() const noexcept { return instance_; }

 private:
  size_t instance_;
  Watch* watch_;
};

/// The tuned config among those that the registered heuristic proposes, else the first. Throws if there is none.
OPMUX_API Choice choose_instance(const KernelInstances& instances, const KernelInputs& inputs,
                                 std::string_view op_name);

}  // namespace detail
}  // namespace opmux
