// An operator's schema, as constant tables. Only the generator parses schemas; it writes these records.
#pragma once

#include <opmux/config.h>
#include <opmux/span.h>
#include <opmux/value.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace opmux {

class Meta;
class Operator;

struct Type {
  enum class Kind : uint8_t {
    Optional,
    List,
    // clang-format off: `dev.py derive` writes the kinds
    Tensor,
    Int,
    SymInt,
    Float,
    Bool,
    String,
    Scalar,
    DType,
    Device,
    Layout,
    MemoryFormat,
    QScheme,
    Generator,
    Storage,
    Stream,
    // clang-format on
  };

  Kind kind;
  /// N of `T[N]`, else 0.
  uint32_t size;
  /// T of `T?` and `T[]`, else null.
  const Type* element;

  /// The kind under all optionals and lists.
  constexpr Kind leaf() const { return element == nullptr ? kind : element->leaf(); }
};

/// As a schema spells it, without alias marks.
OPMUX_API std::string to_string(const Type& type);

namespace detail {

/// A row of the table in the generator's model/types.py.
struct KindInfo {
  std::string_view spelling;
  std::string_view cpp_type;
  /// PyTorch's names for the values of an enumeration that is boxed as an integer. Empty for any other kind.
  Span<const std::string_view> enumerators;
};

// clang-format off: `dev.py derive` writes the enumerator names
inline constexpr std::string_view kLayoutNames[] = {
    "strided",
    "sparse_coo",
    "sparse_csr",
    "_mkldnn",
    "sparse_csc",
    "sparse_bsr",
    "sparse_bsc",
    "jagged",
};
inline constexpr std::string_view kMemoryFormatNames[] = {
    "contiguous_format",
    "preserve_format",
    "channels_last",
    "channels_last_3d",
};
inline constexpr std::string_view kQSchemeNames[] = {
    "per_tensor_affine",
    "per_channel_affine",
    "per_tensor_symmetric",
    "per_channel_symmetric",
    "per_channel_affine_float_qparams",
};
// clang-format on

constexpr KindInfo info_of(Type::Kind kind) {
  using Kind = Type::Kind;
  switch (kind) {
      // clang-format off: `dev.py derive` writes the kind facts
      case Kind::Tensor: return {"Tensor", "Tensor", {}};
      case Kind::Int: return {"int", "int64_t", {}};
      case Kind::SymInt: return {"SymInt", "int64_t", {}};
      case Kind::Float: return {"float", "double", {}};
      case Kind::Bool: return {"bool", "bool", {}};
      case Kind::String: return {"str", "std::string", {}};
      case Kind::Scalar: return {"Scalar", "Scalar", {}};
      case Kind::DType: return {"ScalarType", "DType", {}};
      case Kind::Device: return {"Device", "Device", {}};
      case Kind::Layout: return {"Layout", "Layout", kLayoutNames};
      case Kind::MemoryFormat: return {"MemoryFormat", "MemoryFormat", kMemoryFormatNames};
      case Kind::QScheme: return {"QScheme", "QScheme", kQSchemeNames};
      case Kind::Generator: return {"Generator", "Generator", {}};
      case Kind::Storage: return {"Storage", "Storage", {}};
      case Kind::Stream: return {"Stream", "Stream", {}};
    // clang-format on
    default: return {};
  }
}

struct Declaration;
struct Traced;

/// A default value. `integer` is also the length of a string or a list.
struct Literal {
  Value::Kind kind;
  int64_t integer;
  double real;
  const void* items;
};

using ErasedFunction = void (*)();

/// Converts between the two calling conventions, for one C++ signature.
struct Adapters {
  /// Unboxes the arguments, calls `typed`, and boxes what it returns.
  void (*call_typed)(ErasedFunction typed, const Operator& op, const Value* arguments, Value* results);
  /// A function of the typed signature that boxes its arguments and makes a boxed call.
  ErasedFunction (*boxing_function)();
};

/// How a backend in another library, or a tracer, reaches an operator's shape function.
struct ShapeFunction {
  ErasedFunction (*get)();
  void (*trace)(ErasedFunction function, Meta& meta, const Traced* const* inputs);
};

/// Flags of an operator.
enum class Trait : uint32_t {
  /// Some form is tagged `pointwise`, so an output may be exactly any input.
  Pointwise = 1U << 0U,
  /// An in-place form exists, so an output may be exactly the first argument.
  HasInPlaceForm = 1U << 1U,
  /// Every result is a mutable argument, so kernels return nothing.
  ReturnsArguments = 1U << 2U,
  NoDeviceCheck = 1U << 3U,
  NoDeviceGuard = 1U << 4U,
  AlwaysReleaseGil = 1U << 5U,
  NeverReleaseGil = 1U << 6U,
  /// A form of a structured operator.
  Structured = 1U << 7U,
};

constexpr Trait operator|(Trait a, Trait b) {
  return static_cast<Trait>(static_cast<uint32_t>(a) | static_cast<uint32_t>(b));
}

}  // namespace detail

struct OPMUX_API Argument {
  const char* name;
  const Type* type;
  /// As the schema spells it, such as "Tensor(a!)".
  const char* marked_type;
  /// Null for a required argument.
  const detail::Literal* default_literal;
  bool is_mutable;
  bool keyword_only;
  /// A keyword-only mutable tensor of an `out` form.
  bool is_out;
  /// Declared with `device: cpu`: it stays on the CPU whatever the device of the call.
  bool is_host;
  /// A bit for each alias set that this argument shares with another, and for each pair that `may_alias` names.
  uint64_t alias_sets;

  bool has_default() const { return default_literal != nullptr; }
  Value default_value() const;
};

struct Result {
  /// Empty if unnamed.
  const char* name;
  const Type* type;
  const char* marked_type;
  /// The index of the mutable argument that this result is, or -1.
  int32_t argument;
};

struct Schema {
  static constexpr size_t kMaxArguments = 128;

  /// Such as "demo::add.out".
  const char* name;
  /// Such as "(Tensor self, Tensor other) -> Tensor".
  const char* signature;
  std::string_view doc;
  Span<const Argument> arguments;
  Span<const Result> results;
  detail::Trait traits;
  const detail::Adapters* adapters;
  // Each of these may be null.
  const detail::ShapeFunction* shape_function;
  const detail::Declaration* declaration;
  /// For a form that `autogen` made, the name of the form that it calls.
  const char* derived_from;
  /// The operator's `tags`, and those of the form whose kernel it runs, separated by commas.
  const char* tags;
  /// Its backward formulas and its batching rule, as JSON that only the frameworks' adapters read.
  const char* transforms = "{}";

  constexpr bool has(detail::Trait trait) const { return (traits | trait) == traits; }
};

}  // namespace opmux
