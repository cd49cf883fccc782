#include "tensors.h"

#include <opmux/detail/overlap.h>
#include <opmux/detail/small_vector.h>

#include <algorithm>
#include <typeinfo>

namespace opmux::torch {
namespace {

using detail::TensorAccess;
using detail::TensorImpl;

TensorImpl& owner_of(const Tensor& tensor) {
  TensorImpl* owner = &TensorAccess::impl(tensor);
  while (owner->base != nullptr) owner = owner->base;
  return *owner;
}

bool is_exclusive(const Tensor& tensor) { return TensorAccess::impl(tensor).is_exclusive(); }

/// A copy that keeps the order of the strides where it can, since a shape function may have promised that order.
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
  if (api.empty_strided(layout.ndim, layout.sizes, layout.strides(), dtype_to_torch(layout.dtype), place.type,
                        place.index, &handle) != 0) {
    throw detail::OutOfMemory(
        api.describe_failure(detail::concat("allocate ", layout.reach_above, " bytes on ", device)));
  }
  return OwnedHandle(handle);
}

OwnedHandle share(Tensor tensor) {
  const Shim& api = shim();
  const TensorImpl& impl = TensorAccess::impl(tensor);
  const TorchDevice place = device_to_torch(impl.device);
  const int32_t dtype = dtype_to_torch(impl.dtype);
  const auto release = [](void* /*data*/, void* keeper) { delete static_cast<Tensor*>(keeper); };
  Handle handle = nullptr;
  api.check(api.from_blob(impl.data, impl.ndim, impl.sizes, impl.strides(), 0, dtype, place.type, place.index, &handle,
                          api.layouts[0], nullptr, 0, release, new Tensor(std::move(tensor))),
            "take a result");
  return OwnedHandle(handle);
}

/// Whether set_row_major_on_cpu() can describe this layout, as it can most.
bool is_small_and_row_major(Span<const int64_t> sizes, const int64_t* strides) {
  int64_t dense = 1;
  for (size_t dim = sizes.size(); dim-- > 0; dense *= sizes.data()[dim]) {
    if (strides[dim] != dense) return false;
  }
  return dense != 0 && sizes.size() <= TensorImpl::kInlineRank;
}

OPMUX_DETAIL_INLINE void* find_data(Handle handle, const TensorFields& fields, const TensorImpl& tensor,
                                    bool may_be_written) {
  // Resizing a storage leaves its tensors as they were, so they may reach past its end.
  const int64_t start = fields.offset * element_size(tensor.dtype);
  OPMUX_CHECK(start + tensor.reach_above <= fields.storage_bytes, "there is no data behind its ", tensor.numel,
              " elements: its storage has ", fields.storage_bytes, " bytes, and it needs ", start + tensor.reach_above);
  if (fields.storage != nullptr && !may_be_written) return fields.storage + start;
  const Shim& api = shim();
  void* data = nullptr;
  api.check(may_be_written ? api.get_mutable_data(handle, &data)
                           : api.get_const_data(handle, const_cast<const void**>(&data)),
            "show its data");
  return data;
}

}  // namespace

TorchTensor::~TorchTensor() {
  if (owns_handle) shim().delete_handle(handle);
}

TensorFields ask_fields(Handle handle) {
  const Shim& api = shim();
  bool is_defined = false;
  int32_t layout = 0;
  api.is_defined(handle, &is_defined);
  OPMUX_CHECK(is_defined, "it is None, or an undefined tensor");
  api.check(api.get_layout(handle, &layout), "show its layout");
  OPMUX_CHECK(layout == api.layouts[0], "it is not a strided tensor");

  TensorFields fields{};
  int64_t ndim = 0;
  int64_t* sizes = nullptr;
  int64_t* strides = nullptr;
  api.check(api.get_dim(handle, &ndim) | api.get_sizes(handle, &sizes) | api.get_strides(handle, &strides) |
                api.get_dtype(handle, &fields.dtype) | api.get_device_type(handle, &fields.device.type) |
                api.get_device_index(handle, &fields.device.index) | api.get_storage_offset(handle, &fields.offset) |
                api.get_storage_size(handle, &fields.storage_bytes),
            "show its shape and storage");
  fields.sizes = {sizes, static_cast<size_t>(ndim)};
  fields.strides = strides;
  return fields;
}

