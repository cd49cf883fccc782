#include "torch_record.h"

#include <array>

#include "errors.h"

namespace opmux::python {
namespace {

/// The keys are the last field of a record that has about this many.
constexpr size_t kWordsSearched = 24;

uint64_t unsigned_of(const Ref& number) {
  const uint64_t value = PyLong_AsUnsignedLongLong(number.get());
  if (PyErr_Occurred() != nullptr) throw_python_error();
  return value;
}

uint64_t bits_of(const Ref& key_set) { return unsigned_of(key_set.attribute("raw_repr")()); }

}  // namespace

TorchRecord::TorchRecord(PyObject* example, const Ref& torch, const std::function<Ref()>& make_probe) {
  try {
    find_keys(Ref::borrow(example), torch.attribute("_C"));
    if (keys_) find_autograd(make_probe());
  } catch (const PythonError& error) {
    if (!error.matches(PyExc_Exception)) throw;  // else this torch is another
  }
}

bool TorchRecord::has_record(const Ref& tensor) {
  const uint64_t address = unsigned_of(tensor.attribute("_cdata"));
  return reinterpret_cast<uintptr_t>(record_of(tensor.get())) == address;
}

void TorchRecord::find_keys(const Ref& example, const Ref& core) {
  const auto bit = [&](const char* key) {
    return bits_of(core.attribute("DispatchKeySet")(core.attribute("DispatchKey").attribute(key)));
  };
  lazy_keys_ = bit("Negative") | bit("Conjugate");
  meta_key_ = bit("Meta") & ~bit("CPU");  // both also have the bit of dense tensors
  const uint64_t keys = bits_of(core.attribute("_dispatch_keys")(example));
  if (keys == 0 || !has_record(example)) return;
  for (size_t index = 0; index < kWordsSearched && !keys_; ++index) {
    if (word(example.get(), index) == keys) keys_ = index;
  }
}

/// Autograd's pointer is the one word that asking for a gradient sets.
void TorchRecord::find_autograd(const Ref& probe) {
  if (!keys_ || !has_record(probe)) return;
  std::array<uint64_t, kWordsSearched> before{};
  for (size_t index = 0; index < *keys_; ++index) before[index] = word(probe.get(), index);
  if (PyObject_SetAttrString(probe.get(), "requires_grad", Py_True) != 0) throw_python_error();
  int changes = 0;
  for (size_t index = 0; index < *keys_; ++index) {
    if (before[index] != 0 || word(probe.get(), index) == 0) continue;
    autograd_ = ++changes == 1 ? std::optional(index) : std::nullopt;
  }
}

}  // namespace opmux::python
