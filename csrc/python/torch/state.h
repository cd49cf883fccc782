// Queries about a torch tensor, and about torch's state on this thread.
#pragma once

#include <atomic>

#include "internals.h"

namespace opmux::python {

/// A tensor handle for torch's C shim, which is valid while the Python object lives.
struct TorchHandle {
  torch::Handle get;
  torch::OwnedHandle owner;
};

/// Each query reads torch's memory on a tested release, and otherwise calls torch's Python API. All need the GIL.
class TorchState {
 public:
  /// torch must be imported. Returns null for a release that lacks the private functions that this class calls.
  static const TorchState* find() {
    const TorchState* state = instance.load(std::memory_order_acquire);
    return state != nullptr ? state : create();
  }

  const Ref& torch() const { return torch_; }
  const TorchInternals* internals() const { return internals_ ? &*internals_ : nullptr; }
  /// handle() and to_object() need the shim.
  bool has_shim() const { return has_shim_; }
  TorchHandle handle(PyObject* tensor) const;
  Ref to_object(torch::OwnedHandle tensor) const;

  /// Whether the tensor is dense, on the CPU or a GPU, and has no other dispatch key.
  bool has_plain_keys(PyObject* tensor) const { return (keys(tensor) & ~plain_keys_) == 0; }
  /// Whether the tensor is a wrapper that a transform or a subclass has put around the real one.
  bool is_wrapper(PyObject* tensor) const { return (keys(tensor) & wrapper_keys_) != 0; }
  bool may_have_derivative(PyObject* tensor) const {
    return !internals_ || internals_->has_autograd_meta(TorchInternals::handle(tensor));
  }
  /// Needs internals(), but not the GIL.
  void bump_version(torch::Handle tensor) const {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
    if ((internals_->keys(tensor) & version_key_) != 0) internals_->bump_version(tensor);
  }

  /// Whether no mode, tracer or transform adds a dispatch key to calls.
  bool has_plain_dispatch() const {
    const uint64_t included = internals_ ? TorchInternals::local_keys().included : bits_of(included_keys_());
    return (included & ~default_keys_) == 0;
  }
  /// Whether dispatch is plain, and there is also no autocast, function mode or profiler.
  bool is_plain() const;
  /// Whether a tracer is active, which would not see a direct call.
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
  /// Functions that each return True in a state that is not plain.
  Ref mode_queries_[3] = {core_.attribute("_is_any_autocast_enabled"),
                          core_.attribute("_is_torch_function_mode_enabled"),
                          core_.attribute("_autograd").attribute("_profiler_enabled")};
  uint64_t version_key_ = bits({"ADInplaceOrView"});
  uint64_t default_keys_ = bits({"BackendSelect", "ADInplaceOrView"});
  uint64_t autocast_keys_ = bits({"AutocastCPU", "AutocastCUDA"});
  uint64_t plain_keys_ = bits({"CPU", "CUDA", "AutogradCPU", "AutogradCUDA"}) | version_key_ | autocast_keys_;
  uint64_t wrapper_keys_ = bits({"Functionalize", "FuncTorchBatched", "FuncTorchGradWrapper", "Batched", "Python"});
  bool has_shim_;
  std::optional<TorchInternals> internals_;
};

/// Tells whether autograd tracks a tensor. It works on releases that have no TorchState.
class Derivatives {
 public:
  explicit Derivatives(const Ref& torch);

  bool needs_gradient(PyObject* tensor) const;
  bool has_tangent(PyObject* tensor) const;

 private:
  Ref is_grad_enabled_;
  Ref forward_ad_;
  PyObject* requires_grad_ = interned("requires_grad");
  PyObject* current_level_ = interned("_current_level");
  Ref no_level_ = make_int(-1);
};

}  // namespace opmux::python
