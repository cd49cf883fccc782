// What an operator declares of its calls, as constant tables. Only the generator parses that; it writes these records.
#pragma once

#include <opmux/detail/expression.h>
#include <opmux/dtype.h>
#include <opmux/span.h>

#include <cstdint>

namespace opmux::detail {

/// A bit for each DType.
using DTypeSet = uint32_t;

inline constexpr DTypeSet kAnyDType = (DTypeSet{1} << kDTypeCount) - 1;

template <class... DTypes>
constexpr DTypeSet dtype_set(DTypes... dtypes) {
  return (DTypeSet{0} | ... | (DTypeSet{1} << static_cast<unsigned>(dtypes)));
}

constexpr bool contains(DTypeSet set, DType dtype) { return (set & dtype_set(dtype)) != 0; }

/// Sets are small, and __builtin_popcount is a library call unless the compiler may assume the instruction.
constexpr size_t size_of(DTypeSet set) {
  size_t size = 0;
  for (; set != 0; set &= set - 1) ++size;
  return size;
}

constexpr size_t position_in(DTypeSet set, DType dtype) { return size_of(set & (dtype_set(dtype) - 1)); }

struct DimensionName {
  const char* name;
  /// The `int` argument that gives its value, or -1.
  int32_t argument;
};

struct DTypeName {
  const char* name;
  /// The `ScalarType` argument that gives its value, or -1.
  int32_t argument;
  /// The dtypes that at least one backend takes.
  DTypeSet choices;
  /// What replaces an argument that is None: another name, as an index into Declaration::dtypes, or else one dtype.
  int32_t fallback_name = -1;
  DTypeSet fallback = 0;

  bool has_fallback() const { return fallback_name >= 0 || fallback != 0; }
};

/// What one backend's kernel takes for one name in `dtypes`.
struct KernelDTypes {
  DTypeSet declared;
  /// The declared dtypes that the selection left in.
  DTypeSet built;
};

/// A list of sizes, or of strides.
struct DeclaredShape {
  /// As the YAML has it.
  const char* text;
  /// Their names are indices into Declaration::dimensions. Null stands for any stride.
  Span<const Expression* const> sizes;
  /// How many of the sizes come before `...`, or -1 if there is none.
  int32_t ellipsis;
};

/// The argument that a tensor resembles, and in which respects.
struct Like {
  /// -1 if there is none.
  int32_t argument = -1;
  const char* name = nullptr;
  bool dtype = false;
  bool shape = false;
  /// Whether a new tensor gets the argument's order of strides, and whether a given one must have it.
  bool order = false;
  bool requires_order = false;
};

struct DeclaredTensor {
  const char* name;
  /// The position of the argument, or of the result or structured output.
  uint32_t index;
  /// An index into Declaration::dtypes, or -1 if `dtypes` lists the choices.
  int32_t dtype_name;
  DTypeSet dtypes;
  /// Null for any shape, and for a tensor that has alternatives.
  const DeclaredShape* shape;
  /// In bytes.
  uint32_t alignment;
  bool contiguous;
  /// For a result: whether the arguments, and any data-dependent sizes, settle its dtype, shape and strides.
  bool is_determined;
  /// Whether the kernel gets a copy, if the argument is not contiguous and aligned.
  bool is_copied = false;
  /// In each list, the first that fits counts.
  Span<const DeclaredShape> alternatives = {};
  Span<const DeclaredShape> strides = {};
  Like like = {};
};

struct DeclaredConstant {
  const char* name;
  const Expression* value;
  /// Literals, each a single node.
  Span<const Expression> listed;
  bool has_other;

  /// `other` counts as the last.
  size_t choice_count() const { return listed.size() + (has_other ? 1 : 0); }
};

struct Requirement {
  const char* text;
  const Expression* condition;
  /// Empty if the author gave none.
  const char* message;
};

struct DataDependentSize {
  /// An index into Declaration::dimensions.
  uint32_t dimension;
  /// Null if there is none.
  const Expression* bound;
};

struct Declaration {
  Span<const DimensionName> dimensions;
  /// The kernel's template parameters come first.
  Span<const DTypeName> dtypes;
  /// The tensors that are only read come first, so that an output gets the blame for a mismatch.
  Span<const DeclaredTensor> arguments;
  Span<const DeclaredTensor> results;
  /// The selection files.
  const char* selection;
  /// The whole declaration, for people.
  const char* text;
  /// False if the fields above, with at most one shape for each tensor, are all that a call must be checked against.
  bool is_extended = false;
  Span<const DeclaredConstant> constants = {};
  Span<const Requirement> requirements = {};
  Span<const DataDependentSize> data_dependent = {};
};

}  // namespace opmux::detail
