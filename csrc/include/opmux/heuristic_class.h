// The base class of heuristics, and the handle through which the registry knows a C++ or Python class.
#pragma once

#include <opmux/config.h>
#include <opmux/heuristic_config.h>
#include <opmux/kernel_inputs.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace opmux {
namespace detail {
struct HeuristicAccess;
}

class HeuristicClass;
using HeuristicClassPtr = std::shared_ptr<const HeuristicClass>;

/// Proposes configs for a kernel template, best first. One instance serves all threads. This class proposes none.
class OPMUX_API TemplateConfigHeuristics {
 public:
  virtual ~TemplateConfigHeuristics();

  virtual bool should_run(const KernelInputs& inputs) const;
  /// Calls _get_template_configs_impl() if should_run() is true. Override those two rather than this.
  virtual std::vector<Config> get_template_configs(const KernelInputs& inputs, std::string_view op_name) const;
  virtual std::vector<Config> _get_template_configs_impl(const KernelInputs& inputs, std::string_view op_name) const;
  /// Settings that hold for every config.
  virtual Config get_extra_kwargs(const KernelInputs& inputs, std::string_view op_name) const;
  virtual KernelInputs adjust_kernel_inputs(const KernelInputs& inputs, std::string_view op_name) const;

 private:
  friend struct detail::HeuristicAccess;
  /// Set only if this class overrides get_template_configs() and a Python class extends it. The base's version of that
  /// method then calls should_run() and _get_template_configs_impl() on the Python object.
  std::shared_ptr<const TemplateConfigHeuristics> subclass_;
  /// Set if the registry made this instance.
  HeuristicClassPtr class_;
};

/// Why one row of a heuristics file does or does not apply.
struct RowVerdict {
  /// Its place and its key, such as "heuristics.yaml row 2 (demo::mm, cuda, *)".
  std::string row;
  bool matches;
  std::string reason;
};

class OPMUX_API HeuristicClass {
 public:
  virtual ~HeuristicClass();

  virtual std::string name() const = 0;
  /// A new instance for the device type that was looked up. Without one, rows use the device of each call's inputs.
  virtual std::shared_ptr<TemplateConfigHeuristics> create(std::string_view device_type = {}) const = 0;

 private:
  friend struct detail::HeuristicAccess;

  /// Empty unless the class is made of rows, or derives from one that is.
  virtual std::vector<RowVerdict> explain_rows(std::string_view device_type, const KernelInputs& inputs) const;
  /// The methods that the class defines itself. Python leaves the others to its own bases and mixins.
  virtual std::vector<std::string_view> own_methods() const;
  /// Equal for all handles of one class.
  virtual const void* identity() const;
};

namespace detail {

struct HeuristicAccess {
  static void set_subclass(TemplateConfigHeuristics& base, std::shared_ptr<const TemplateConfigHeuristics> subclass) {
    base.subclass_ = std::move(subclass);
  }
  static void set_class(TemplateConfigHeuristics& instance, HeuristicClassPtr made_by) {
    instance.class_ = std::move(made_by);
  }
  static const HeuristicClassPtr& class_of(const TemplateConfigHeuristics& instance) { return instance.class_; }

  static std::vector<RowVerdict> explain_rows(const HeuristicClass& cls, std::string_view device_type,
                                              const KernelInputs& inputs) {
    return cls.explain_rows(device_type, inputs);
  }
  static std::vector<std::string_view> own_methods(const HeuristicClass& cls) { return cls.own_methods(); }
  static const void* identity(const HeuristicClass& cls) { return cls.identity(); }
};

/// Extracts the name of `T` from the __PRETTY_FUNCTION__ of signature_with<T>(), which needs no RTTI.
OPMUX_API std::string class_name_in(std::string_view signature);

template <class T>
const char* signature_with() {
  return __PRETTY_FUNCTION__;
}

template <class T>
using ShouldRun = decltype(&T::should_run);
template <class T>
using GetConfigs = decltype(&T::get_template_configs);
template <class T>
using GetConfigsImpl = decltype(&T::_get_template_configs_impl);
template <class T>
using GetExtraKwargs = decltype(&T::get_extra_kwargs);
template <class T>
using AdjustInputs = decltype(&T::adjust_kernel_inputs);

/// Whether `T` overrides a method. Its member pointer then differs in type from the base's, or is inaccessible.
template <template <class> class Method, class T, class = void>
inline constexpr bool kOverrides = true;
template <template <class> class Method, class T>
inline constexpr bool kOverrides<Method, T, std::void_t<Method<T>>> =
    !std::is_same_v<Method<T>, Method<TemplateConfigHeuristics>>;

template <class T>
class CppHeuristicClass final : public HeuristicClass {
 public:
  std::string name() const override { return class_name_in(signature_with<T>()); }
  std::shared_ptr<TemplateConfigHeuristics> create(std::string_view /*device_type*/) const override {
    return std::make_shared<T>();
  }
  std::vector<std::string_view> own_methods() const override {
    std::vector<std::string_view> methods;
    if (kOverrides<ShouldRun, T>) methods.emplace_back("should_run");
    if (kOverrides<GetConfigs, T>) methods.emplace_back("get_template_configs");
    if (kOverrides<GetConfigsImpl, T>) methods.emplace_back("_get_template_configs_impl");
    if (kOverrides<GetExtraKwargs, T>) methods.emplace_back("get_extra_kwargs");
    if (kOverrides<AdjustInputs, T>) methods.emplace_back("adjust_kernel_inputs");
    return methods;
  }
};

}  // namespace detail

/// The handle of a C++ class, which must be default-constructible.
template <class Heuristic>
HeuristicClassPtr heuristic_class() {
  static_assert(std::is_base_of_v<TemplateConfigHeuristics, Heuristic>,
                "a heuristic must derive from opmux::TemplateConfigHeuristics");
  // Never destroyed, since other threads may outlive main.
  static const auto* const handle = new HeuristicClassPtr(new detail::CppHeuristicClass<Heuristic>);
  return *handle;
}

template <>
OPMUX_API HeuristicClassPtr heuristic_class<TemplateConfigHeuristics>();

}  // namespace opmux
