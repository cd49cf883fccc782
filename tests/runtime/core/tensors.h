// Small float32 tensors for the C++ tests.
#pragma once

#include <opmux/strided.h>
#include <opmux/tensor.h>

#include <algorithm>
#include <vector>

using Floats = std::vector<float>;

inline opmux::Tensor vector_of(const Floats& values, opmux::Device device = {}) {
  const opmux::Tensor tensor = opmux::empty({static_cast<int64_t>(values.size())}, opmux::DType::Float32);
  std::copy(values.begin(), values.end(), tensor.mutable_data<float>());
  return tensor.to(device);
}

/// In row-major order.
inline Floats values_of(const opmux::Tensor& tensor) {
  const opmux::Tensor dense = tensor.clone(opmux::Device());
  return {dense.data<float>(), dense.data<float>() + dense.numel()};
}
