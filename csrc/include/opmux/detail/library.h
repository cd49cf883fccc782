// What a generated library hands to the runtime, and the handles through which its C++ functions call.
#pragma once

#include <opmux/config.h>
#include <opmux/operator.h>
#include <opmux/schema.h>

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

namespace opmux::detail {

/// A library's link to one of its operators, filled in at registration. It is constant-initialised, so a call from
/// another file's static initialiser works too, by registering the library first.
class OperatorHandle {
 public:
  explicit constexpr OperatorHandle(void (*register_library)()) noexcept : register_library_(register_library) {}

  OPMUX_DETAIL_INLINE const Operator& get() const {
    const Operator* op = op_.load(std::memory_order_acquire);
    return OPMUX_DETAIL_UNLIKELY(op == nullptr) ? register_now() : *op;
  }
  void bind(const Operator& op) { op_.store(&op, std::memory_order_release); }

 private:
  OPMUX_DETAIL_COLD const Operator& register_now() const {
    register_library_();
    return *op_.load(std::memory_order_acquire);
  }

  std::atomic<const Operator*> op_{nullptr};
  void (*register_library_)();
};

template <class Signature>
OPMUX_DETAIL_INLINE TypedOperator<Signature> typed(const OperatorHandle& handle) {
  return OperatorAccess::unchecked<Signature>(handle.get());
}

struct Definition {
  Schema schema;
  OperatorHandle* handle;
};

template <class Signature>
struct WrapperOf;
template <class Return, class... Arguments>
struct WrapperOf<Return(Arguments...)> {
  using Type = Return(const Operator&, Arguments...);
};

/// The type of a generated wrapper, which takes the Operator first and makes its own checks.
template <class Signature>
using Wrapper = typename WrapperOf<Signature>::Type;

struct GeneratedKernel {
  const char* op;
  /// The signature of the schema that the wrapper was generated for.
  const char* signature;
  const char* key;
  /// The author's function, or how the wrapper was derived.
  const char* name;
  ErasedFunction wrapper;
};

struct KernelTable {
  /// The name of the YAML file or files.
  const char* source;
  Span<const GeneratedKernel> kernels;
};

struct PythonName {
  const char* attribute;
  /// The operator's name, without an overload.
  const char* op;
};

struct Library {
  /// First in every ABI, so that any runtime can refuse a library that it cannot read.
  int abi;
  const char* name;
  /// A hash of all that the library registers. A static library may be linked into two shared objects of one process.
  const char* fingerprint;
  Span<const Definition> definitions;
  Span<const KernelTable* const> kernel_tables;
  Span<const PythonName> python_names;
  /// The selection files, and the operators that they left out. Each name has a space on both sides.
  const char* selection;
  Span<const char* const> unselected;
};

/// Registers all of the library, or throws and registers none of it. A repeat, also by another copy, changes nothing.
OPMUX_API void register_library(const Library& library);

/// For static initialisers, which must not throw. A failure is raised again at the library's first use.
OPMUX_API bool register_at_load(void (*register_library)()) noexcept;

/// These two take a library out of the registries, so that another build of it can register. Its Operators stay valid,
/// and keep their kernels for whoever still holds them. Registering it again does nothing.
OPMUX_API void retire_library(const Library& library);
OPMUX_API void retire_heuristics(const Library& library);

OPMUX_API bool has_library(std::string_view name);

/// The operators that a loaded library defines. Throws if none has that name.
OPMUX_API std::vector<const Operator*> operators_of_library(std::string_view name);

/// Identifies the contents of the executable or shared object that holds `address`: its GNU build ID, or, if the linker
/// gave it none, a hash of its code and constants.
OPMUX_API std::string version_of_binary_at(const void* address);

[[noreturn]] OPMUX_API void fail_unselected(std::string_view op, std::string_view selection);

/// One sentence for each overload of `name` that a selection left out of a loaded library.
OPMUX_API std::vector<std::string> explain_unselected(std::string_view name);

}  // namespace opmux::detail
