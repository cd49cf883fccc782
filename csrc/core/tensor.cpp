// Tensors: their layout, allocation and copies, and the view from which views.cpp makes the others.
//
// This folder holds the types that all other parts share, and knows nothing of operators. A Tensor is a counted handle
// to a TensorImpl, which has the layout and a data pointer. Each subclass of TensorImpl owns memory in one way: from
// the host or a DeviceInterface (here), through DLPack (dlpack.cpp), or with a user's deleter (from_blob). A view, or
// a tensor in a framework's memory, instead holds a reference to its `base`, the TensorImpl that owns the memory.
#include <opmux/detail/overlap.h>
#include <opmux/detail/platform.h>
#include <opmux/device_interface.h>
#include <opmux/strided.h>
#include <opmux/tensor.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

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

/// Null for an empty list, which means row-major. Throws if the lengths differ.
const int64_t* strides_or_null(Span<const int64_t> sizes, Span<const int64_t> strides) {
  OPMUX_CHECK(strides.empty() || strides.size() == sizes.size(), "the strides ", strides, " do not fit the shape ",
              sizes);
  return strides.empty() ? nullptr : strides.data();
}

/// Validates the device of a new tensor, and replaces Device::kCurrent with a real index.
Device resolve(Device device) {
  if (device.type <= DeviceType::Meta) return device.type;
  OPMUX_CHECK(device.type != DeviceType::Undefined && static_cast<unsigned>(device.type) < device_type_count() &&
                  device.index >= Device::kCurrent,
              "a tensor cannot be on the device ", device);
  return device.index == Device::kCurrent ? Device(device.type, device_interface(device.type).current_device())
                                          : device;
}

}  // namespace

// Layout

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

Tensor describe_blob(TensorImpl* owner, void* data, Span<const int64_t> sizes, Span<const int64_t> strides, DType dtype,
                     Device device, bool writable) {
  Tensor tensor = TensorAccess::adopt(owner);
  owner->set_layout(sizes, strides_or_null(sizes, strides), dtype);
  owner->set_data(data, resolve(device));
  owner->writable = writable;
  return tensor;
}

}  // namespace detail

// Access and views

void Tensor::fail_access(DType wanted, bool writing) const {
  if (!defined()) detail::fail_about(impl_, "is undefined");
  if (!has_data()) detail::fail_about(impl_, "is on the meta device, and has no data");
  if (dtype() != wanted) detail::fail_about(impl_, "has dtype ", dtype(), ", expected ", wanted);
  if (writing && !is_writable()) detail::fail_about(impl_, "is read-only");
  detail::fail_about(impl_, "is not aligned for ", wanted);
}

