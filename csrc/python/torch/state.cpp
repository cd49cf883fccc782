#include "state.h"

#include <algorithm>

namespace opmux::python {
namespace {

std::atomic<bool> is_too_old{false};

bool can_load_shim() try {
  torch::shim();
  return true;
} catch (const Error&) {
  return false;  // direct calls work without the shim, and register() reports this error itself
}

/// torch.jit.trace records the call of a torch.autograd.Function, and so need not see what its forward does. Only
/// there, and in inference mode, does torch turn forward-mode differentiation off.
bool is_in_autograd_function(const Ref& torch) {
  return torch.attribute("_C").attribute("_is_fwd_grad_enabled")().get() == Py_False &&
         torch.attribute("is_inference_mode_enabled")().get() == Py_False;
}

}  // namespace

TorchState::TorchState(Ref torch)
    : torch_(std::move(torch)),
      has_shim_(can_load_shim()),
      internals_(has_shim_ ? TorchInternals::find(torch_) : std::nullopt) {}

const TorchState* TorchState::create() try {
  if (is_too_old.load(std::memory_order_relaxed)) return nullptr;
  // Threads may race here, since calling torch can release the GIL. The states are equal, and none is ever freed.
  const auto* state = new TorchState(Ref::loaded_module("torch"));
  instance.store(state, std::memory_order_release);
  if (state->internals() != nullptr) {
    torch::read_fields = [](torch::Handle tensor, torch::TensorFields& fields) {
      return find()->internals()->read_fields(tensor, fields);
    };
  }
  return state;
} catch (const PythonError& error) {
  if (!error.matches(PyExc_AttributeError)) throw;
  is_too_old.store(true, std::memory_order_relaxed);
  return nullptr;
}

uint64_t TorchState::bits(std::initializer_list<const char*> keys) const {
  uint64_t all = 0;
  for (const char* key : keys) all |= bits_of_key(core_, key);
  return all;
}

TorchHandle TorchState::handle(PyObject* tensor) const {
  if (internals_) return {TorchInternals::handle(tensor), nullptr};
  const Ref capsule = core_.attribute("_aoti").attribute("unsafe_alloc_void_ptr_from_tensor")(Ref::borrow(tensor));
  auto* handle = static_cast<torch::Handle>(PyCapsule_GetPointer(capsule.get(), nullptr));
  if (handle == nullptr) throw_python_error();
  return {handle, torch::OwnedHandle(handle)};
}

Ref TorchState::to_object(torch::OwnedHandle tensor) const {
  if (internals_) return internals_->to_object(tensor.get());
  const Ref take = core_.attribute("_aoti").attribute("alloc_tensors_by_stealing_from_void_ptrs");
  const Ref handles = Ref::steal(Py_BuildValue("[N]", PyCapsule_New(tensor.release(), nullptr, nullptr)));
  return Ref::steal(PySequence_GetItem(take(handles).get(), 0));
}

bool TorchState::is_plain() const {
  if (!has_plain_dispatch()) return false;
  if (!internals_) {
    return std::none_of(std::begin(mode_queries_), std::end(mode_queries_),
                        [](const Ref& query) { return query().get() == Py_True; });
  }
  return (TorchInternals::local_keys().excluded & autocast_keys_) == 0 && !internals_->has_function_mode() &&
         !internals_->has_observer();
}

bool TorchState::is_tracing() const {
  if (has_plain_dispatch()) return false;
  const uint64_t active = bits_of(included_keys_()) & ~bits_of(core_.attribute("_dispatch_tls_local_exclude_set")());
  if ((active & bits({"PreDispatch"})) != 0) return true;
  if ((active & bits({"Tracer"})) != 0 && !is_in_autograd_function(torch_)) return true;
  const auto modes = {"PROXY", "FAKE", "FUNCTIONAL"};
  return std::any_of(modes.begin(), modes.end(), [&](const char* mode) {
    const Ref key = core_.attribute("_TorchDispatchModeKey").attribute(mode);
    return core_.attribute("_get_dispatch_mode")(key).get() != Py_None;
  });
}

Derivatives::Derivatives(const Ref& torch)
    : is_grad_enabled_(torch.attribute("is_grad_enabled")),
      forward_ad_(torch.attribute("autograd").attribute("forward_ad")) {}

bool Derivatives::needs_gradient(PyObject* tensor) const {
  return Ref::steal(PyObject_GetAttr(tensor, requires_grad_)).get() == Py_True && is_grad_enabled_().get() == Py_True;
}

bool Derivatives::has_tangent(PyObject* tensor) const {
  // The level is -1 unless forward-mode differentiation is under way.
  if (PyDict_GetItemWithError(PyModule_GetDict(forward_ad_.get()), current_level_) == no_level_.get()) return false;
  return forward_ad_.attribute("unpack_dual")(Ref::borrow(tensor)).attribute("tangent").get() != Py_None;
}

}  // namespace opmux::python
