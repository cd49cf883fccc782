// Tensor records: layout, access errors, views and borrowed memory.
#include <opmux/device_interface.h>
#include <opmux/tensor.h>

#include <algorithm>

#include "tensor_internal.h"

namespace opmux {
namespace detail {
namespace {

void reserve_dims(TensorImpl& impl, size_t ndim) {
  check_rank(ndim);
  if (ndim > TensorImpl::kInlineRank && impl.sizes == impl.inline_dims)
    impl.sizes = new int64_t[2 * TensorImpl::kMaxRank];
}

[[noreturn]] OPMUX_DETAIL_COLD void fail_layout(Span<const int64_t> sizes) {
  const bool negative = std::any_of(sizes.begin(), sizes.end(), [](int64_t size) { return size < 0; });
  fail("the shape ", sizes, negative ? " has a negative size" : " spans more than 64 bits can address");
}

}  // namespace

TensorImpl undefined_tensor;

TensorImpl::~TensorImpl() {
  if (sizes != inline_dims) delete[] sizes;
  if (base != nullptr) base->release();
}

void TensorImpl::set_layout(Span<const int64_t> new_sizes, const int64_t* new_strides, DType new_dtype) {
  const size_t rank = new_sizes.size();
  if (OPMUX_DETAIL_UNLIKELY(rank > kInlineRank)) reserve_dims(*this, rank);
  int64_t dense = 1;  // the row-major stride, with a size of 0 counted as 1
  int64_t below = 0;
  int64_t above = 1;
  bool is_empty = false;
  bool is_dense = true;
  bool invalid = false;
  for (size_t dim = rank; dim-- > 0;) {
    const int64_t size = new_sizes.data()[dim];
    const int64_t stride = new_strides != nullptr ? new_strides[dim] : dense;
    sizes[dim] = size;
    sizes[rank + dim] = stride;
    if (size > 1) {
      int64_t step = 0;
      is_dense &= stride == dense;
      invalid |= __builtin_mul_overflow(dense, size, &dense) || __builtin_mul_overflow(stride, size - 1, &step);
      invalid |= step < 0 ? __builtin_sub_overflow(below, step, &below) : __builtin_add_overflow(above, step, &above);
    } else {
      is_empty |= size == 0;
      invalid |= size < 0;
    }
  }
  const int64_t width = is_empty ? 0 : element_size(new_dtype);
  int64_t span = 0;
  if (OPMUX_DETAIL_UNLIKELY(invalid || __builtin_add_overflow(below, above, &span) ||
                            __builtin_mul_overflow(span, width, &span))) {
    fail_layout(new_sizes);
  }
  dtype = new_dtype;
  ndim = static_cast<uint32_t>(rank);
  numel = is_empty ? 0 : dense;
  contiguous = is_empty || is_dense;
  reach_below = below * width;
  reach_above = above * width;
}

void TensorImpl::set_data(void* first, Device new_device) {
  const bool has_memory = numel != 0 && !new_device.is_meta();
  OPMUX_CHECK(first != nullptr || !has_memory, "there is no data behind its ", numel, " elements");
  const auto address = reinterpret_cast<uintptr_t>(first);
  data = first;
  device = new_device;
  extent = has_memory ? Extent{address - reach_below, address + reach_above} : Extent{};
}

void fail_dimension(const void* tensor, int64_t dim, int64_t ndim) {
  fail_about(tensor, "has rank ", ndim, ", and so no dimension ", dim);
}

const int64_t* strides_or_null(Span<const int64_t> sizes, Span<const int64_t> strides) {
  OPMUX_CHECK(strides.empty() || strides.size() == sizes.size(), "the strides ", strides, " do not fit the shape ",
              sizes);
  return strides.empty() ? nullptr : strides.data();
}

Device resolve(Device device) {
  if (device.type <= DeviceType::Meta) return device.type;
  OPMUX_CHECK(device.type != DeviceType::Undefined && static_cast<unsigned>(device.type) < device_type_count() &&
                  device.index >= Device::kCurrent,
              "a tensor cannot be on the device ", device);
  return device.index == Device::kCurrent ? Device(device.type, device_interface(device.type).current_device())
                                          : device;
}

Tensor describe_blob(TensorImpl* owner, void* data, Span<const int64_t> sizes, Span<const int64_t> strides, DType dtype,
                     Device device, bool writable) {
  Tensor tensor = TensorAccess::adopt(owner);
  owner->set_layout(sizes, strides_or_null(sizes, strides), dtype);
  owner->set_data(data, resolve(device));
  owner->writable = writable;
  return tensor;
}

}  // namespace detail

void Tensor::fail_access(DType wanted, bool writing) const {
  if (!defined()) detail::fail_about(impl_, "is undefined");
  if (!has_data()) detail::fail_about(impl_, "is on the meta device, and has no data");
  if (dtype() != wanted) detail::fail_about(impl_, "has dtype ", dtype(), ", expected ", wanted);
  if (writing && !is_writable()) detail::fail_about(impl_, "is read-only");
  detail::fail_about(impl_, "is not aligned for ", wanted);
}

Tensor Tensor::as_strided(Span<const int64_t> sizes, Span<const int64_t> strides, int64_t offset) const {
  if (!defined()) fail_access(dtype(), false);
  auto* view = new detail::TensorImpl;
  Tensor result(view);
  view->base = impl_->base != nullptr ? impl_->base : impl_;
  view->base->retain();
  view->writable = is_writable();
  view->set_layout(sizes, detail::strides_or_null(sizes, strides), dtype());
  if (view->numel == 0 || device().is_meta()) {
    view->set_data(impl_->data, device());
    return result;
  }
  const detail::Extent memory = view->base->extent;
  const auto first = reinterpret_cast<uintptr_t>(impl_->data);
  int64_t shift = 0;
  const bool inside = memory.end != 0 && !__builtin_mul_overflow(offset, element_size(dtype()), &shift) &&
                      shift >= view->reach_below - static_cast<int64_t>(first - memory.begin) &&
                      shift <= static_cast<int64_t>(memory.end - first) - view->reach_above;
  if (!inside) {
    detail::fail_about(impl_, "is too small for a view with shape ", sizes, ", strides ", result.strides(),
                       " and offset ", offset);
  }
  view->set_data(static_cast<char*>(impl_->data) + shift, device());
  return result;
}

}  // namespace opmux
