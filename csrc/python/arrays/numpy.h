// NumPy's array struct, which opmux reads directly: the buffer protocol alone would cost more than a whole call does.
//
// opmux builds without NumPy's headers. These fields are the same in NumPy 1 and 2.
#pragma once

#include <opmux/dtype.h>

#include <atomic>
#include <optional>

#include "arrays.h"

namespace opmux::python::numpy {

struct Descriptor {
  PyObject base;
  PyTypeObject* scalar_type;
  char kind;
  char type;
  char byte_order;
  char flags;
  int type_number;
};

static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "shapes are read in place");

inline constexpr unsigned kRowMajor = 0x1;
inline constexpr unsigned kWritable = 0x400;
/// Set on the results of np.broadcast_arrays, which NumPy itself is about to make read-only.
inline constexpr unsigned kWarnOnWrite = 1U << 31U;
inline constexpr char kSwappedOrder = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<';

struct BuiltInDType {
  DType dtype;
  /// Zero where opmux has no such dtype.
  uint8_t width;

  constexpr BuiltInDType() : dtype(), width(0) {}
  constexpr BuiltInDType(DType known) : dtype(known), width(static_cast<uint8_t>(element_size(known))) {}
};

// Indexed by NumPy's type number.
inline constexpr BuiltInDType kBuiltInDTypes[] = {
    DType::Bool,
    DType::Int8,
    DType::UInt8,
    DType::Int16,
    DType::UInt16,
    DType::Int32,
    DType::UInt32,
    DType::Int64,
    DType::UInt64,
    DType::Int64,
    DType::UInt64,
    DType::Float32,
    DType::Float64,
    {},
    DType::Complex64,
    DType::Complex128,
    {},
    {},
    {},
    {},
    {},
    {},
    {},
    DType::Float16,
};

struct Array {
  BuiltInDType built_in_dtype() const {
    const auto number = static_cast<unsigned>(descriptor->type_number);
    const bool is_known = number < std::size(kBuiltInDTypes) && descriptor->byte_order != kSwappedOrder;
    return is_known ? kBuiltInDTypes[number] : BuiltInDType();
  }
  bool is_writable() const { return (flags & (kWritable | kWarnOnWrite)) == kWritable; }

  PyObject base;
  char* data;
  int ndim;
  int64_t* shape;
  int64_t* byte_strides;
  PyObject* owner;
  Descriptor* descriptor;
  unsigned flags;
};

/// np.ndarray and its kind. Both are null until the first such array has been seen.
inline std::atomic<const PyTypeObject*> array_type{nullptr};
inline const ArrayKind* array_kind = nullptr;

/// Whether `object` can take the fast path: an exact ndarray that is row-major, with a built-in dtype and a small rank.
/// NumPy has already validated such a layout.
OPMUX_DETAIL_INLINE bool is_simple_array(PyObject* object) {
  if (Py_TYPE(object) != array_type.load(std::memory_order_acquire)) return false;
  const Array& array = *reinterpret_cast<Array*>(object);
  return (array.flags & kRowMajor) != 0 && array.ndim <= static_cast<int>(BorrowedTensor::kInlineRank) &&
         array.built_in_dtype().width != 0;
}

OPMUX_DETAIL_INLINE void read_simple_array(PyObject* object, BorrowedTensor& tensor) {
  const Array& array = *reinterpret_cast<Array*>(object);
  const BuiltInDType element = kBuiltInDTypes[array.descriptor->type_number];
  tensor.writable = array.is_writable();
  tensor.set_row_major_on_cpu(array.data, {array.shape, static_cast<size_t>(array.ndim)}, element.dtype, element.width);
}

}  // namespace opmux::python::numpy
