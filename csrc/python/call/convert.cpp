#include "convert.h"

#include <opmux/detail/checks.h>

#include <algorithm>

#include "../support/names.h"
#include "../torch/calls.h"
#include "generators.h"

namespace opmux::python {
namespace {

using Kind = Type::Kind;
using detail::TensorAccess;

std::optional<Scalar> from_int(PyObject* integer) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer, &overflow);
  return overflow == 0 ? std::optional<Scalar>(value) : std::nullopt;
}

Scalar from_complex(PyObject* number) {
  const Py_complex value = PyComplex_AsCComplex(number);
  if (PyErr_Occurred() != nullptr) throw_python_error();
  return Scalar(value.real, value.imag);
}

/// NumPy's scalars register with the classes of the `numbers` module, except its bool.
OPMUX_DETAIL_COLD std::optional<Scalar> from_foreign(PyObject* object) {
  if (PyNumber_Check(object) == 0 || find_array_kind(object) != nullptr) return std::nullopt;
  if (type_name(object) == "numpy.bool" || type_name(object) == "numpy.bool_") return PyObject_IsTrue(object) == 1;
  // Asking a tracer's symbol for its value would tie the traced program to that value.
  const Ref torch = Ref::loaded_module("torch");
  OPMUX_CHECK(!is_instance(object, torch, "SymInt") && !is_instance(object, torch, "SymFloat"),
              "it is symbolic; to trace operators, call opmux.torch.register()");
  if (PyIndex_Check(object) != 0) return from_int(Ref::steal(PyNumber_Index(object)).get());
  const Ref numbers = Ref::import("numbers");
  if (is_true(PyObject_IsInstance(object, numbers.attribute("Real").get()))) return from_complex(object).real();
  if (is_true(PyObject_IsInstance(object, numbers.attribute("Complex").get()))) return from_complex(object);
  return std::nullopt;
}

/// An integer beyond 64 bits is no Scalar, but it can be a float.
OPMUX_DETAIL_COLD std::optional<double> from_large_int(PyObject* object) {
  if (PyIndex_Check(object) == 0 || find_array_kind(object) != nullptr) return std::nullopt;
  const Ref real = Ref::steal_unless(PyExc_OverflowError, PyNumber_Float(Ref::steal(PyNumber_Index(object)).get()));
  return real ? std::optional(PyFloat_AS_DOUBLE(real.get())) : std::nullopt;
}

template <class T>
Fit assign(const std::optional<T>& found, Fit fit, Value& value) {
  if (found) value = *found;
  return found ? fit : Fit::None;
}

/// Like to_number(), but a torch symbol becomes a placeholder of its type, which is enough to choose an overload.
std::optional<Scalar> to_number_or_placeholder(PyObject* object) {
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

bool is_enumeration(Kind kind) { return !detail::info_of(kind).enumerators.empty(); }

Ref plain_to_python(const Value& value, Kind kind) {
  switch (value.kind()) {
    case Value::Kind::Bool: return make_bool(value.to<bool>());
    case Value::Kind::Float: return Ref::steal(PyFloat_FromDouble(value.to<double>()));
    case Value::Kind::Complex:
      return Ref::steal(PyComplex_FromDoubles(value.to<Scalar>().real(), value.to<Scalar>().imag()));
    case Value::Kind::String: return make_str(value.to<std::string_view>());
    case Value::Kind::DType: return make_str(to_string(value.to<DType>()));
    case Value::Kind::Device: return make_str(to_string(value.to<Device>()));
    case Value::Kind::Int: break;
    default: return Ref::none();
  }
  if (kind == Kind::Generator) {
    if (const auto* generator = PythonGenerator::find(value.to<Generator>())) return generator->object();
  }
  if (is_enumeration(kind)) return make_str(detail::info_of(kind).enumerators[value.to<int64_t>()]);
  return Ref::steal(kind == Kind::Float ? PyFloat_FromDouble(value.to<double>())
                                        : PyLong_FromLongLong(value.to<int64_t>()));
}

template <class Wrap>
Ref to_python(Value& value, Kind leaf, const Wrap& wrap) {
  if (value.is_tensor()) return wrap(std::move(value).take_tensor());
  if (!value.is_list()) return plain_to_python(value, leaf);
  return make_list(value.list().size(), [&](size_t i) { return to_python(value.mutable_list()[i], leaf, wrap); });
}

}  // namespace

