// Arrays that support DLPack, through the C exchange API where their type has one and through __dlpack__ otherwise.
#pragma once

#include <opmux/dlpack.h>

#include "arrays.h"
#include "gpu.h"

namespace opmux::python {

/// DLPackExchangeAPI. Each function returns 0, or sets a Python exception.
struct ExchangeApi {
  dlpack::Version version;
  const ExchangeApi* older;
  /// Needs no GIL, and reports through `set_error`.
  int (*allocate)(dlpack::Tensor* prototype, dlpack::ManagedTensorVersioned** out, void* context,
                  void (*set_error)(void* context, const char* kind, const char* message));
  int (*export_owned)(void* object, dlpack::ManagedTensorVersioned** out);
  int (*import)(dlpack::ManagedTensorVersioned* tensor, void** out);
  /// May be null. It cannot say that memory is read-only.
  int (*export_borrowed)(void* object, dlpack::Tensor* out);
  int (*current_stream)(int32_t device_type, int32_t device_id, void** out);
};

class DLPackArrays : public ArrayKind {
 public:
  /// `example` is any array of the type.
  explicit DLPackArrays(PyObject* example);

  void read(PyObject* array, BorrowedTensor& tensor) const override;
  Ref wrap(Tensor tensor) const override;
  const GpuLibrary* gpu_library() const override { return gpu_library_.get(); }

 private:
  Tensor import(PyObject* array) const;
  Ref request_capsule(PyObject* array) const;

  /// Null if the type has no exchange API of a version that opmux can read.
  const ExchangeApi* exchange_;
  std::unique_ptr<GpuLibrary> gpu_library_;
  /// The library's own from_dlpack, if it has one.
  Ref from_dlpack_;
};

/// Makes the capsule that opmux.Tensor.__dlpack__ returns.
Ref make_capsule(const Tensor& tensor, bool versioned);

}  // namespace opmux::python
