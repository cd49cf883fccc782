#include "memory.h"

#include <algorithm>

namespace opmux::jax {
namespace {

using detail::TensorAccess;
using detail::TensorImpl;

/// XLA refuses a request for more, although each of its GPU allocators aligns to 256 bytes, as the vendors' do.
constexpr size_t kScratchAlignment = 16;

DType dtype_from_xla(int code) {
  switch (code) {
    case 1: return DType::Bool;
    case 2: return DType::Int8;
    case 3: return DType::Int16;
    case 4: return DType::Int32;
    case 5: return DType::Int64;
    case 6: return DType::UInt8;
    case 7: return DType::UInt16;
    case 8: return DType::UInt32;
    case 9: return DType::UInt64;
    case 10: return DType::Float16;
    case 11: return DType::Float32;
    case 12: return DType::Float64;
    case 15: return DType::Complex64;
    case 16: return DType::BFloat16;
    case 18: return DType::Complex128;
    case 19: return DType::Float8E5M2;
    case 20: return DType::Float8E4M3FN;
    case 24: return DType::Float8E5M2FNUZ;
    case 25: return DType::Float8E4M3FNUZ;
    case 33: return DType::Float8E8M0FNU;
    default: detail::fail("opmux has no dtype for XLA's type number ", code);
  }
}

detail::SmallVector<int64_t> strides_for(Span<const int64_t> sizes, ReversedDimensions layout) {
  const size_t first_reversed = sizes.size() - std::min(sizes.size(), static_cast<size_t>(layout));
  detail::SmallVector<int64_t> strides(sizes.size(), 0);
  int64_t stride = 1;
  const auto place = [&](size_t dim) {
    strides[dim] = std::exchange(stride, stride * std::max<int64_t>(sizes[dim], 1));
  };
  for (size_t dim = first_reversed; dim < sizes.size(); ++dim) place(dim);
  for (size_t dim = first_reversed; dim-- > 0;) place(dim);
  return strides;
}

bool has_layout_of(const TensorImpl& a, const TensorImpl& b) {
  if (a.dtype != b.dtype || a.ndim != b.ndim) return false;
  for (size_t dim = 0; dim < a.ndim; ++dim) {
    if (a.sizes[dim] != b.sizes[dim] || (a.sizes[dim] > 1 && a.strides()[dim] != b.strides()[dim])) return false;
  }
  return true;
}

}  // namespace

XlaCaller::XlaCaller(const ffi::CallFrame& frame, bool is_on_gpu, BufferPool& pool)
    : frame_(frame), pool_(pool), first_buffer_(pool.used) {
  if (!is_on_gpu) return;
  OPMUX_CHECK(frame.api->header.size >= sizeof(ffi::Api), "this release of XLA cannot tell on which GPU it runs");
  ffi::GetDevice device{{}, frame.context, 0};
  ffi::GetStream stream{{}, frame.context, nullptr};
  OPMUX_CHECK(succeeded(frame.api->get_device(&device)) && succeeded(frame.api->get_stream(&stream)),
              "XLA shows no GPU or no stream for the call");
  device_ = Device(DeviceType::CUDA, device.ordinal);
  stream_ = stream.stream;
}

/// Scratch memory that a kernel has kept, such as a workspace, is never freed: XLA takes it back only during a call.
XlaCaller::~XlaCaller() {
  if (!scratch_.empty()) free_unused_scratch();
  for (Tensor& tensor : buffers()) {
    const TensorImpl& buffer = TensorAccess::impl(tensor);
    if (OPMUX_DETAIL_UNLIKELY(buffer.is_shared() || buffer.sizes != buffer.inline_dims)) tensor = Tensor();
  }
  pool_.used = first_buffer_;
}

TensorImpl& XlaCaller::wrap(const ffi::Buffer& buffer, ReversedDimensions layout, bool is_writable) {
  if (OPMUX_DETAIL_UNLIKELY(pool_.used == pool_.tensors.size())) pool_.tensors.emplace_back();
  Tensor& handle = pool_.tensors[pool_.used];
  if (OPMUX_DETAIL_UNLIKELY(!handle.defined())) handle = TensorAccess::adopt(new TensorImpl);
  ++pool_.used;
  TensorImpl& tensor = TensorAccess::impl(handle);
  const Span<const int64_t> sizes(buffer.sizes, static_cast<size_t>(buffer.rank));
  const DType dtype = dtype_from_xla(buffer.dtype);
  if (device_.is_cpu() && layout <= 1 && sizes.size() <= TensorImpl::kInlineRank) {
    tensor.set_row_major_on_cpu(buffer.data, sizes, dtype, element_size(dtype));
  } else {
    tensor.set_layout(sizes, strides_for(sizes, layout).data(), dtype);
    tensor.set_data(buffer.data, device_);
  }
  tensor.writable = is_writable;
  return tensor;
}

bool XlaCaller::is_any_buffer_kept() const {
  bool is_kept = false;
  for (const Tensor& tensor : buffers()) is_kept |= TensorAccess::impl(tensor).is_shared();
  return is_kept;
}

Tensor XlaCaller::allocate(const TensorImpl& layout, Device device) const {
  for (TensorImpl* result : offered_) {
    if (!result->is_shared() && has_layout_of(*result, layout)) return result->retain(), TensorAccess::adopt(result);
  }
  return device.is_cpu() ? Tensor() : allocate_scratch(layout.reach_above);
}

Tensor XlaCaller::allocate_scratch(int64_t bytes) const {
  free_unused_scratch();
  ffi::Allocate request{{}, frame_.context, static_cast<size_t>(bytes), kScratchAlignment, nullptr};
  if (!succeeded(frame_.api->allocate(&request)))
    detail::fail<detail::OutOfMemory>("out of memory: XLA cannot allocate ", bytes, " bytes on ", device_);
  return scratch_.emplace_back(from_blob(request.data, {bytes}, {}, DType::UInt8, device_));
}

/// XLA reuses memory in the order of its stream, so kernels that are still queued there may use what is freed.
void XlaCaller::free_unused_scratch() const noexcept {
  const auto is_in_use = [](const Tensor& tensor) { return TensorAccess::impl(tensor).is_shared(); };
  const auto unused = std::partition(scratch_.begin(), scratch_.end(), is_in_use);
  std::for_each(unused, scratch_.end(), [&](const Tensor& tensor) {
    ffi::Free request{{}, frame_.context, static_cast<size_t>(tensor.numel()), TensorAccess::impl(tensor).data};
    succeeded(frame_.api->free(&request));
  });
  scratch_.erase(unused, scratch_.end());
}

bool XlaCaller::succeeded(ffi::Error* error) const noexcept {
  if (error == nullptr) return true;
  ffi::DestroyError request{{}, error};
  frame_.api->destroy_error(&request);
  return false;
}

}  // namespace opmux::jax
