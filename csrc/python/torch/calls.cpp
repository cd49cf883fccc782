#include "calls.h"

#include <opmux/detail/small_vector.h>

#include <algorithm>
#include <unordered_map>

#include "../support/gil.h"
#include "state.h"

namespace opmux::python {
namespace {

/// The types and objects of torch that are looked up when the first operator is registered.
struct Torch {
  PyTypeObject* type(const char* name) const {
    return reinterpret_cast<PyTypeObject*>(state.torch().attribute(name).release());
  }

  const TorchState& state = *TorchState::find();
  Derivatives derivatives{state.torch()};
  PyTypeObject* tensor = type("Tensor");
  std::pair<PyTypeObject*, TorchSymbol> symbols[4] = {
      {type("SymInt"), TorchSymbol::Int},
      {type("SymFloat"), TorchSymbol::Float},
      {type("SymBool"), TorchSymbol::Bool},
      {reinterpret_cast<PyTypeObject*>(state.torch().attribute("fx").attribute("Proxy").release()), TorchSymbol::Proxy},
  };
  PyObject* function_hook = interned("__torch_function__");
  /// The __torch_function__ of a Parameter, and of any other subclass that behaves as a plain tensor.
  Ref no_function_hook = state.torch().attribute("_C").attribute("_disabled_torch_function_impl");
};

const Torch* loaded = nullptr;

bool has_function_hook(PyObject* tensor) {
  if (Py_IS_TYPE(tensor, loaded->tensor)) return false;
  auto* type = reinterpret_cast<PyObject*>(Py_TYPE(tensor));
  return Ref::steal(PyObject_GetAttr(type, loaded->function_hook)).get() != loaded->no_function_hook.get();
}

bool is_plain_tensor(PyObject* tensor) {
  const Derivatives& derivatives = loaded->derivatives;
  return loaded->state.has_plain_keys(tensor) &&
         !(loaded->state.may_have_derivative(tensor) &&
           (derivatives.needs_gradient(tensor) || derivatives.has_tangent(tensor)));
}

/// Whether there is a symbol among the objects and their items, or a tensor that `is_special`.
template <class Test>
bool has_special(Span<PyObject* const> objects, const Test& is_special) {
  return std::any_of(objects.begin(), objects.end(), [&](PyObject* object) {
    const TorchSymbol symbol = torch_symbol(object);
    if (symbol != TorchSymbol::None) return symbol != TorchSymbol::Tensor || is_special(object);
    if (!is_list_like(object)) return false;
    // One level is enough for tensors, and recursion would not end for a list that contains itself.
    const Items items(object);
    return std::any_of(items.begin(), items.end(), [&](PyObject* item) {
      const TorchSymbol own = torch_symbol(item);
      return own != TorchSymbol::None && (own != TorchSymbol::Tensor || is_special(item));
    });
  });
}

}  // namespace

void prepare_for_torch_operators() {
  if (loaded == nullptr) loaded = new Torch;
}

TorchOperator& TorchOperator::of(const Operator& op) {
  static auto& all = *new std::unordered_map<const Operator*, TorchOperator>;
  const CriticalSection locked;
  return all[&op];
}

void TorchOperator::set_registered(Ref call, Ref kernels, std::vector<Ref> keys) {
  call_ = std::move(call);
  kernels_ = std::move(kernels);
  keys_ = std::move(keys);
  is_registered_.store(true, std::memory_order_release);
}

bool TorchOperator::is_overridden() const {
  return std::any_of(keys_.begin(), keys_.end(),
                     [&](const Ref& key) { return PySet_Contains(kernels_.get(), key.get()) == 1; });
}

TorchSymbol torch_symbol(PyObject* object) {
  if (PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_HEAPTYPE) == 0) return TorchSymbol::None;
  if (PyObject_TypeCheck(object, loaded->tensor)) return TorchSymbol::Tensor;
  for (const auto& [type, symbol] : loaded->symbols) {
    if (PyObject_TypeCheck(object, type)) return symbol;
  }
  return TorchSymbol::None;
}

