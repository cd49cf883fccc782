// Questions about a torch tensor, and about what torch is doing on this thread.
//
// This folder is Python's side of the adapter in csrc/torch. A direct call of a registered operator first asks here
// whether all is plain, and else goes through torch.ops (calls.h). arrays.cpp reads its tensors. kernels.h has what
// torch's dispatcher calls where the shim cannot serve.
#pragma once

#include <atomic>

#include "internals.h"
#include "predicate.h"

namespace opmux::python {

/// A tensor as the shim takes it, for as long as the Python object lives.
struct TorchHandle {
  torch::Handle get;
  torch::OwnedHandle owner;
};

/// Each answer is read from torch's memory where that is allowed, and else asked through Python. All need the GIL.
class TorchState {
 public:
  /// torch must be imported. Null for a release so old that it cannot be asked.
  static const TorchState* find() {
    const TorchState* state = instance.load(std::memory_order_acquire);
    return state != nullptr ? state : create();
  }

  const Ref& torch() const { return torch_; }
  const TorchInternals* internals() const { return internals_ ? &*internals_ : nullptr; }
  /// If not, the next two cannot be used.
  bool has_shim() const { return has_shim_; }
  TorchHandle handle(PyObject* tensor) const;
  Ref to_object(torch::OwnedHandle tensor) const;

  /// Whether it is dense, on the CPU or a GPU, and has no other dispatch key.
  bool has_plain_keys(PyObject* tensor) const { return (keys(tensor) & ~plain_keys_) == 0; }
  /// Whether a transform or a subclass has put it in the place of the real tensor.
  bool is_wrapper(PyObject* tensor) const { return (keys(tensor) & wrapper_keys_) != 0; }
  bool may_have_derivative(PyObject* tensor) const {
    return !internals_ || internals_->has_autograd_meta(TorchInternals::handle(tensor));
  }
  /// Only for a state that has internals(). It needs no GIL.
  void bump_version(torch::Handle tensor) const {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
    if ((internals_->keys(tensor) & version_key_) != 0) internals_->bump_version(tensor);
  }

  /// Whether no mode, tracer or transform adds a dispatch key to calls.
  bool has_plain_dispatch() const {
    const uint64_t included = internals_ ? TorchInternals::local_keys().included : bits_of(included_keys_());
    return (included & ~default_keys_) == 0;
  }
  /// Whether there is also no autocast, function mode or profiler.
  bool is_plain() const;
  /// Whether a program is being recorded, which would miss a direct call.
  bool is_tracing() const;

 private:
  explicit TorchState(Ref torch);
  static const TorchState* create();

  uint64_t keys(PyObject* tensor) const {
    return internals_ ? internals_->keys(TorchInternals::handle(tensor)) : bits_of(keys_of_(Ref::borrow(tensor)));
  }
  uint64_t bits(std::initializer_list<const char*> keys) const;

  static inline std::atomic<const TorchState*> instance{nullptr};

  Ref torch_;
  Ref core_ = torch_.attribute("_C");
  Ref keys_of_ = core_.attribute("_dispatch_keys");
  Ref included_keys_ = core_.attribute("_dispatch_tls_local_include_set");
  /// Each is true in a state that is not plain.
  Ref questions_[3] = {core_.attribute("_is_any_autocast_enabled"), core_.attribute("_is_torch_function_mode_enabled"),
                       core_.attribute("_autograd").attribute("_profiler_enabled")};
  uint64_t version_key_ = bits({"ADInplaceOrView"});
  uint64_t default_keys_ = bits({"BackendSelect", "ADInplaceOrView"});
  uint64_t autocast_keys_ = bits({"AutocastCPU", "AutocastCUDA"});
  uint64_t plain_keys_ = bits({"CPU", "CUDA", "AutogradCPU", "AutogradCUDA"}) | version_key_ | autocast_keys_;
  uint64_t wrapper_keys_ = bits({"Functionalize", "FuncTorchBatched", "FuncTorchGradWrapper", "Batched", "Python"});
  bool has_shim_;
  std::optional<TorchInternals> internals_;
};

/// Whether autograd follows a tensor. It needs no TorchState.
class Derivatives {
 public:
  explicit Derivatives(const Ref& torch);

  bool needs_gradient(PyObject* tensor) const { return requires_grad_(tensor) && is_grad_enabled_().get() == Py_True; }
  bool has_tangent(PyObject* tensor) const;

 private:
  Predicate requires_grad_;
  Ref is_grad_enabled_;
  Ref forward_ad_;
  PyObject* current_level_ = interned("_current_level");
  Ref no_level_ = Ref::steal(PyLong_FromLong(-1));
};

}  // namespace opmux::python
