// Python objects to Values, for one call.
#pragma once

#include <opmux/schema.h>
#include <opmux/value.h>

#include <string>

#include "borrowed_tensors.h"
#include "numpy_arrays.h"
#include "object.h"

namespace opmux::python {

/// How well an object suits a type. An overload that needs no conversion is preferred.
enum class Fit : uint8_t { None, Converted, Exact };

/// A list or tuple, or any other sequence that is neither text nor an array.
bool is_list_like(PyObject* object);

class Reader {
 public:
  OPMUX_DETAIL_INLINE ~Reader() = default;

  /// For a call that is to go through torch.ops: from now on, torch's tensors and symbols fit by their types alone.
  void leave_torch_unread() { leaves_torch_unread_ = true; }

  /// Sets `value`, which is valid while this and `object` are. Throws for an array that cannot be read.
  Fit read(PyObject* object, const Type& type, bool is_written, Value& value) {
    return type.kind == Type::Kind::Tensor ? read_tensor(object, is_written, value)
                                           : read_other(object, type, is_written, value);
  }
  /// The short way for a usual NumPy array that outlives the call. Null for any other object.
  OPMUX_DETAIL_INLINE BorrowedTensor* read_usual_array(PyObject* object) {
    if (!numpy::is_usual_array(object)) return nullptr;
    BorrowedTensor& borrowed = tensors_.add_unowned(object);
    numpy::read_usual_array(object, borrowed);
    count(numpy::array_kind, borrowed.numel);
    return &borrowed;
  }
  /// The rest of a sentence about an object that did not fit: " must be int, not str", or "[1] must be ...".
  std::string explain(PyObject* object, const Type& type);

  /// The kind of the first array, or null if that was an opmux.Tensor or there was none.
  const ArrayKind* first_kind() const { return first_kind_; }
  uint64_t element_count() const { return element_count_; }
  /// The array that `tensor` was read from, or null.
  PyObject* find_array(const Tensor& tensor) const;
  Span<BorrowedTensor* const> arrays() const { return tensors_.in_use(); }
  bool has_tensor() const { return has_tensor_; }
  bool has_device_tensor() const { return has_device_tensor_; }
  bool has_torch_tensor() const { return has_torch_tensor_; }
  bool gives_torch_tensors() const { return has_torch_tensor_ && first_kind_ != nullptr && first_kind_->is_torch; }
  /// Whether there were tensors, and all are on the CPU.
  bool is_on_cpu() const { return has_tensor_ && !has_device_tensor_; }
  void note_writes() const {
    if (has_writes_to_note_) note_each_write();
  }

 private:
  OPMUX_DETAIL_INLINE void count(const ArrayKind* kind, int64_t elements) {
    if (!std::exchange(has_tensor_, true)) first_kind_ = kind;
    element_count_ += static_cast<uint64_t>(elements);
  }

  Fit read_tensor(PyObject* object, bool is_written, Value& value);
  Fit read_other(PyObject* object, const Type& type, bool is_written, Value& value);
  Fit read_item(PyObject* object, const Type& type, bool is_written, Value& value);
  Fit read_list(PyObject* object, const Type& type, bool is_written, Value& value);
  void note_each_write() const;

  BorrowedTensors tensors_;
  const ArrayKind* first_kind_ = nullptr;
  uint64_t element_count_ = 0;
  bool has_tensor_ = false;
  bool has_device_tensor_ = false;
  bool has_torch_tensor_ = false;
  bool has_writes_to_note_ = false;
  bool leaves_torch_unread_ = false;
};

inline constexpr Type kTensor = {Type::Kind::Tensor, 0, nullptr};
inline constexpr Type kDType = {Type::Kind::DType, 0, nullptr};
inline constexpr Type kDevice = {Type::Kind::Device, 0, nullptr};

/// An owning Value, outside a call. Throws TypeError, which starts with `name`, if the object does not fit.
Value read_value(PyObject* object, const Type& type, std::string_view name);

}  // namespace opmux::python