void Tensor::fail_rank(int wanted) const {
  if (!defined()) fail_access(dtype(), false);
  detail::fail_about(impl_, "has shape ", sizes(), ", expected rank ", wanted);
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

// Allocation

namespace {

using detail::TensorAccess;
using detail::TensorImpl;

/// The size of a cache line, and the alignment that JAX needs to import memory without a copy.
constexpr size_t kAlignment = 64;

/// Allocates from the current Caller, whose tensor becomes the base of `impl`. Null if no Caller has an allocator.
OPMUX_DETAIL_INLINE void* allocate_from_caller(TensorImpl& impl, Device device) {
  Tensor memory = detail::Caller::allocate_current(impl, device);
  if (!memory.defined()) return nullptr;
  impl.base = &TensorAccess::impl(memory);
  TensorAccess::detach(memory);
  return impl.base->data;
}

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define OPMUX_DETAIL_CLANG_ASAN
#endif
#endif

/// The block of the HostTensor that this thread freed last. Reusing it makes a small call a tenth faster.
struct SpareBlock {
  void* block;
  /// Whether the thread's end will free it.
  bool is_watched;
};
[[maybe_unused]] thread_local SpareBlock spare{};

/// A small tensor keeps its elements inline, so that it costs one allocation.
struct HostTensor final : TensorImpl {
  static constexpr size_t kInlineBytes = 128;

  HostTensor() {}  // NOLINT(modernize-use-equals-default): leaves the elements uninitialised
  ~HostTensor() override {
    if (heap != nullptr) std::free(heap);
  }

#if !defined(__SANITIZE_ADDRESS__) && !defined(OPMUX_DETAIL_CLANG_ASAN)  // AddressSanitizer must see each free
  static void* operator new(size_t size) {
    SpareBlock& own = spare;
    if (own.block != nullptr) return std::exchange(own.block, nullptr);
    if (!std::exchange(own.is_watched, true))
      detail::platform::at_thread_exit([] { ::operator delete(std::exchange(spare, {}).block); });
    return ::operator new(size);
  }
  static void operator delete(void* block) noexcept {
    SpareBlock& own = spare;
    if (!own.is_watched || own.block != nullptr) return ::operator delete(block);
    own.block = block;
  }
#endif

  void* allocate(size_t bytes) {
    if (void* lent = bytes != 0 ? allocate_from_caller(*this, Device()) : nullptr) return lent;
    // Over-allocating is several times faster than aligned_alloc, which bypasses malloc's thread cache.
    if (bytes > kInlineBytes) {
      heap = std::malloc(bytes + kAlignment);
      if (heap == nullptr)
        detail::fail<detail::OutOfMemory>("out of memory: cannot allocate ", bytes, " bytes on the cpu");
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

/// The size in bytes of a valid, non-empty shape whose rank fits inline. Zero for any other.
int64_t bytes_if_simple(Span<const int64_t> sizes, int64_t width) {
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
  const int64_t bytes = bytes_if_simple(sizes, width);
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

// Copies

namespace {

/// Calls `copy_run(target, source, bytes)` for each of the longest runs that are contiguous in both tensors.
template <class CopyRun>
void for_each_run(const Tensor& to, const Tensor& from, CopyRun copy_run) {
  if (to.numel() == 0) return;
  int64_t outer = to.ndim();
  int64_t run = 1;
  for (; outer > 0; --outer) {
    const int64_t size = to.size(outer - 1);
    if (size != 1 && (to.stride(outer - 1) != run || from.stride(outer - 1) != run)) break;
    run *= size;
  }
  const int64_t width = element_size(to.dtype());
  auto* target = static_cast<char*>(to.mutable_raw_data());
  const auto* source = static_cast<const char*>(from.raw_data());
  auto visit = [&](const std::array<int64_t, 2>& offsets) {
    copy_run(target + offsets[0] * width, source + offsets[1] * width, static_cast<size_t>(run * width));
  };
  detail::walk<2>({to.sizes().data(), static_cast<size_t>(outer)}, {to.strides().data(), from.strides().data()}, {}, 0,
                  visit);
}

void copy_on_host(const Tensor& to, const Tensor& from) {
  for_each_run(to, from, [](char* target, const char* source, size_t bytes) {
    // Constant sizes compile to one move, which matters when each run is one element.
    switch (bytes) {
      case 2: std::memcpy(target, source, 2); break;
      case 4: std::memcpy(target, source, 4); break;
      case 8: std::memcpy(target, source, 8); break;
      default: std::memcpy(target, source, bytes);
    }
  });
}

void copy_disjoint(const Tensor& to, const Tensor& from) {
  if (to.device().is_meta() || to.numel() == 0) return;
  static_cast<void>(from.raw_data());  // throws for a source without data
  if (to.device().is_cpu() && from.device().is_cpu()) return copy_on_host(to, from);
  const Device device = to.device().is_cpu() ? from.device() : to.device();
  if (!from.device().is_cpu() && from.device().type != device.type) return copy_disjoint(to, from.clone(Device()));
  const DeviceGuard guard(device);
  device_interface(device.type).copy(to, from);
}

}  // namespace

void DeviceInterface::copy(const Tensor& to, const Tensor& from) {
  for_each_run(to, from, [&](char* target, const char* source, size_t bytes) {
    copy_bytes(target, to.device(), source, from.device(), bytes);
  });
}

void copy(const Tensor& to, const Tensor& from) {
  const void* subject = &detail::TensorAccess::impl(to);
  OPMUX_CHECK(to.defined() && from.defined(), "an undefined tensor cannot be copied");
  if (to.dtype() != from.dtype()) detail::fail_about(subject, "has dtype ", to.dtype(), ", expected ", from.dtype());
  if (to.sizes() != from.sizes()) detail::fail_about(subject, "has shape ", to.sizes(), ", expected ", from.sizes());
  if (!to.is_writable()) detail::fail_about(subject, "is read-only");
  if (detail::may_overlap_itself(to)) detail::fail_about(subject, "overlaps itself");
  if (detail::is_same_view(to, from)) return;
  copy_disjoint(to, detail::may_overlap(to, from) ? from.clone() : from);
}

Tensor Tensor::clone(Device device) const {
  if (!defined()) fail_access(dtype(), false);
  Tensor result = empty(sizes(), dtype(), device);
  copy_disjoint(result, *this);
  return result;
}

}  // namespace opmux
