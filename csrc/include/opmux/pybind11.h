// For an author's own pybind11 code: casters for opmux::Tensor, DType and Device, opmux's exceptions, and
// OPMUX_BINDINGS. All but that macro also work in a plain pybind11 module. docs/bindings.md describes them.
//
// opmux._core does the conversions, with the code that it has for operators. An operator's call also holds state: the
// first array's kind, and its library's stream and allocator. Here that state is a BoundCall, which the first caster
// to need it begins. pybind11 ends it, as it frees a call's temporaries after the result has been converted.
#pragma once

#include <opmux/detail/caster_api.h>
#include <pybind11/pybind11.h>

#include <atomic>
#include <memory>
#include <type_traits>
#include <utility>

// Each module has state of its own here, as it has in pybind11.
#pragma GCC visibility push(hidden)

namespace opmux::detail {

/// Imports opmux at the first use. Threads that race here store the same pointer.
inline const CasterApi& caster_api() {
  static std::atomic<const CasterApi*> known{nullptr};
  if (const CasterApi* api = known.load(std::memory_order_acquire)) return *api;
  const auto* api = static_cast<const CasterApi*>(PyCapsule_Import(kCasterApiName, 0));
  if (api == nullptr) throw pybind11::error_already_set();
  if (api->abi != OPMUX_ABI) {
    throw pybind11::import_error(concat("this module was built for opmux " OPMUX_VERSION " (ABI ", OPMUX_ABI,
                                        "), but the installed opmux has ABI ", api->abi, "; rebuild the module"));
  }
  known.store(api, std::memory_order_release);
  return *api;
}

/// Python loads an extension with the GIL held, so including this header is enough to have the exceptions translated.
inline const bool translates_exceptions = [] {  // NOLINT(bugprone-throwing-static-initialization): only bad_alloc
  if (Py_IsInitialized() == 0 || PyGILState_Check() == 0) return false;
  pybind11::register_local_exception_translator(
      [](std::exception_ptr exception) { caster_api().translate(std::move(exception)); });
  return true;
}();

/// The BoundCall of the innermost bound function on this thread. Outside any, it lasts only as long as this object.
class CurrentCall {
 public:
  CurrentCall() {
    if (innermost != nullptr && is_kept_already(innermost->keeper)) {
      call_ = innermost->call;
      return;
    }
    auto link = std::make_unique<Link>();
    keeper_ = pybind11::capsule(link.get(), [](void* own) { delete static_cast<Link*>(own); });
    innermost = link.release();
    innermost->keeper = keeper_.ptr();
    call_ = innermost->call;
    keep_until_return(keeper_);
  }

  BoundCall& operator*() const { return *call_; }
  /// Whether the call goes on after this object is destroyed.
  bool is_lasting() const { return !keeper_ || keeper_.ref_count() > 1; }

 private:
  /// An entry in this thread's stack of calls.
  struct Link {
    Link() = default;
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;
    ~Link() {
      innermost = outer;
      api.end_call(call);
    }

    const CasterApi& api = caster_api();
    BoundCall* call = api.begin_call();
    Link* outer = innermost;
    /// The capsule that owns this link.
    PyObject* keeper = nullptr;
  };

  static void keep_until_return(pybind11::handle object) try {
    pybind11::detail::loader_life_support::add_patient(object);
  } catch (const pybind11::cast_error&) {  // NOLINT(bugprone-empty-catch): no bound function is running
  }

  /// pybind11 does not say which call is running, but each call takes just one reference to an object that it keeps.
  static bool is_kept_already(pybind11::handle object) {
    const auto references = object.ref_count();
    keep_until_return(object);
    return object.ref_count() == references;
  }

  static inline thread_local Link* innermost = nullptr;

