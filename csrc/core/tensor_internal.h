// Tensor functions that the runtime's own files share.
#pragma once

#include <opmux/tensor.h>

namespace opmux::detail {

inline void check_rank(size_t ndim) {
  OPMUX_CHECK(ndim <= TensorImpl::kMaxRank, "a rank of ", ndim, " is above the limit of ", TensorImpl::kMaxRank);
}

/// Null for an empty list, which means row-major. Throws if the lengths differ.
const int64_t* strides_or_null(Span<const int64_t> sizes, Span<const int64_t> strides);

/// Validates a device for a new tensor, and replaces Device::kCurrent by a real index.
Device resolve(Device device);

inline bool is_resizable(const Tensor& tensor) {
  return tensor.numel() == 0 && TensorAccess::impl(tensor).allocated_here;
}

/// Makes every handle of the resizable `out` show the shape and memory of `fresh`.
void take_over(const Tensor& out, const Tensor& fresh);

[[noreturn]] void fail_output_shape(const Tensor& out, Span<const int64_t> expected);

}  // namespace opmux::detail