std::optional<Scalar> to_number(PyObject* object) {
  if (PyBool_Check(object)) return object == Py_True;
  if (PyLong_Check(object)) return from_int(object);
  if (PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
  return PyComplex_Check(object) ? from_complex(object) : from_foreign(object);
}

bool is_list_like(PyObject* object) {
  if (PyTuple_Check(object) || PyList_Check(object)) return true;
  return PySequence_Check(object) != 0 && !PyUnicode_Check(object) && !PyBytes_Check(object) &&
         find_array_kind(object) == nullptr;
}

bool has_jax_tracer(Span<PyObject* const> objects) noexcept try {
  return std::any_of(objects.begin(), objects.end(), [](PyObject* object) {
    if (!is_list_like(object)) return is_jax_tracer(object);
    const Items items(object);
    return std::any_of(items.begin(), items.end(), is_jax_tracer);
  });
} catch (...) {
  return false;
}

Fit ArgumentReader::read_tensor(PyObject* object, bool is_written, Value& value) {
  if (OPMUX_DETAIL_UNLIKELY(reading_ == Reading::NoArrays))
    return is_tensor_object(object) || find_array_kind(object) != nullptr ? Fit::Exact : Fit::None;
  if (OPMUX_DETAIL_UNLIKELY(reading_ == Reading::ExceptTorch)) {
    const TorchSymbol symbol = torch_symbol(object);
    if (symbol == TorchSymbol::Tensor || symbol == TorchSymbol::Proxy) return Fit::Exact;
  }
  if (is_tensor_object(object)) {
    note_tensor(nullptr, tensor_of(object).numel());
    value = Value::borrow(tensor_of(object));
  } else if (const ArrayKind* kind = find_array_kind(object)) {
    BorrowedTensor& borrowed = tensors_.add(object, *kind, is_written);
    kind->read(object, borrowed);
    note_tensor(kind, borrowed.numel);
    value = value_of(borrowed);
    has_torch_tensor_ |= kind->is_torch;
    has_writes_to_note_ |= is_written;
  } else {
    return Fit::None;
  }
  has_device_tensor_ |= !value.tensor().device().is_cpu();
  return Fit::Exact;
}

/// An item may be removed from its list during the call, so an opmux.Tensor is retained and not borrowed.
Fit ArgumentReader::read_item(PyObject* object, const Type& type, bool is_written, Value& value) {
  const Type& present = type.kind == Kind::Optional && object != Py_None ? *type.element : type;
  if (present.kind != Kind::Tensor) return read_other(object, present, is_written, value);
  const Fit fit = read_tensor(object, is_written, value);
  if (is_tensor_object(object)) value = Value(tensor_of(object));
  return fit;
}

Fit ArgumentReader::read_list(PyObject* object, const Type& type, bool is_written, Value& value) {
  const bool is_single = !is_list_like(object);
  if (is_single && !repeats(type)) return Fit::None;
  const Items items(is_single ? Ref::steal(PyTuple_Pack(1, object)).get() : object);
  const size_t length = items.size();
  if (!has_valid_length(type, length)) return Fit::None;
  value = Value::list_of_size(length == 1 && repeats(type) ? type.size : length);
  Fit fit = is_single ? Fit::Converted : Fit::Exact;
  size_t index = 0;
  for (Value& slot : value.mutable_list()) {
    fit = std::min(fit, read_item(items[length == 1 ? 0 : index++], *type.element, is_written, slot));
    if (fit == Fit::None) break;
  }
  return fit;
}

[[gnu::noinline]] bool ArgumentReader::read_generator(PyObject* object, Value& value) {
  std::unique_ptr<PythonGenerator> generator = PythonGenerator::wrap(object);
  if (generator == nullptr) return false;
  value = generator->handle();
  tensors_.keep(std::move(generator));
  return true;
}

Fit ArgumentReader::read_other(PyObject* object, const Type& type, bool is_written, Value& value) {
  const bool is_for_torch = reading_ == Reading::ExceptTorch;
  if (is_for_torch && type.kind != Kind::Optional && torch_symbol(object) == TorchSymbol::Proxy) return Fit::Converted;
  switch (type.kind) {
    case Kind::Optional:
      value = Value();
      return object == Py_None ? Fit::Exact : read(object, *type.element, is_written, value);
    case Kind::List: return read_list(object, type, is_written, value);
    case Kind::String:
      return PyUnicode_Check(object) ? assign(std::optional(view_str(object)), Fit::Exact, value) : Fit::None;
    case Kind::DType: return assign(read_dtype(object), Fit::Converted, value);
    case Kind::Device: return assign(read_device(object), Fit::Converted, value);
    case Kind::Generator:
      if (read_generator(object, value)) return Fit::Exact;
      [[fallthrough]];
    default:
      if (is_enumeration(type.kind)) return assign(read_enumerator(type.kind, object), Fit::Converted, value);
      const std::optional<Scalar> number = is_for_torch ? to_number_or_placeholder(object) : to_number(object);
      if (!number && type.kind == Kind::Float) return assign(from_large_int(object), Fit::Converted, value);
      return read_number(number, type.kind, value);
  }
}

std::string ArgumentReader::explain(PyObject* object, const Type& type) {
  const Type& present = type.kind == Kind::Optional ? *type.element : type;
  if (present.kind == Kind::List && is_list_like(object)) {
    const Items items(object);
    if (!has_valid_length(present, items.size()))
      return concat(" must be ", type, ", but has ", items.size(), " values");
    for (size_t i = 0; i < items.size(); ++i) {
      Value unused;
      if (read_item(items[i], *present.element, false, unused) == Fit::None)
        return concat("[", i, "]", explain(items[i], *present.element));
    }
  }
  if (PyLong_Check(object) && !to_number(object))
    return concat(" must be ", type, ", not an int beyond ", type.leaf() == Kind::Float ? "its range" : "64 bits");
  if (is_jax_tracer(object)) {
    return concat(" must be ", type, ", not a value that JAX traces; make it static, as with jit's static_argnums, or ",
                  "declare it as a Tensor");
  }
  const bool takes_names = present.kind == Kind::DType || present.kind == Kind::Device || is_enumeration(present.kind);
  const bool is_name = takes_names && PyUnicode_Check(object);
  return concat(" must be ", type, ", not ", is_name ? concat("`", view_str(object), "`") : concat(type_name(object)));
}

PyObject* ArgumentReader::find_array(const Tensor& tensor) const {
  for (const BorrowedTensor* borrowed : tensors_.in_use()) {
    if (borrowed == &TensorAccess::impl(tensor)) return borrowed->array;
  }
  return nullptr;
}

void ArgumentReader::note_each_write(const Operator& op, const Value* arguments) const try {
  for (const BorrowedTensor* borrowed : tensors_.in_use()) {
    if (borrowed->is_written) borrowed->kind->note_write(*borrowed);
  }
} catch (Error& error) {
  detail::add_context(error, op, {arguments, op.schema().arguments.size()});
  throw;
}

Value read_value(PyObject* object, const Type& type, std::string_view name) {
  ArgumentReader reader;
  Value borrowed;
  if (reader.read(object, type, false, borrowed) == Fit::None)
    detail::fail<TypeError>(name, reader.explain(object, type));
  return {std::as_const(borrowed)};
}

Ref result_to_python(Tensor tensor, const ArgumentReader& caller) {
  // PyTorch's own operators leave a gradient undefined when it was not asked for.
  if (!tensor.defined()) return Ref::none();
  if (PyObject* argument = caller.find_array(tensor)) return Ref::borrow(argument);
  if (caller.gives_torch_tensors()) {
    if (Ref view = find_torch_view(tensor, caller.arrays())) return view;
  }
  return caller.first_kind() != nullptr ? caller.first_kind()->wrap(std::move(tensor))
                                        : make_tensor_object(std::move(tensor));
}

Ref result_to_python(Value value, const Type& type, const ArgumentReader& caller) {
  return to_python(value, type.leaf(), [&](Tensor tensor) { return result_to_python(std::move(tensor), caller); });
}

Ref argument_to_python(Value value, const Type& type) {
  return to_python(value, type.leaf(), [](Tensor tensor) {
    if (Ref given = find_torch_argument(tensor)) return given;
    const auto* borrowed = dynamic_cast<const BorrowedTensor*>(&detail::TensorAccess::impl(tensor));
    return borrowed != nullptr ? Ref::borrow(borrowed->array) : make_tensor_object(std::move(tensor));
  });
}

}  // namespace opmux::python
