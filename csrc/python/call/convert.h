// Converts Python objects to Values by their schema types, and Values back to Python objects.
#pragma once

#include <opmux/schema.h>
#include <opmux/value.h>

#include <optional>
#include <string>

#include "../arrays/arrays.h"
#include "../arrays/numpy.h"

namespace opmux::python {

/// Reads a Python number or a NumPy scalar. Empty for anything else, such as an array or an int beyond 64 bits.
std::optional<Scalar> to_number(PyObject* object);

/// How well an object suits a type. An overload that needs no conversion is preferred.
enum class Fit : uint8_t { None, Converted, Exact };

/// A list or tuple, or any other sequence that is neither text nor an array.
bool is_list_like(PyObject* object);

/// A call that a framework will make needs only its overload chosen. The framework's objects are then matched by type.
enum class Reading : uint8_t { All, ExceptTorch, NoArrays };

/// Whether one of the objects is a tracer of JAX's, or is a list that has one.
bool has_jax_tracer(Span<PyObject* const> objects) noexcept;

/// Converts the arguments of one call, and owns the tensors that it reads until the call ends.
class ArgumentReader {
 public:
  explicit ArgumentReader(Reading reading = Reading::All) : reading_(reading) {}
  OPMUX_DETAIL_INLINE ~ArgumentReader() = default;

  /// Sets `value`, which is valid while this reader and `object` live. Throws for an array that cannot be read.
  Fit read(PyObject* object, const Type& type, bool is_written, Value& value) {
    return type.kind == Type::Kind::Tensor ? read_tensor(object, is_written, value)
                                           : read_other(object, type, is_written, value);
  }
  /// The fast path, for a simple NumPy array that outlives the call. Returns null for any other object.
  OPMUX_DETAIL_INLINE BorrowedTensor* read_simple_array(PyObject* object) {
    if (!numpy::is_simple_array(object)) return nullptr;
    BorrowedTensor& borrowed = tensors_.add_unowned(object);
    numpy::read_simple_array(object, borrowed);
    note_tensor(numpy::array_kind, borrowed.numel);
    return &borrowed;
  }
  /// Says why an object did not fit, to follow the argument's name: " must be int, not str", or "[1] must be ...".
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
  void note_writes(const Operator& op, const Value* arguments) const {
    if (has_writes_to_note_) note_each_write(op, arguments);
  }

 private:
  OPMUX_DETAIL_INLINE void note_tensor(const ArrayKind* kind, int64_t elements) {
    if (!std::exchange(has_tensor_, true)) first_kind_ = kind;
    element_count_ += static_cast<uint64_t>(elements);
  }

  Fit read_tensor(PyObject* object, bool is_written, Value& value);
  Fit read_other(PyObject* object, const Type& type, bool is_written, Value& value);
  Fit read_item(PyObject* object, const Type& type, bool is_written, Value& value);
  Fit read_list(PyObject* object, const Type& type, bool is_written, Value& value);
  bool read_generator(PyObject* object, Value& value);
  void note_each_write(const Operator& op, const Value* arguments) const;

  BorrowedTensors tensors_;
  const ArrayKind* first_kind_ = nullptr;
  uint64_t element_count_ = 0;
  bool has_tensor_ = false;
  bool has_device_tensor_ = false;
  bool has_torch_tensor_ = false;
  bool has_writes_to_note_ = false;
  Reading reading_;
};

inline constexpr Type kTensor = {Type::Kind::Tensor, 0, nullptr};
inline constexpr Type kTensorList = {Type::Kind::List, 0, &kTensor};
inline constexpr Type kInt = {Type::Kind::Int, 0, nullptr};
inline constexpr Type kShape = {Type::Kind::List, 1, &kInt};
inline constexpr Type kDType = {Type::Kind::DType, 0, nullptr};
inline constexpr Type kDevice = {Type::Kind::Device, 0, nullptr};
inline constexpr Type kScalar = {Type::Kind::Scalar, 0, nullptr};

/// Converts one object outside a call, to a Value that owns it. A mismatch is a TypeError that starts with `name`.
Value read_value(PyObject* object, const Type& type, std::string_view name);

/// Converts a result of the call whose arguments `caller` read. Tensors become the caller's kind of array.
Ref result_to_python(Value value, const Type& type, const ArgumentReader& caller);
Ref result_to_python(Tensor tensor, const ArgumentReader& caller);

/// Converts an argument for a Python callback. A tensor becomes the array that it was read from, or an opmux.Tensor.
Ref argument_to_python(Value value, const Type& type);

}  // namespace opmux::python
