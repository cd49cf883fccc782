// Tensors between torch and opmux: reading torch's, allocating from torch, and handing results over.
#pragma once

#include <opmux/device_interface.h>
#include <opmux/schema.h>
#include <opmux/value.h>

#include "shim.h"
#include "words.h"

namespace opmux::torch {

/// A tensor that shows the memory of one of torch's.
struct TorchTensor final : detail::TensorImpl {
  /// Each result has one for a moment, so the last one's memory is kept for the next.
  static void* operator new(size_t size);
  static void operator delete(void* block) noexcept;

  ~TorchTensor() override;

  Handle handle = nullptr;
  /// An argument only borrows its handle, unless a kernel keeps it.
  bool owns_handle = false;
};

/// What there is to know of a strided tensor.
struct TensorFields {
  Span<const int64_t> sizes;
  const int64_t* strides;
  int32_t dtype;
  TorchDevice device;
  /// In elements.
  int64_t offset;
  int64_t storage_bytes;
  /// Null unless it is known without asking.
  char* storage;
};

/// Through the shim. Throws for a tensor that is not strided.
TensorFields ask_fields(Handle handle);
/// A quicker way for some tensors, which opmux._core may set. It gives whether it filled in `fields`.
inline bool (*read_fields)(Handle handle, TensorFields& fields) = nullptr;

/// Describes torch's tensor in `tensor`, without copying. Throws if that would misrepresent it.
void describe(Handle handle, detail::TensorImpl& tensor, bool may_be_written);

/// The bytes of a tensor from torch's allocator, which has that layout.
Tensor allocate(const detail::TensorImpl& layout, Device device);
void* current_stream(int gpu);

/// While one exists, this thread's new tensors come from torch's allocator, and GPU kernels run on torch's stream.
class TorchCaller final : detail::Caller {
 public:
  explicit TorchCaller(bool serves_gpus = true) : serves_gpus_(serves_gpus) {}

 private:
  bool serves(Device device) const override {
    return device.is_cpu() || (device.type == DeviceType::CUDA && serves_gpus_ && shim().has_gpus());
  }
  void* stream(int gpu) const override { return current_stream(gpu); }
  Tensor allocate(const detail::TensorImpl& layout, Device device) const override {
    return torch::allocate(layout, device);
  }

  bool serves_gpus_;
};

template <class AnyValue, class Visit>
void for_each_tensor(AnyValue& value, const Visit& visit) {
  if (value.is_tensor()) visit(value);
  if (!value.is_list()) return;
  for (const Value& item : value.list()) for_each_tensor(const_cast<AnyValue&>(item), visit);
}

/// torch has neither negative strides nor read-only tensors.
bool fits_torch(const Tensor& tensor);

/// The tensor among `values` whose memory `tensor` shows, or null.
const Tensor* find_viewed(Span<const Value> values, const Tensor& tensor);

/// torch relies on a schema's marks. So a result that shares memory with an argument or with another result becomes a
/// copy, unless it is marked as a view. With `must_own`, so does one in memory that anyone else can reach.
void separate_results(const Schema& schema, Span<const Value> arguments, Span<Value> results, bool must_own);

/// A real view of `owner`, which `viewed` describes. Null if torch cannot express it.
OwnedHandle make_view(Handle owner, const Tensor& viewed, const Tensor& view);
/// torch's tensor, for one that allocate() made and that nobody else can reach. Else null.
OwnedHandle take_allocation(const Tensor& tensor);
/// An ordinary tensor, unless others can reach the memory: that is shared, where torch can express its layout.
OwnedHandle to_torch(Tensor tensor);

}  // namespace opmux::torch
