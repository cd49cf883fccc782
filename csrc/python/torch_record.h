// Reads from a torch tensor's memory that it is an ordinary one. Asking `is_neg()` and `requires_grad` through Python
// costs more than all the rest of a call.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "object.h"

namespace opmux::python {

/// torch promises no layout, so none is assumed: each field is found in the running torch, by its value. Where one is
/// not found, every tensor may be anything, and must be asked.
class TorchRecord {
 public:
  /// `example` is any tensor of the type that will be asked about. `make_probe` gives a new float tensor.
  TorchRecord(PyObject* example, const Ref& torch, const std::function<Ref()>& make_probe);

  /// False only if the tensor is known to have neither the negative nor the conjugate bit.
  bool may_be_lazy(PyObject* tensor) const { return !keys_ || (word(tensor, *keys_) & lazy_keys_) != 0; }
  bool may_be_meta(PyObject* tensor) const { return !keys_ || (word(tensor, *keys_) & meta_key_) != 0; }
  /// False only if autograd has never noted anything about the tensor: it then has no gradient and no tangent.
  bool may_have_derivative(PyObject* tensor) const { return !autograd_ || word(tensor, *autograd_) != 0; }

 private:
  /// The c10::TensorImpl, whose address is the first field of the Python object.
  static const char* record_of(PyObject* tensor) { return *reinterpret_cast<const char* const*>(tensor + 1); }
  static uint64_t word(PyObject* tensor, size_t index) {
    uint64_t value = 0;
    __builtin_memcpy(&value, record_of(tensor) + index * sizeof(value), sizeof(value));
    return value;
  }

  static bool has_record(const Ref& tensor);
  void find_keys(const Ref& example, const Ref& core);
  void find_autograd(const Ref& probe);

  // Each is the index of a word in the record.
  std::optional<size_t> keys_;
  std::optional<size_t> autograd_;
  uint64_t lazy_keys_ = 0;
  uint64_t meta_key_ = 0;
};

}  // namespace opmux::python
