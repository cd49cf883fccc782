// What the GPU kernels share: the size of a block, reductions over it, and the choice of 16-byte loads.
#pragma once

#include <opmux/gpu/runtime.h>

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "arithmetic.h"
#include "attention.h"

namespace llm::kernels {

using opmux::gpu::shuffle_xor;
using opmux::gpu::stream;

inline constexpr int kThreads = kMaxHeadSize;  // Attention gives each element of a head its own thread.

inline unsigned blocks_for(int64_t items) { return static_cast<unsigned>(std::clamp<int64_t>(items, 1, 1 << 20)); }

/// Combines one value of each thread: in registers within a warp, and then through shared memory. All threads of the
/// block must call it, and each gets the result. It is also a barrier.
template <class Value, class Combine>
__device__ Value block_reduce(Value value, Combine combine) {
  __shared__ Value of_warps[kThreads / 32];  // A warp has 32 lanes, or 64 on AMD's GPUs.
  for (int mask = warpSize / 2; mask > 0; mask /= 2) value = combine(value, shuffle_xor(value, mask));
  if (threadIdx.x % warpSize == 0) of_warps[threadIdx.x / warpSize] = value;
  __syncthreads();
  Value result = of_warps[0];
  for (int warp = 1; warp < kThreads / warpSize; ++warp) result = combine(result, of_warps[warp]);
  __syncthreads();  // before the next call overwrites it
  return result;
}

template <class Number>
__device__ Number block_sum(Number value) {
  return block_reduce(value, [](Number a, Number b) { return a + b; });
}

/// The activation and the norms wait for memory, so a thread moves 16 bytes at a time if each row consists of whole,
/// aligned packs. Calls `launch` with the number of elements in a pack. Each tensor is a matrix, or is contiguous.
template <class T, class Launch, class... Tensors>
void with_widest_pack(const Launch& launch, const Tensors&... tensors) {
  constexpr int kCount = 16 / sizeof(T);
  const auto has_packs = [](const Tensor& rows) {
    return reinterpret_cast<uintptr_t>(rows.raw_data()) % 16 == 0 && rows.size(-1) % kCount == 0 &&
           (rows.is_contiguous() || rows.stride(0) % kCount == 0);
  };
  if ((has_packs(tensors) && ...)) return launch(std::integral_constant<int, kCount>());
  launch(std::integral_constant<int, 1>());
}

}  // namespace llm::kernels