bool needs_dispatcher(Span<PyObject* const> arguments) {
  bool is_first = true;
  return has_special(arguments, [&](PyObject* tensor) {
    // Check the thread first, since an active mode would intercept the queries about a tensor.
    if (std::exchange(is_first, false) && !loaded->state.is_plain()) return true;
    return has_function_hook(tensor) || !is_plain_tensor(tensor);
  });
}

bool needs_rest_of_dispatcher(Span<PyObject* const> arguments) {
  return !loaded->state.has_plain_dispatch() ||
         has_special(arguments, [](PyObject* tensor) { return !is_plain_tensor(tensor); });
}

TorchCall::TorchCall(const Operator& op, const TorchOperator& in_torch, const ArgumentReader& arguments) {
  const TorchState* state = TorchState::find();
  if (state == nullptr) return;
  if (OPMUX_DETAIL_UNLIKELY(state->is_tracing())) {
    throw UnusableArgument(concat(
        op.name(), ": torch is tracing, and would not see this call; ",
        in_torch.is_registered() ? "give it only torch's tensors and generators" : "call opmux.torch.register()"));
  }
  if (in_torch.is_registered() && OPMUX_DETAIL_UNLIKELY(in_torch.is_overridden()))
    throw UnusableArgument(concat(op.name(), ": torch has another kernel for it, which takes only torch's tensors"));
  // With arrays on a GPU, a GpuCall chooses among their libraries' streams.
  if (arguments.gives_torch_tensors() && state->has_shim()) caller_.emplace(!arguments.has_device_tensor());
}

Ref find_torch_view(const Tensor& tensor, Span<BorrowedTensor* const> arguments) {
  const TorchState* state = TorchState::find();
  if (state == nullptr || !state->has_shim()) return {};
  detail::SmallVector<Value> candidates;
  for (BorrowedTensor* argument : arguments) {
    if (argument->kind != nullptr && argument->kind->is_torch) candidates.push_back(value_of(*argument));
  }
  const Tensor* viewed = torch::find_viewed(candidates, tensor);
  if (viewed == nullptr) return {};
  PyObject* owner = static_cast<const BorrowedTensor&>(detail::TensorAccess::impl(*viewed)).array;
  torch::OwnedHandle view = torch::make_view(state->handle(owner).get, *viewed, tensor);
  return view ? state->to_object(std::move(view)) : Ref();
}

Ref find_torch_argument(const Tensor& tensor) {
  const auto* argument = dynamic_cast<const torch::TorchTensor*>(&detail::TensorAccess::impl(tensor));
  if (argument == nullptr || loaded == nullptr) return {};
  torch::Handle handle = nullptr;
  torch::shim().check(torch::shim().copy_handle(argument->handle, &handle), "share a tensor");
  return loaded->state.to_object(torch::OwnedHandle(handle));
}

Ref argument_for_torch(PyObject* object, const Value& value, const Type& type) {
  if (!value.is_list()) {
    const bool is_symbol = object != nullptr && torch_symbol(object) != TorchSymbol::None;
    return is_symbol ? Ref::borrow(object) : to_torch_object(value, type);
  }
  const auto items = object != nullptr && is_list_like(object) ? std::optional<Items>(object) : std::nullopt;
  const size_t given = items ? items->size() : 1;
  OPMUX_CHECK(given == 1 || given == value.list().size(), "a list changed its size during the call");
  return make_list(value.list().size(), [&](size_t i) {
    // A single value may have been repeated.
    PyObject* item = items ? (*items)[given == 1 ? 0 : i] : object;
    return argument_for_torch(item, value.list()[i], type);
  });
}

Ref to_torch_object(const Value& value, const Type& type) {
  Ref object = argument_to_python(value, type);
  if (!PyUnicode_Check(object.get()) || type.leaf() == Type::Kind::String) return object;
  const Ref& torch = loaded->state.torch();
  return type.leaf() == Type::Kind::Device ? torch.attribute("device")(object)
                                           : Ref::steal(PyObject_GetAttr(torch.get(), object.get()));
}

}  // namespace opmux::python
