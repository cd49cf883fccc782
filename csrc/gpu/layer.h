// What layer.cpp needs of strided.cu, which only the GPU's compiler can build.
#pragma once

#include <opmux/gpu/runtime.h>

#pragma GCC visibility push(hidden)

namespace opmux::gpu::detail {

/// Copies between any two layouts. Both tensors must be on the current device.
void copy_strided(const Tensor& to, const Tensor& from);
/// Sets each element to the bytes at `element`. The tensor must be on the current device.
void fill_strided(const Tensor& tensor, const void* element);

}  // namespace opmux::gpu::detail

#pragma GCC visibility pop
