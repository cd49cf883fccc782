// Tensors between torch and opmux: wrapping torch's, allocating from torch, and returning results.
#pragma once

#include <opmux/device_interface.h>
#include <opmux/schema.h>
#include <opmux/value.h>

#include "framework.h"
#include "ivalue.h"
#include "shim.h"

namespace opmux::torch {

/// A TensorImpl over the memory of a torch tensor.
struct TorchTensor final : detail::TensorImpl {
  ~TorchTensor() override;

  Handle handle = nullptr;
  /// An argument only borrows its handle, unless a kernel keeps it.
  bool owns_handle = false;
};

/// The layout and storage of a strided torch tensor.
struct TensorFields {
  Span<const int64_t> sizes;
  const int64_t* strides;
  int32_t dtype;
  TorchDevice device;
  /// In elements.
  int64_t offset;
  int64_t storage_bytes;
  /// The storage's data, or null if it must be fetched through the shim.
  char* storage;
};

/// Reads the fields through the shim. Throws for a tensor that is not strided.
TensorFields ask_fields(Handle handle);
/// A faster reader for some tensors, which opmux._core may set. It returns whether it filled in `fields`.
inline bool (*read_fields)(Handle handle, TensorFields& fields) = nullptr;

/// Points `tensor` at the torch tensor's memory, without copying. Throws if opmux cannot represent it.
void describe(Handle handle, detail::TensorImpl& tensor, bool may_be_written);

/// Allocates a torch tensor with that layout, and returns its bytes.
Tensor allocate(const detail::TensorImpl& layout, Device device);
void* current_stream(int gpu);

/// While one exists, this thread's new tensors come from torch's allocator, GPU kernels run on torch's stream, and
/// kernels get torch's threads and seeds.
class TorchCaller : detail::Caller {
 public:
  explicit TorchCaller(bool serves_gpus = true) : serves_gpus_(serves_gpus) {}

 protected:
  bool serves(Device device) const override {
    return device.is_cpu() || (device.type == DeviceType::CUDA && serves_gpus_ && shim().has_gpus());
  }

 private:
  // Unqualified, these two would name the members of Caller, and call themselves for ever.
  void* stream(int gpu) const override { return torch::current_stream(gpu); }
  Tensor allocate(const detail::TensorImpl& layout, Device device) const override {
    return torch::allocate(layout, device);
  }
  const detail::Framework* framework() const override { return &as_framework(); }

  bool serves_gpus_;
};

template <class AnyValue, class Visit>
void for_each_tensor(AnyValue& value, const Visit& visit) {
  if (value.is_tensor()) visit(value);
  if (!value.is_list()) return;
  for (const Value& item : value.list()) for_each_tensor(const_cast<AnyValue&>(item), visit);
}

/// Whether torch can represent the tensor: it has neither negative strides nor read-only tensors.
bool fits_torch(const Tensor& tensor);

/// The tensor among `values` that shares memory with `tensor`, or null.
const Tensor* find_viewed(Span<const Value> values, const Tensor& tensor);

/// torch relies on a schema's alias marks. So this copies each result that shares memory with an argument or another
/// result, unless it is marked as a view. With `must_own`, it also copies those whose memory anyone else can reach.
void separate_results(const Schema& schema, Span<const Value> arguments, Span<Value> results, bool must_own);

/// Expresses `view` as a real torch view of `owner`, which `viewed` wraps. Null if torch cannot express it.
OwnedHandle make_view(Handle owner, const Tensor& viewed, const Tensor& view);
/// The torch tensor behind one that allocate() made and that nobody else can reach. Null for any other.
OwnedHandle take_allocation(const Tensor& tensor);
/// Returns an ordinary torch tensor. Memory that others can reach is shared instead, if torch can express its layout.
OwnedHandle to_torch(Tensor tensor);

}  // namespace opmux::torch