void describe(Handle handle, TensorImpl& tensor, bool may_be_written) {
  TensorFields fields;
  if (read_fields == nullptr || !read_fields(handle, fields)) fields = ask_fields(handle);
  const DType dtype = dtype_from_torch(fields.dtype);
  tensor.writable = true;
  if (fields.device.type == shim().cpu && tensor.sizes == tensor.inline_dims &&
      is_small_and_row_major(fields.sizes, fields.strides)) {
    tensor.set_row_major_on_cpu(nullptr, fields.sizes, dtype, element_size(dtype));
    if (void* data = find_data(handle, fields, tensor, may_be_written)) return tensor.move_row_major_to(data);
  }
  const Device device = device_from_torch(fields.device);
  tensor.set_layout(fields.sizes, fields.strides, dtype);
  const bool has_data = !device.is_meta() && tensor.numel != 0;
  tensor.set_data(has_data ? find_data(handle, fields, tensor, may_be_written) : nullptr, device);
}

Tensor allocate(const TensorImpl& layout, Device device) {
  auto* impl = new TorchTensor;
  Tensor tensor = TensorAccess::adopt(impl);
  impl->handle = new_tensor(layout, device).release();
  impl->owns_handle = true;
  void* data = nullptr;
  shim().check(shim().get_mutable_data(impl->handle, &data), "show a new tensor's data");
  // This tensor is only ever a base, so it can be described as plain bytes.
  impl->set_row_major_on_cpu(data, {layout.reach_above}, DType::UInt8, 1);
  impl->device = device;
  impl->writable = true;
  impl->allocated_here = true;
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
  // Last to first, comparing each result only with those that were not copied.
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
  // An empty view can be given any dtype, and still refers to the whole storage.
  const OwnedHandle retyped = from.dtype != to.dtype ? aten::view(aten::empty_view(owner).get(), to.dtype) : nullptr;
  return aten::as_strided(retyped ? retyped.get() : owner, view.sizes(), view.strides(),
                          bytes / element_size(to.dtype));
}

OwnedHandle take_allocation(const Tensor& tensor) {
  const TensorImpl& impl = TensorAccess::impl(tensor);
  if (!is_exclusive(tensor)) return nullptr;
  auto& any_owner = owner_of(tensor);
  if (typeid(any_owner) != typeid(TorchTensor)) return nullptr;
  auto& owner = static_cast<TorchTensor&>(any_owner);
  if (impl.base == &owner && impl.allocated_here) {
    owner.owns_handle = false;
    return OwnedHandle(owner.handle);
  }
  if (!fits_torch(tensor)) return nullptr;
  // The kernel returned a view of what it allocated.
  const int64_t offset = (static_cast<char*>(impl.data) - static_cast<char*>(owner.data)) / element_size(impl.dtype);
  Handle part = nullptr;
  shim().check(shim().reinterpret(owner.handle, impl.ndim, impl.sizes, impl.strides(), offset, &part), "make a view");
  return OwnedHandle(part);
}

OwnedHandle to_torch(Tensor tensor) {
  if (OwnedHandle made = take_allocation(tensor)) return made;
  if (tensor.numel() == 0 || tensor.device().is_meta()) {
    const Tensor layout = fits_torch(tensor) ? tensor : tensor.clone();
    return new_tensor(TensorAccess::impl(layout), tensor.device());
  }
  // A kernel may have allocated it on a thread or a stream of its own.
  if (is_exclusive(tensor) || !fits_torch(tensor)) tensor = copy_of(tensor);
  OwnedHandle made = take_allocation(tensor);
  return made ? std::move(made) : share(std::move(tensor));
}

}  // namespace opmux::torch
