// All that one source needs to build for both CUDA and HIP. The build defines OPMUX_GPU_CUDA or OPMUX_GPU_ROCM.
#pragma once

#include <opmux/dtype.h>
#include <opmux/gpu/devices.h>
#include <opmux/gpu/stream_guard.h>

// OPMUX_GPU_NAME(MemsetAsync) is cudaMemsetAsync or hipMemsetAsync.
#if defined(OPMUX_GPU_CUDA)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#define OPMUX_GPU_NAME(name) cuda##name
#elif defined(OPMUX_GPU_ROCM)
#include <hip/hip_runtime.h>
// These two need the one above.
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#define OPMUX_GPU_NAME(name) hip##name
#else
#error "<opmux/gpu/runtime.h> needs a build with -DOPMUX_GPU=CUDA or ROCM; list this file under GPU_SOURCES"
#endif

#pragma GCC visibility push(hidden)

namespace opmux::gpu {

using Stream = OPMUX_GPU_NAME(Stream_t);
using Status = OPMUX_GPU_NAME(Error_t);

// Both vendors' types convert to and from float with static_cast.
using Half = __half;
#ifdef OPMUX_GPU_CUDA
using BFloat16 = __nv_bfloat16;
inline constexpr int kMaxWarpSize = 32;
#else
using BFloat16 = hip_bfloat16;
inline constexpr int kMaxWarpSize = 64;
#endif

namespace detail {
Stream stream_for_launch();
[[noreturn]] void fail(Status status, const char* action);
}  // namespace detail

/// The caller's current stream on the current device. Do not cache it between calls.
inline Stream stream() {
  const Stream current = detail::stream_for_launch();  // NOLINT(misc-misplaced-const)
#if defined(OPMUX_GPU_CUDA) && defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
  // With this macro, null would mean the per-thread stream, but the caller means the legacy default stream.
  if (current == nullptr) return cudaStreamLegacy;
#endif
  return current;
}

/// Throws opmux::Error for a call of the vendor's runtime that failed. The message reads "cannot <action>: <cause>".
inline void check(Status status, const char* action = "call the GPU runtime") {
  if (OPMUX_DETAIL_UNLIKELY(status != OPMUX_GPU_NAME(Success))) detail::fail(status, action);
}

/// The current device's warp size: 32, or 64 on most of AMD's. In a kernel, use the built-in `warpSize`.
int warp_size();

#if defined(__CUDACC__) || defined(__HIPCC__)
/// The value of the lane whose number is this lane's xor `mask`. The whole warp must call it.
template <class T>
__device__ T shuffle_xor(T value, int mask) {
#ifdef OPMUX_GPU_CUDA
  return __shfl_xor_sync(~0U, value, mask);
#else
  return __shfl_xor(value, mask);
#endif
}
#endif

}  // namespace opmux::gpu

#pragma GCC visibility pop

namespace opmux::detail {

// For Tensor::data<gpu::Half>() and the like.
template <>
constexpr DType find_dtype<gpu::Half>() {
  return DType::Float16;
}
template <>
constexpr DType find_dtype<gpu::BFloat16>() {
  return DType::BFloat16;
}

}  // namespace opmux::detail
