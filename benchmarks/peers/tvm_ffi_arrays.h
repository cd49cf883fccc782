// Tensors in tvm-ffi, checked by hand. A view does not say whether it may be written.
#pragma once

#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>

#include <algorithm>
#include <cstdlib>

namespace ffi = tvm::ffi;

using Input = const ffi::TensorView&;
using OptionalInput = const ffi::Optional<ffi::TensorView>&;
using Output = const ffi::TensorView&;
using Result = ffi::Tensor;
using Integers = const ffi::Array<int64_t>&;
using Text = const ffi::String&;

inline constexpr DLDataType kFloat32{kDLFloat, 32, 1};

inline void require_rank(Input tensor, const char* name, int rank) {
  TVM_FFI_CHECK(tensor.ndim() == rank, ValueError) << name << " has the wrong rank";
}

inline float* to_read(Input tensor, const char* name, Input like) {
  TVM_FFI_CHECK(tensor.device().device_type == kDLCPU, ValueError) << name << " is not on the CPU";
  TVM_FFI_CHECK(tensor.dtype() == kFloat32, ValueError) << name << " is not float32";
  TVM_FFI_CHECK(tensor.IsContiguous(), ValueError) << name << " is not contiguous";
  TVM_FFI_CHECK(std::ranges::equal(tensor.shape(), like.shape()), ValueError) << name << " has the wrong shape";
  return static_cast<float*>(tensor.data_ptr());
}

inline const float* to_read(OptionalInput tensor, const char* name, Input like) {
  return tensor.has_value() ? to_read(tensor.value(), name, like) : nullptr;
}

inline float* to_write(Output tensor, const char* name, Input like) { return to_read(tensor, name, like); }

/// Allocates with malloc, since NumPy, unlike torch, lends tvm-ffi no allocator.
inline Result empty(ffi::ShapeView shape) {
  struct Allocator {
    void AllocData(DLTensor* tensor) { tensor->data = std::malloc(ffi::GetDataSize(*tensor)); }
    void FreeData(DLTensor* tensor) { std::free(tensor->data); }
  };
  return Result::FromNDAlloc(Allocator(), shape, kFloat32, {kDLCPU, 0});
}

inline Result result_like(Input like) { return empty(like.shape()); }
inline float* data_of(const Result& result) { return static_cast<float*>(result.data_ptr()); }
inline int64_t count_of(Input tensor) { return tensor.numel(); }
