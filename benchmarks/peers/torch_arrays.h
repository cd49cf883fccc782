// Tensors in a custom operator of torch's, with as few headers as possible. Its dispatcher checks the devices.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

using Input = const at::Tensor&;
using OptionalInput = const std::optional<at::Tensor>&;
using Output = const at::Tensor&;
using Result = at::Tensor;
using Integers = at::IntArrayRef;
using Text = std::string_view;

inline void require_rank(Input tensor, const char* name, int rank) {
  TORCH_CHECK(tensor.dim() == rank, name, " has the wrong rank");
}

/// The accessor checks the dtype.
inline const float* to_read(Input tensor, const char* name, Input like) {
  TORCH_CHECK(tensor.is_contiguous(), name, " is not contiguous");
  TORCH_CHECK(tensor.sizes() == like.sizes(), name, " has the wrong shape");
  return tensor.const_data_ptr<float>();
}

inline const float* to_read(OptionalInput tensor, const char* name, Input like) {
  return tensor ? to_read(*tensor, name, like) : nullptr;
}

inline float* to_write(Output tensor, const char* name, Input like) {
  to_read(tensor, name, like);
  return tensor.mutable_data_ptr<float>();
}

inline Result result_like(Input like) { return at::empty(like.sizes(), like.options()); }
inline float* data_of(const Result& result) { return result.mutable_data_ptr<float>(); }
inline int64_t count_of(Input tensor) { return tensor.numel(); }
