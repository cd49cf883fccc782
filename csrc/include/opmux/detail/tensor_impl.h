// The object behind a Tensor handle. Each subclass owns memory in one way, and releases it in its destructor.
#pragma once

#include <opmux/config.h>
#include <opmux/device.h>
#include <opmux/dtype.h>
#include <opmux/span.h>

#include <atomic>
#include <cstdint>

namespace opmux::detail {

/// The addresses [begin, end). Both are zero for a tensor that has no memory.
struct Extent {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  /// Whether the two ranges intersect. It has no branch, since the CPU cannot predict which comparison fails.
  bool meets(Extent other) const { return (int{begin < other.end} & int{other.begin < end}) != 0; }
};

struct OPMUX_API TensorImpl {
  static constexpr size_t kMaxRank = 64;
  static constexpr size_t kInlineRank = 6;

  constexpr TensorImpl() noexcept = default;
  TensorImpl(const TensorImpl&) = delete;
  TensorImpl& operator=(const TensorImpl&) = delete;
  virtual ~TensorImpl();

  /// Validates and stores the shape, and derives `numel` and `contiguous`. Null strides mean row-major.
  void set_layout(Span<const int64_t> new_sizes, const int64_t* new_strides, DType new_dtype);
  /// Places the first element at `first` and derives `extent`. Follows set_layout().
  void set_data(void* first, Device new_device);

  /// Does both of the above, unchecked. The layout must be valid, and the rank must never have exceeded kInlineRank.
  OPMUX_DETAIL_INLINE void set_row_major_on_cpu(void* first, Span<const int64_t> new_sizes, DType new_dtype,
                                                int64_t width) {
    const size_t rank = new_sizes.size();
    int64_t count = 1;
    for (size_t dim = rank; dim-- > 0;) {
      const int64_t size = new_sizes.data()[dim];
      inline_dims[dim] = size;
      inline_dims[rank + dim] = count;
      count *= size;
    }
    const auto address = count != 0 ? reinterpret_cast<uintptr_t>(first) : 0;
    device = Device();
    dtype = new_dtype;
    contiguous = true;
    ndim = static_cast<uint32_t>(rank);
    extent = {address, address + static_cast<uintptr_t>(count * width)};
    data = first;
    numel = count;
    reach_below = 0;
    reach_above = count * width;
  }

  /// After set_row_major_on_cpu(), for a tensor with elements whose address was not known then.
  void move_row_major_to(void* first) {
    data = first;
    extent = {reinterpret_cast<uintptr_t>(first), reinterpret_cast<uintptr_t>(first) + reach_above};
  }

  const int64_t* strides() const { return sizes + ndim; }

  void retain() noexcept { references.fetch_add(1, std::memory_order_relaxed); }
  bool is_shared() const noexcept { return references.load(std::memory_order_acquire) != 1; }
  /// Whether opmux allocated the memory, and a single handle is the only way to reach it.
  bool is_exclusive() const noexcept {
    bool is_allocated = false;
    for (const TensorImpl* impl = this; impl != nullptr; impl = impl->base) {
      if (impl->is_shared()) return false;
      is_allocated |= impl->allocated_here;
    }
    return is_allocated;
  }
  void release() noexcept {
    // A sole owner races with no one, and so skips the locked instruction.
    if (!is_shared() || references.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

  std::atomic<uint32_t> references{1};
  Device device{DeviceType::Undefined};
  DType dtype = DType::Float32;
  bool writable = false;
  bool contiguous = false;
  bool allocated_here = false;
  uint32_t ndim = 0;
  Extent extent;
  void* data = nullptr;
  int64_t numel = 0;
  /// Bytes before and from the first element that the strides reach.
  int64_t reach_below = 0;
  int64_t reach_above = 0;
  /// For a view, a resized tensor or one from a Caller's allocator, a counted reference to the owner of the memory.
  TensorImpl* base = nullptr;
  /// The sizes and then the strides.
  int64_t* sizes = inline_dims;
  int64_t inline_dims[2 * kInlineRank] = {};
};

/// What default-constructed and moved-from handles point to, so that no accessor needs a null check.
OPMUX_API extern TensorImpl undefined_tensor;

}  // namespace opmux::detail
