// The tables that the generator makes of a heuristics file, and the choice of a kernel template's instance.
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

/// The instances of one kernel template, in the order of the cases of its generated switch.
struct KernelInstances {
  const char* kernel;
  const char* device_type;
  const char* template_name;
  Span<const char* const> params;
  /// One value for each parameter, config after config.
  Span<const Scalar> configs;
  void (*register_library)();
};

struct HeuristicTable {
  /// The name of the YAML file or files.
  const char* source;
  /// "cuda", "rocm" or "none".
  const char* gpu;
  /// The pieces of one text, in the format of the generator's emit/rows.py. Text costs the compiler almost nothing.
  Span<const std::string_view> rows;
  /// The C++ classes that rows name.
  Span<std::shared_ptr<const HeuristicClass> (*const)()> classes;
  Span<const KernelInstances* const> kernels;
};

/// Registering a library again, also from another copy of it, changes nothing.
OPMUX_API void register_heuristics(const Library& library, const HeuristicTable& table);

class TuningScope;
OPMUX_API void end_template_call(TuningScope& scope) noexcept;

/// The instance to call. The Choice lives until that call returns, so its destructor can stop the tuner's stopwatch.
class Choice {
 public:
  Choice(size_t instance, TuningScope* scope) noexcept : instance_(instance), scope_(scope) {}
  ~Choice() {
    if (OPMUX_DETAIL_UNLIKELY(scope_ != nullptr)) end_template_call(*scope_);
  }
  Choice(const Choice&) = delete;
  Choice& operator=(const Choice&) = delete;

  size_t instance() const noexcept { return instance_; }

 private:
  size_t instance_;
  TuningScope* scope_;
};

/// Chooses the tuned config among those that the heuristic proposes, or else the first. Throws if it proposes none.
OPMUX_API Choice choose_config(const KernelInstances& instances, const KernelInputs& inputs, std::string_view op_name);

/// The template arguments that a kernel passes to run_<kernel>.
template <class... DTypes>
struct Types {};
template <auto... Constants>
struct Values {};

}  // namespace detail
}  // namespace opmux

/// Defines run_<kernel> for any number of dtypes, and for constants after up to four. Explicit template arguments can
/// fill only one pack, so each count is an overload.
#define OPMUX_DETAIL_RUN(run, choose)                                                                  \
  template <class... DTypes, class... Arguments>                                                       \
  OPMUX_DETAIL_RUN_WITH(run, choose, ::opmux::detail::Types<DTypes...>(), ::opmux::detail::Values<>()) \
  template <auto First, auto... Rest, class... Arguments>                                              \
  OPMUX_DETAIL_RUN_AFTER(run, choose, )                                                                \
  template <class A, auto First, auto... Rest, class... Arguments>                                     \
  OPMUX_DETAIL_RUN_AFTER(run, choose, A)                                                               \
  template <class A, class B, auto First, auto... Rest, class... Arguments>                            \
  OPMUX_DETAIL_RUN_AFTER(run, choose, A, B)                                                            \
  template <class A, class B, class C, auto First, auto... Rest, class... Arguments>                   \
  OPMUX_DETAIL_RUN_AFTER(run, choose, A, B, C)                                                         \
  template <class A, class B, class C, class D, auto First, auto... Rest, class... Arguments>          \
  OPMUX_DETAIL_RUN_AFTER(run, choose, A, B, C, D)

#define OPMUX_DETAIL_RUN_AFTER(run, choose, ...) \
  OPMUX_DETAIL_RUN_WITH(run, choose, ::opmux::detail::Types<__VA_ARGS__>(), ::opmux::detail::Values<First, Rest...>())

#define OPMUX_DETAIL_RUN_WITH(run, choose, ...)                                              \
  static decltype(auto) run(const ::opmux::KernelInputs& inputs, ::std::string_view op_name, \
                            Arguments&&... arguments) {                                      \
    return choose(__VA_ARGS__, inputs, op_name, static_cast<Arguments&&>(arguments)...);     \
  }
