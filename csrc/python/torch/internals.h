// Direct access to torch's private structs and C++ functions. Getting the same facts through Python costs several times
// the rest of a call.
//
// torch promises none of this. So it is used only on the releases that opmux is tested with, and only after each value
// has been checked against torch's Python API.
#pragma once

#include <cstdint>
#include <optional>

#include "../../torch/tensors.h"
#include "../support/object.h"

namespace opmux::python {

class TorchInternals {
 public:
  /// Empty on an untested release, or if any check fails.
  static std::optional<TorchInternals> find(const Ref& torch);

  /// The at::Tensor that is the first field of the Python object.
  static torch::Handle handle(PyObject* tensor) { return reinterpret_cast<torch::Handle>(tensor + 1); }
  Ref to_object(torch::Handle tensor) const { return Ref::steal(wrap_(tensor)); }

  uint64_t keys(torch::Handle tensor) const { return word(tensor, keys_index_); }
  /// A tensor without autograd metadata neither requires grad nor has a tangent.
  bool has_autograd_meta(torch::Handle tensor) const { return word(tensor, autograd_index_) != 0; }
  /// Returns false unless the tensor is dense, is on the CPU, and has its sizes inline in the TensorImpl.
  bool read_fields(torch::Handle tensor, torch::TensorFields& fields) const;
  void bump_version(torch::Handle tensor) const { bump_version_(tensor); }

  /// The dispatch keys in which this thread's included and excluded sets differ from their defaults.
  struct LocalKeys {
    uint64_t included;
    uint64_t excluded;
  };
  static const LocalKeys& local_keys();
  bool has_function_mode() const { return has_function_mode_(); }
  /// Whether a RecordFunction callback, such as the profiler's, is installed.
  bool has_observer() const { return has_observer_(); }

 private:
  static const char* tensor_impl(torch::Handle tensor) { return *reinterpret_cast<const char* const*>(tensor); }
  static uint64_t word(torch::Handle tensor, size_t index) {
    uint64_t value = 0;
    __builtin_memcpy(&value, tensor_impl(tensor) + index * sizeof(value), sizeof(value));
    return value;
  }

  bool find_functions();
  bool find_fields(const Ref& probe, const Ref& core);
  bool agrees_on_fields() const;
  bool agrees_on_thread(const Ref& torch) const;
  bool agrees_on_version(const Ref& probe) const;

  // Each is the index of a word in the c10::TensorImpl.
  size_t keys_index_ = 0;
  size_t autograd_index_ = 0;
  uint64_t plain_cpu_keys_ = 0;
  uint64_t dense_cpu_keys_ = 0;
  PyObject* (*wrap_)(torch::Handle) = nullptr;
  void (*bump_version_)(torch::Handle) = nullptr;
  bool (*has_function_mode_)() = nullptr;
  bool (*has_observer_)() = nullptr;
};

/// The bits of a torch.DispatchKeySet.
uint64_t bits_of(const Ref& key_set);
/// The bits of the set that has just this key.
uint64_t bits_of_key(const Ref& core, const char* name);

}  // namespace opmux::python
