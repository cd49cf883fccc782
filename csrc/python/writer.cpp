#include "writer.h"

#include "names.h"
#include "tensor_type.h"
#include "torch/calls.h"

namespace opmux::python {
namespace {

Ref plain_to_python(const Value& value, Type::Kind kind) {
  switch (value.kind()) {
    case Value::Kind::Bool: return Ref::borrow(value.to<bool>() ? Py_True : Py_False);
    case Value::Kind::Float: return Ref::steal(PyFloat_FromDouble(value.to<double>()));
    case Value::Kind::Complex:
      return Ref::steal(PyComplex_FromDoubles(value.to<Scalar>().real(), value.to<Scalar>().imag()));
    case Value::Kind::String: return make_str(value.to<std::string_view>());
    case Value::Kind::DType: return make_str(to_string(value.to<DType>()));
    case Value::Kind::Device: return make_str(to_string(value.to<Device>()));
    case Value::Kind::Int: break;
    default: return Ref::none();
  }
  if (kind >= Type::Kind::Layout && kind <= Type::Kind::QScheme)
    return make_str(enumerator_name(kind, value.to<int64_t>()));
  return Ref::steal(kind == Type::Kind::Float ? PyFloat_FromDouble(value.to<double>())
                                              : PyLong_FromLongLong(value.to<int64_t>()));
}

template <class Wrap>
Ref to_python(Value& value, Type::Kind leaf, const Wrap& wrap) {
  if (value.is_tensor()) return wrap(std::move(value).take_tensor());
  if (!value.is_list()) return plain_to_python(value, leaf);
  Ref list = Ref::steal(PyList_New(static_cast<Py_ssize_t>(value.list().size())));
  Py_ssize_t index = 0;
  for (Value& item : value.mutable_list()) PyList_SET_ITEM(list.get(), index++, to_python(item, leaf, wrap).release());
  return list;
}

}  // namespace

Ref result_to_python(Tensor tensor, const Reader& caller) {
  // PyTorch's own operators leave a gradient undefined when it was not asked for.
  if (!tensor.defined()) return Ref::none();
  if (PyObject* argument = caller.find_array(tensor)) return Ref::borrow(argument);
  if (caller.gives_torch_tensors()) {
    if (Ref view = find_torch_view(tensor, caller.arrays())) return view;
  }
  return caller.first_kind() != nullptr ? caller.first_kind()->wrap(std::move(tensor))
                                        : make_tensor_object(std::move(tensor));
}

Ref result_to_python(Value value, const Type& type, const Reader& caller) {
  return to_python(value, type.leaf(), [&](Tensor tensor) { return result_to_python(std::move(tensor), caller); });
}

Ref argument_to_python(Value value, const Type& type) {
  return to_python(value, type.leaf(), [](Tensor tensor) {
    if (Ref given = find_torch_argument(tensor)) return given;
    const auto* borrowed = dynamic_cast<const BorrowedTensor*>(&opmux::detail::TensorAccess::impl(tensor));
    return borrowed != nullptr ? Ref::borrow(borrowed->array) : make_tensor_object(std::move(tensor));
  });
}

}  // namespace opmux::python
