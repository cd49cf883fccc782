// Tensors whose memory opmux owns.
#include <opmux/device_interface.h>
#include <opmux/tensor.h>

#include <cstdlib>
#include <new>

#include "spare_block.h"
#include "tensor_internal.h"

namespace opmux {
namespace {

using detail::TensorAccess;
using detail::TensorImpl;

/// A cache line, and what JAX needs to import memory without a copy.
constexpr size_t kAlignment = 64;

/// Memory for `impl` from the caller's allocator, whose tensor becomes its base. Null if there is no such allocator.
OPMUX_DETAIL_INLINE void* allocate_from_caller(TensorImpl& impl, Device device) {
  Tensor memory = detail::Caller::allocate_current(impl, device);
  if (!memory.defined()) return nullptr;
  impl.base = &TensorAccess::impl(memory);
  TensorAccess::detach(memory);
  return impl.base->data;
}

/// Small tensors keep their elements here, and so cost one allocation.
struct HostTensor final : TensorImpl, detail::KeepsSpareBlock<HostTensor> {
  static constexpr size_t kInlineBytes = 128;

  HostTensor() {}  // NOLINT(modernize-use-equals-default): leaves the elements uninitialised
  ~HostTensor() override {
    if (heap != nullptr) std::free(heap);  // testing costs less than calling
  }

  void* allocate(size_t bytes) {
    if (void* lent = bytes != 0 ? allocate_from_caller(*this, Device()) : nullptr) return lent;
    // Over-allocating is several times faster than aligned_alloc, which bypasses malloc's thread cache.
    if (bytes > kInlineBytes) {
      heap = std::malloc(bytes + kAlignment);
      OPMUX_CHECK(heap != nullptr, "out of memory: cannot allocate ", bytes, " bytes on the cpu");
    }
    auto* start = heap != nullptr ? static_cast<unsigned char*>(heap) : elements;
    return start + (kAlignment - reinterpret_cast<uintptr_t>(start) % kAlignment) % kAlignment;
  }

  void* heap = nullptr;
  unsigned char elements[kInlineBytes + kAlignment];
};

struct DeviceTensor final : TensorImpl {
  ~DeviceTensor() override {
    if (memory != nullptr) devices->deallocate(device.index, memory);
  }

  void* allocate(Device target, size_t bytes) {
    if (target.is_meta()) return nullptr;
    devices = &device_interface(target.type);
    OPMUX_CHECK(target.index < devices->device_count(), "there is no device ", target, "; the backend has ",
                devices->device_count());
    if (bytes == 0) return nullptr;
    const DeviceGuard guard(target);
    if (void* lent = allocate_from_caller(*this, target)) return lent;
    memory = devices->allocate(target.index, bytes);
    return memory;
  }

  DeviceInterface* devices = nullptr;
  void* memory = nullptr;
};

/// The bytes of a row-major tensor with few dimensions. Zero for any other, and for an invalid one.
int64_t plain_bytes(Span<const int64_t> sizes, int64_t width) {
  int64_t bytes = sizes.size() <= TensorImpl::kInlineRank ? width : 0;
  for (const int64_t size : sizes) {
    if (size <= 0 || __builtin_mul_overflow(bytes, size, &bytes)) return 0;
  }
  return bytes;
}

}  // namespace

Tensor empty_strided(Span<const int64_t> sizes, Span<const int64_t> strides, DType dtype, Device device) {
  device = detail::resolve(device);
  TensorImpl* impl = device.is_cpu() ? static_cast<TensorImpl*>(new HostTensor) : new DeviceTensor;
  Tensor tensor = TensorAccess::adopt(impl);
  impl->set_layout(sizes, detail::strides_or_null(sizes, strides), dtype);
  OPMUX_CHECK(impl->reach_below == 0, "a new tensor cannot have the negative strides ", strides);
  const auto bytes = static_cast<size_t>(impl->reach_above);
  impl->set_data(device.is_cpu() ? static_cast<HostTensor*>(impl)->allocate(bytes)
                                 : static_cast<DeviceTensor*>(impl)->allocate(device, bytes),
                 device);
  impl->writable = true;
  impl->allocated_here = true;
  return tensor;
}

Tensor empty(Span<const int64_t> sizes, DType dtype, Device device) {
  const int64_t width = element_size(dtype);
  const int64_t bytes = plain_bytes(sizes, width);
  if (bytes == 0 || !device.is_cpu()) return empty_strided(sizes, {}, dtype, device);
  auto* impl = new HostTensor;
  Tensor tensor = TensorAccess::adopt(impl);
  impl->set_row_major_on_cpu(nullptr, sizes, dtype, width);
  impl->move_row_major_to(impl->allocate(static_cast<size_t>(bytes)));
  impl->writable = true;
  impl->allocated_here = true;
  return tensor;
}

void detail::take_over(const Tensor& out, const Tensor& fresh) {
  TensorImpl& impl = TensorAccess::impl(out);
  TensorImpl& owner = TensorAccess::impl(fresh);
  impl.set_layout(fresh.sizes(), owner.strides(), fresh.dtype());
  impl.set_data(owner.data, fresh.device());
  owner.retain();
  if (TensorImpl* earlier = std::exchange(impl.base, &owner)) earlier->release();
}

void detail::fail_output_shape(const Tensor& out, Span<const int64_t> expected) {
  const bool looks_resizable = out.numel() == 0 && !is_resizable(out);
  fail_about(&TensorAccess::impl(out), "has shape ", out.sizes(), ", expected ", expected,
             looks_resizable ? "; only an empty tensor that opmux allocated is resized" : "");
}

void resize_output(const Tensor& out, Span<const int64_t> sizes) {
  if (out.defined() && out.sizes() == sizes) return;
  if (!detail::is_resizable(out)) detail::fail_output_shape(out, sizes);
  detail::take_over(out, empty(sizes, out.dtype(), out.device()));
}

}  // namespace opmux
