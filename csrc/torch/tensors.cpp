#include "tensors.h"

#include <opmux/detail/overlap.h>
#include <opmux/detail/small_vector.h>

#include <algorithm>

#include "aten.h"
#include "words.h"

namespace opmux::torch {
namespace {

using detail::TensorAccess;
using detail::TensorImpl;

TensorImpl& owner_of(const Tensor& tensor) {
  TensorImpl* owner = &TensorAccess::impl(tensor);
  while (owner->base != nullptr) owner = owner->base;
  return *owner;
}

/// Whether opmux allocated the memory, and this handle is the only way to it.
bool is_exclusive(const Tensor& tensor) {
  bool is_allocated = false;
  for (const TensorImpl* impl = &TensorAccess::impl(tensor); impl != nullptr; impl = impl->base) {
    if (impl->is_shared()) return false;
    is_allocated |= impl->allocated_here;
  }
  return is_allocated;
}

/// It keeps the order of the strides, which a shape rule may have promised.
Tensor copy_of(const Tensor& tensor) {
  const bool is_dense = TensorAccess::impl(tensor).reach_above == tensor.numel() * element_size(tensor.dtype());
  if (!fits_torch(tensor) || !is_dense || detail::may_overlap_itself(tensor)) return tensor.clone();
  Tensor result = empty_strided(tensor.sizes(), tensor.strides(), tensor.dtype(), tensor.device());
  copy(result, tensor);
  return result;
}

OwnedHandle new_tensor(const TensorImpl& layout, Device device) {
  const Shim& api = shim();
  const TorchDevice place = device_to_torch(device);
  Handle handle = nullptr;
  if (api.empty_strided(layout.ndim, layout.sizes, layout.strides(), api.dtypes[static_cast<size_t>(layout.dtype)],
                        place.type, place.index, &handle) != 0) {
    api.fail(detail::concat("allocate ", layout.reach_above, " bytes on ", device));
  }
  return OwnedHandle(handle);
}

/// For a tensor that has the memory of `owner` to itself.
OwnedHandle take_over(TorchTensor& owner, const Tensor& tensor) {
  const TensorImpl& impl = TensorAccess::impl(tensor);
  const bool is_whole = impl.data == owner.data && impl.ndim == owner.ndim &&
                        std::equal(impl.sizes, impl.sizes + size_t{2} * impl.ndim, owner.sizes);
  if (is_whole) return owner.owns_handle = false, OwnedHandle(owner.handle);
  const int64_t offset = (static_cast<char*>(impl.data) - static_cast<char*>(owner.data)) / element_size(impl.dtype);
  Handle part = nullptr;
  shim().check(shim().reinterpret(owner.handle, impl.ndim, impl.sizes, impl.strides(), offset, &part), "make a view");
  return OwnedHandle(part);
}

OwnedHandle share(Tensor tensor) {
  const Shim& api = shim();
  const TensorImpl& impl = TensorAccess::impl(tensor);
  const TorchDevice place = device_to_torch(impl.device);
  const auto release = [](void* /*data*/, void* keeper) { delete static_cast<Tensor*>(keeper); };
  Handle handle = nullptr;
  api.check(api.from_blob(impl.data, impl.ndim, impl.sizes, impl.strides(), 0,
                          api.dtypes[static_cast<size_t>(impl.dtype)], place.type, place.index, &handle, api.layouts[0],
                          nullptr, 0, release, new Tensor(std::move(tensor))),
            "take a result");
  return OwnedHandle(handle);
}

/// Resizing a storage leaves its tensors as they were, so they may reach past its end.
void check_storage(const Shim& api, Handle handle, const TensorImpl& tensor) {
  int64_t offset = 0;
  int64_t bytes = 0;
  api.check(api.get_storage_offset(handle, &offset) | api.get_storage_size(handle, &bytes), "show its storage");
  const int64_t needed = offset * element_size(tensor.dtype) + tensor.reach_above;
  OPMUX_CHECK(needed <= bytes, "there is no data behind its ", tensor.numel, " elements: its storage has ", bytes,
              " bytes, and it needs ", needed);
}

}  // namespace

TorchTensor::~TorchTensor() {
  if (owns_handle) shim().delete_handle(handle);
}

void describe(Handle handle, TensorImpl& tensor, bool may_be_written) {
  const Shim& api = shim();
  bool is_defined = false;
  int32_t layout = 0;
  api.is_defined(handle, &is_defined);
  OPMUX_CHECK(is_defined, "it is None, or an undefined tensor");
  api.check(api.get_layout(handle, &layout), "show its layout");
  OPMUX_CHECK(layout == api.layouts[0], "it is not a strided tensor");

  int64_t ndim = 0;
  int64_t* sizes = nullptr;
  int64_t* strides = nullptr;
  int32_t dtype = 0;
  TorchDevice device{};
  api.check(api.get_dim(handle, &ndim) | api.get_sizes(handle, &sizes) | api.get_strides(handle, &strides) |
                api.get_dtype(handle, &dtype) | api.get_device_type(handle, &device.type),
            "show its shape");
  if (device.type != api.cpu) api.get_device_index(handle, &device.index);
  tensor.set_layout({sizes, static_cast<size_t>(ndim)}, strides, dtype_from_torch(dtype));

  void* data = nullptr;
  if (device.type != api.meta && tensor.numel != 0) {
    check_storage(api, handle, tensor);
    api.check(may_be_written ? api.get_mutable_data(handle, &data)
                             : api.get_const_data(handle, const_cast<const void**>(&data)),
              "show its data");
  }
  tensor.set_data(data, device_from_torch(device));
  tensor.writable = true;
}

Tensor allocate(const TensorImpl& layout, Device device) {
  auto* record = new TorchTensor;
  Tensor tensor = TensorAccess::adopt(record);
  record->handle = new_tensor(layout, device).release();
  record->owns_handle = true;
  void* data = nullptr;
  shim().check(shim().get_mutable_data(record->handle, &data), "show a new tensor's data");
  record->set_layout({layout.sizes, layout.ndim}, layout.strides(), layout.dtype);
  record->set_data(data, device);
  record->writable = true;
  record->allocated_here = true;
  return tensor;
}

void* current_stream(int gpu) {
  void* stream = nullptr;
  shim().check(shim().get_current_stream(gpu, &stream), "show its current stream");
  return stream;
}

bool fits_torch(const Tensor& tensor) {
  return tensor.is_writable() &&
         std::none_of(tensor.strides().begin(), tensor.strides().end(), [](int64_t stride) { return stride < 0; });
}

const Tensor* find_viewed(Span<const Value> values, const Tensor& tensor) {
  const Tensor* source = nullptr;
  const Tensor* overlapping = nullptr;
  for (const Value& value : values) {
    for_each_tensor(value, [&](const Value& each) {
      const Tensor& other = each.tensor();
      if (&owner_of(other) == &owner_of(tensor)) source = &other;
      if (TensorAccess::impl(other).extent.meets(TensorAccess::impl(tensor).extent)) overlapping = &other;
    });
  }
  return source != nullptr ? source : overlapping;
}

void separate_results(const Schema& schema, Span<const Value> arguments, Span<Value> results, bool must_own) {
  // Latest first, so that a copy is compared only with those that stay. The last to share memory then has it alone.
  detail::SmallVector<Value> kept;
  for (size_t index = results.size(); index-- > 0;) {
    const Result& result = schema.results[index];
    if (result.argument >= 0) continue;
    for_each_tensor(results[index], [&](Value& value) {
      const Tensor& tensor = value.tensor();
      if (!tensor.defined() || is_exclusive(tensor)) return;
      const bool is_view = find_viewed(arguments, tensor) != nullptr;
      if (is_view && std::string_view(result.marked_type).find('(') != std::string_view::npos) return;
      if (is_view || must_own || find_viewed(kept, tensor) != nullptr) {
        value = copy_of(tensor);
      } else {
        kept.push_back(Value::borrow(tensor));
      }
    });
  }
}

OwnedHandle make_view(Handle owner, const Tensor& viewed, const Tensor& view) {
  const TensorImpl& from = TensorAccess::impl(viewed);
  const TensorImpl& to = TensorAccess::impl(view);
  int64_t offset = 0;
  shim().check(shim().get_storage_offset(owner, &offset), "show a storage");
  const int64_t shift = view.numel() != 0 ? static_cast<char*>(to.data) - static_cast<char*>(from.data) : 0;
  const int64_t bytes = offset * element_size(from.dtype) + shift;
  if (!fits_torch(view) || bytes < 0 || bytes % element_size(to.dtype) != 0) return nullptr;
  // An empty view can take any dtype, and still has the whole storage.
  const OwnedHandle retyped = from.dtype != to.dtype ? aten::view(aten::empty_view(owner).get(), to.dtype) : nullptr;
  return aten::as_strided(retyped ? retyped.get() : owner, view.sizes(), view.strides(),
                          bytes / element_size(to.dtype));
}

OwnedHandle to_torch(Tensor tensor) {
  if (!fits_torch(tensor)) tensor = tensor.clone();
  if (tensor.numel() == 0 || tensor.device().is_meta()) return new_tensor(TensorAccess::impl(tensor), tensor.device());
  if (!is_exclusive(tensor)) return share(std::move(tensor));
  auto* owner = dynamic_cast<TorchTensor*>(&owner_of(tensor));
  // A kernel may have allocated it on a thread or a stream of its own.
  if (owner == nullptr) {
    tensor = copy_of(tensor);
    owner = dynamic_cast<TorchTensor*>(&owner_of(tensor));
  }
  return owner != nullptr ? take_over(*owner, tensor) : share(std::move(tensor));
}

}  // namespace opmux::torch
