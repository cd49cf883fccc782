// An operator's `dtypes` and `tensors`, as constant tables. Only the generator parses them; it writes these records.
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
};

/// What one backend's kernel takes for one name in `dtypes`.
struct KernelDTypes {
  DTypeSet declared;
  /// The declared dtypes that the selection left in.
  DTypeSet built;
};

struct DeclaredShape {
  /// As the YAML has it.
  const char* text;
  /// Their names are indices into Declaration::dimensions.
  Span<const Expression* const> sizes;
  /// How many of the sizes come before `...`, or -1 if there is none.
  int32_t ellipsis;
};

struct DeclaredTensor {
  const char* name;
  /// The position of the argument, or of the result or structured output.
  uint32_t index;
  /// An index into Declaration::dtypes, or -1 if `dtypes` lists the choices.
  int32_t dtype_name;
  DTypeSet dtypes;
  /// Null for any shape.
  const DeclaredShape* shape;
  /// In bytes.
  uint32_t alignment;
  bool contiguous;
  /// For a result: whether the arguments settle its dtype, shape and strides.
  bool is_determined;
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
};

}  // namespace opmux::detail
