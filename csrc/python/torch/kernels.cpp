// The kernels that torch's dispatcher calls with Python objects.
#include <opmux/detail/small_vector.h>

#include "../support/gil.h"
#include "calls.h"
#include "state.h"

namespace opmux::python {
namespace {

using detail::SmallVector;

/// Like the operator in torch, it is never freed.
struct ObjectKernel {
  const Operator& op;
  const TorchOperator& in_torch;
  std::vector<size_t> results;
  Ref fallback;
};

class ObjectCall {
 public:
  explicit ObjectCall(const ObjectKernel& kernel) : kernel_(kernel), call_(kernel.op, torch::Role::Public) {}

  Ref run(PyObject* const* given, size_t count, PyObject* keywords) {
    const Schema& schema = kernel_.op.schema();
    SmallVector<PyObject*, 12> objects;
    for (const Argument& argument : schema.arguments) {
      objects.push_back(objects.size() < count ? given[objects.size()]
                                               : find_keyword(argument, given + count, keywords));
      arguments_.push_back(read_argument(objects.back(), argument));
    }
    SmallVector<Value, 2> results(schema.results.size());
    {
      std::optional<GilRelease> unlocked;
      if (GilPolicy(schema).releases(call_.element_count())) unlocked.emplace();
      call_.run(arguments_, results);
    }
    const auto result = [&](size_t index) {
      const int32_t argument = schema.results[index].argument;
      return argument >= 0 ? Ref::borrow(objects[argument]) : write(results[index], *schema.results[index].type);
    };
    const std::vector<size_t>& kept = kernel_.results;
    if (kept.size() <= 1) return kept.empty() ? Ref::none() : result(kept[0]);
    return make_tuple(kept.size(), [&](size_t i) { return result(kept[i]); });
  }

 private:
  static PyObject* find_keyword(const Argument& argument, PyObject* const* values, PyObject* keywords) {
    for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
      if (view_str(PyTuple_GET_ITEM(keywords, i)) == argument.name) return values[i];
    }
    return nullptr;
  }

  /// torch leaves out an argument that equals its default.
  Value read_argument(PyObject* object, const Argument& argument) try {
    if (object == nullptr || (object == Py_None && torch::hides_default(argument))) return argument.default_value();
    const Type::Kind leaf = argument.type->leaf();
    if (leaf == Type::Kind::Tensor) return read_tensors(object, *argument.type, argument);
    return leaf == Type::Kind::Generator ? read_generators(object, argument)
                                         : read_value(object, *argument.type, argument.name);
  } catch (const Error&) {
    torch::rethrow_unreadable(kernel_.op, argument);
  }

  /// A generator's handle is valid only while its reader lives.
  Value read_generators(PyObject* object, const Argument& argument) {
    if (generator_reader_ == nullptr) generator_reader_ = std::make_unique<ArgumentReader>();
    Value value;
    if (generator_reader_->read(object, *argument.type, false, value) == Fit::None)
      detail::fail<TypeError>(argument.name, generator_reader_->explain(object, *argument.type));
    return value;
  }

  Value read_tensors(PyObject* object, const Type& type, const Argument& argument) {
    if (type.kind == Type::Kind::Optional)
      return object == Py_None ? Value() : read_tensors(object, *type.element, argument);
    if (type.kind == Type::Kind::List) {
      // torch made this list for the call, so nothing can remove its items.
      OPMUX_CHECK(PyList_CheckExact(object), "torch passed a ", type_name(object), " for a list");
      Value list = Value::list_of_size(static_cast<size_t>(PyList_Size(object)));
      Py_ssize_t index = 0;
      for (Value& item : list.mutable_list())
        item = read_tensors(PyList_GET_ITEM(object, index++), *type.element, argument);
      return list;
    }
    OPMUX_CHECK(object != Py_None, "it is None, or an undefined tensor");
    OPMUX_CHECK(torch_symbol(object) == TorchSymbol::Tensor, "torch passed a ", type_name(object), " for a tensor");
    handles_.push_back(state_.handle(object));
    return call_.borrow(handles_.back().get, argument);
  }

  Ref write(Value& value, const Type& type) const {
    if (value.is_tensor()) return state_.to_object(call_.give(std::move(value).take_tensor(), arguments_));
    if (!value.is_list()) return to_torch_object(value, type);
    return make_list(value.list().size(), [&](size_t i) { return write(value.mutable_list()[i], type); });
  }

  const ObjectKernel& kernel_;
  const TorchState& state_ = *TorchState::find();
  // Each of these members must outlive those below it.
  std::unique_ptr<ArgumentReader> generator_reader_;
  SmallVector<TorchHandle, 8> handles_;
  torch::Call call_;
  SmallVector<Value, 12> arguments_;
};

PyObject* call_kernel(PyObject* self, PyObject* const* objects, Py_ssize_t count, PyObject* keywords) noexcept {
  const auto& kernel = *static_cast<const ObjectKernel*>(PyCapsule_GetPointer(self, nullptr));
  try {
    if (kernel.fallback) {
      const Py_ssize_t total = count + (keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0);
      if (kernel.in_torch.is_overridden() || needs_rest_of_dispatcher({objects, static_cast<size_t>(total)}))
        return PyObject_Vectorcall(kernel.fallback.get(), objects, count, keywords);
    }
    Ref result = ObjectCall(kernel).run(objects, count, keywords);
    run_queued_tasks();
    return result.release();
  } catch (...) {
    set_python_error(kernel.op.name());
    return nullptr;
  }
}

}  // namespace

Ref make_object_kernel(const torch::TorchSchema& schema, torch::Role role, Ref fallback) {
  static PyMethodDef definition = {"kernel", as_method(call_kernel), METH_FASTCALL | METH_KEYWORDS, nullptr};
  auto* kernel =
      new ObjectKernel{schema.op(), TorchOperator::of(schema.op()), schema.results(role), std::move(fallback)};
  return Ref::steal(PyCFunction_New(&definition, Ref::steal(PyCapsule_New(kernel, nullptr, nullptr)).get()));
}

}  // namespace opmux::python