  BoundCall* call_ = nullptr;
  pybind11::object keeper_;
};

/// Runs the body of OPMUX_BINDINGS, and adds its public names to `__all__`. pybind11 can bind a class only once, so a
/// module that is imported again gets the objects of the first time.
// NOLINTNEXTLINE(bugprone-exception-escape): raise_from() throws only if the interpreter is broken
inline bool add_bindings(PyObject* module, void (*body)(pybind11::module_&)) noexcept {
  namespace py = pybind11;
  static py::handle added;
  try {
    auto scope = py::reinterpret_borrow<py::module_>(module);
    const py::dict attributes = scope.attr("__dict__");
    if (!added) {
      const py::dict before = attributes.attr("copy")();
      body(scope);
      py::dict changed;
      for (const auto& [name, value] : attributes) {
        if (!before.contains(name) || !value.is(before[name])) changed[name] = value;
      }
      added = changed.release();
    }
    attributes.attr("update")(added);
    py::list all = attributes["__all__"];
    for (const py::handle name : added) {
      if (!name.attr("startswith")("_").cast<bool>() && !all.contains(name)) all.append(name);
    }
    return true;
  } catch (py::error_already_set& error) {
    py::raise_from(error, PyExc_ImportError, "OPMUX_BINDINGS failed");
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_ImportError, error.what());
  }
  return false;
}

}  // namespace opmux::detail

/// The author's part of a module that has BINDINGS. One of those files must have it.
bool opmux_bindings_of_module(PyObject* module);

#pragma GCC visibility pop

/// OPMUX_BINDINGS(m) { ... } adds to the module `m`, which has its operators by then.
#define OPMUX_BINDINGS(variable)                                       \
  static void opmux_bindings_body(::pybind11::module_&);               \
  bool opmux_bindings_of_module(PyObject* module) {                    \
    return ::opmux::detail::add_bindings(module, opmux_bindings_body); \
  }                                                                    \
  static void opmux_bindings_body([[maybe_unused]] ::pybind11::module_& variable)  // NOLINT(bugprone-macro-parentheses)

namespace PYBIND11_NAMESPACE {
namespace detail {

template <>
class type_caster<opmux::Tensor> {
 public:
  static constexpr auto name = const_name("Array");

  /// Only a parameter that is declared as `opmux::Tensor&` counts as written.
  template <class T>
  using cast_op_type = std::conditional_t<std::is_same_v<T, opmux::Tensor&> || std::is_same_v<T, opmux::Tensor&&>, T,
                                          const opmux::Tensor&>;

  bool load(handle source, bool /*convert*/) {
    const opmux::detail::CurrentCall call;
    bool* is_written = nullptr;
    if (!opmux::detail::caster_api().read_tensor(*call, source.ptr(), value_, is_written)) return false;
    is_written_ = call.is_lasting() ? is_written : nullptr;
    return true;
  }

  /// A result that is moved here has no other owner, so torch can be given its own allocation back.
  static handle cast(opmux::Tensor tensor, return_value_policy /*policy*/, handle /*parent*/) {
    const opmux::detail::CurrentCall call;
    return opmux::detail::caster_api().make_tensor(*call, std::move(tensor));
  }

  operator const opmux::Tensor&() { return value_; }
  operator opmux::Tensor&&() && { return std::move(value_); }
  operator opmux::Tensor&() {
    OPMUX_CHECK(value_.is_writable(), "an array that is written is read-only");
    if (is_written_ != nullptr) *is_written_ = true;
    return value_;
  }

 private:
  opmux::Tensor value_;
  bool* is_written_ = nullptr;
};

template <>
struct type_caster<opmux::DType> {
  PYBIND11_TYPE_CASTER(opmux::DType, const_name("DType"));

  bool load(handle source, bool /*convert*/) { return opmux::detail::caster_api().read_dtype(source.ptr(), value); }
  static handle cast(opmux::DType dtype, return_value_policy /*policy*/, handle /*parent*/) {
    return str(opmux::detail::concat(dtype)).release();
  }
};

template <>
struct type_caster<opmux::Device> {
  PYBIND11_TYPE_CASTER(opmux::Device, const_name("Device"));

  bool load(handle source, bool /*convert*/) { return opmux::detail::caster_api().read_device(source.ptr(), value); }
  static handle cast(opmux::Device device, return_value_policy /*policy*/, handle /*parent*/) {
    return str(opmux::detail::concat(device)).release();
  }
};

}  // namespace detail
}  // namespace PYBIND11_NAMESPACE
