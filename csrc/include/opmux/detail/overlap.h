// Whether tensors share memory. Both tests are exact up to a fixed amount of work, and answer true beyond it.
#pragma once

#include <opmux/config.h>
#include <opmux/tensor.h>

namespace opmux::detail {

OPMUX_API bool may_overlap(const Tensor& a, const Tensor& b);

/// Whether two indices of the tensor refer to the same element in memory.
OPMUX_API bool may_overlap_itself(const Tensor& tensor);

/// Whether each index refers to the same element in both tensors.
OPMUX_API bool is_same_view(const Tensor& a, const Tensor& b);

}  // namespace opmux::detail
