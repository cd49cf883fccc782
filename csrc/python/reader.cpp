#include "reader.h"

#include <algorithm>

#include "names.h"
#include "numbers.h"
#include "tensor_type.h"
#include "torch/calls.h"

namespace opmux::python {
namespace {

using Kind = Type::Kind;
using opmux::detail::concat;
using opmux::detail::TensorAccess;

template <class T>
Fit assign(const std::optional<T>& found, Fit fit, Value& value) {
  if (found) value = *found;
  return found ? fit : Fit::None;
}

/// A number of the kind that a symbol stands for.
std::optional<Scalar> to_number_or_example(PyObject* object) {
  switch (torch_symbol(object)) {
    case TorchSymbol::Int: return 0;
    case TorchSymbol::Float: return 0.0;
    case TorchSymbol::Bool: return false;
    default: return to_number(object);
  }
}

Fit read_number(const std::optional<Scalar>& number, Kind wanted, Value& value) {
  if (!number) return Fit::None;
  const Scalar::Kind kind = number->kind();
  if (wanted == Kind::Scalar) return assign(number, Fit::Converted, value);
  if (wanted == Kind::Float && kind == Scalar::Kind::Int)
    return assign(std::optional(number->real()), Fit::Converted, value);
  const Scalar::Kind exact = wanted == Kind::Float  ? Scalar::Kind::Float
                             : wanted == Kind::Bool ? Scalar::Kind::Bool
                                                    : Scalar::Kind::Int;
  return kind == exact ? assign(number, Fit::Exact, value) : Fit::None;
}

/// `T[N]` takes N values, or one that is repeated. As in PyTorch, it may be empty, and `T[1]` takes any number.
bool has_valid_length(const Type& list, size_t length) { return list.size <= 1 || length <= 1 || length == list.size; }

bool repeats(const Type& list) { return list.size != 0 && list.leaf() != Kind::Tensor; }

}  // namespace

bool is_list_like(PyObject* object) {
  if (PyTuple_Check(object) || PyList_Check(object)) return true;
  return PySequence_Check(object) != 0 && !PyUnicode_Check(object) && !PyBytes_Check(object) &&
         find_array_kind(object) == nullptr;
}

Fit Reader::read_tensor(PyObject* object, bool is_written, Value& value) {
  if (OPMUX_DETAIL_UNLIKELY(leaves_torch_unread_)) {
    const TorchSymbol symbol = torch_symbol(object);
    if (symbol == TorchSymbol::Tensor || symbol == TorchSymbol::Proxy) return Fit::Exact;
  }
  if (is_tensor_object(object)) {
    count(nullptr, tensor_of(object).numel());
    value = Value::borrow(tensor_of(object));
  } else if (const ArrayKind* kind = find_array_kind(object)) {
    BorrowedTensor& borrowed = tensors_.add(object, *kind, is_written);
    kind->read(object, borrowed);
    count(kind, borrowed.numel);
    value = value_of(borrowed);
    has_torch_tensor_ |= kind->is_torch;
    has_writes_to_note_ |= is_written;
  } else {
    return Fit::None;
  }
  has_device_tensor_ |= !value.tensor().device().is_cpu();
  return Fit::Exact;
}

/// Nothing keeps an item of a list alive, so a tensor takes a reference of its own.
Fit Reader::read_item(PyObject* object, const Type& type, bool is_written, Value& value) {
  const Type& present = type.kind == Kind::Optional && object != Py_None ? *type.element : type;
  if (present.kind != Kind::Tensor) return read_other(object, present, is_written, value);
  const Fit fit = read_tensor(object, is_written, value);
  if (is_tensor_object(object)) value = Value(tensor_of(object));
  return fit;
}

Fit Reader::read_list(PyObject* object, const Type& type, bool is_written, Value& value) {
  const bool is_single = !is_list_like(object);
  if (is_single && !repeats(type)) return Fit::None;
  // A tuple, since reading an item can run code that changes a list.
  const Ref items = Ref::steal(is_single ? PyTuple_Pack(1, object) : PySequence_Tuple(object));
  const auto length = static_cast<size_t>(PyTuple_GET_SIZE(items.get()));
  if (!has_valid_length(type, length)) return Fit::None;
  value = Value::list_of_size(length == 1 && repeats(type) ? type.size : length);
  Fit fit = is_single ? Fit::Converted : Fit::Exact;
  Py_ssize_t index = 0;
  for (Value& slot : value.mutable_list()) {
    PyObject* item = PyTuple_GET_ITEM(items.get(), length == 1 ? 0 : index++);
    fit = std::min(fit, read_item(item, *type.element, is_written, slot));
    if (fit == Fit::None) break;
  }
  return fit;
}

Fit Reader::read_other(PyObject* object, const Type& type, bool is_written, Value& value) {
  if (leaves_torch_unread_ && type.kind != Kind::Optional && torch_symbol(object) == TorchSymbol::Proxy)
    return Fit::Converted;
  switch (type.kind) {
    case Kind::Optional:
      value = Value();
      return object == Py_None ? Fit::Exact : read(object, *type.element, is_written, value);
    case Kind::List: return read_list(object, type, is_written, value);
    case Kind::String:
      return PyUnicode_Check(object) ? assign(std::optional(view_str(object)), Fit::Exact, value) : Fit::None;
    case Kind::DType: return assign(read_dtype(object), Fit::Converted, value);
    case Kind::Device: return assign(read_device(object), Fit::Converted, value);
    case Kind::Layout:
    case Kind::MemoryFormat:
    case Kind::QScheme: return assign(read_enumerator(type.kind, object), Fit::Converted, value);
    default:
      return read_number(leaves_torch_unread_ ? to_number_or_example(object) : to_number(object), type.kind, value);
  }
}

std::string Reader::explain(PyObject* object, const Type& type) {
  const Type& present = type.kind == Kind::Optional ? *type.element : type;
  if (present.kind == Kind::List && is_list_like(object)) {
    const Ref items = Ref::steal(PySequence_Tuple(object));
    const Py_ssize_t length = PyTuple_GET_SIZE(items.get());
    if (!has_valid_length(present, length)) return concat(" must be ", type, ", but has ", length, " values");
    for (Py_ssize_t i = 0; i < length; ++i) {
      PyObject* item = PyTuple_GET_ITEM(items.get(), i);
      Value unused;
      if (read_item(item, *present.element, false, unused) == Fit::None)
        return concat("[", i, "]", explain(item, *present.element));
    }
  }
  if (PyLong_Check(object) && !to_number(object)) return concat(" must be ", type, ", not an int beyond 64 bits");
  const bool is_name = PyUnicode_Check(object) && present.kind >= Kind::DType && present.kind <= Kind::QScheme;
  return concat(" must be ", type, ", not ", is_name ? concat("`", view_str(object), "`") : concat(type_name(object)));
}

PyObject* Reader::find_array(const Tensor& tensor) const {
  for (const BorrowedTensor* borrowed : tensors_.in_use()) {
    if (borrowed == &TensorAccess::impl(tensor)) return borrowed->array;
  }
  return nullptr;
}

void Reader::note_each_write() const {
  for (const BorrowedTensor* borrowed : tensors_.in_use()) {
    if (borrowed->is_written) borrowed->kind->note_write(borrowed->array);
  }
}

Value read_value(PyObject* object, const Type& type, std::string_view name) {
  Reader reader;
  Value borrowed;
  if (reader.read(object, type, false, borrowed) == Fit::None)
    opmux::detail::fail<TypeError>(name, reader.explain(object, type));
  return {std::as_const(borrowed)};
}

}  // namespace opmux::python
