// Tensor functions that only libopmux uses.
#pragma once

#include <opmux/tensor.h>

namespace opmux::detail {

inline void check_rank(size_t ndim) {
  OPMUX_CHECK(ndim <= TensorImpl::kMaxRank, "a rank of ", ndim, " is above the limit of ", TensorImpl::kMaxRank);
}

inline bool is_resizable(const Tensor& tensor) {
  return tensor.numel() == 0 && TensorAccess::impl(tensor).allocated_here;
}

/// Resizes `out`, for all of its handles, by giving it the shape and memory of `fresh`.
void take_over(const Tensor& out, const Tensor& fresh);

[[noreturn]] void fail_output_shape(const Tensor& out, Span<const int64_t> expected);

}  // namespace opmux::detail
