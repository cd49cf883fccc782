// Enough of CUDA's language for a C++ compiler to build the kernels. Each thread of a block is a coroutine.
#pragma once

#include <opmux/gpu/runtime.h>

#include <functional>
#include <tuple>

// One block runs at a time.
#undef __shared__
#define __shared__ static
#undef __launch_bounds__
#define __launch_bounds__(threads)

inline uint3 threadIdx;
inline uint3 blockIdx;
inline dim3 blockDim;
inline dim3 gridDim;
inline constexpr int warpSize = 32;

/// Lets each other thread of the block run up to its next barrier.
void __syncthreads();

namespace opmux::gpu {

/// Here the whole block must call it, not just the warp.
template <class T>
T shuffle_xor(T value, int mask) {
  static T lanes[1024];
  lanes[threadIdx.x] = value;
  __syncthreads();
  const T theirs = lanes[threadIdx.x ^ mask];
  __syncthreads();
  return theirs;
}

}  // namespace opmux::gpu

namespace emulation {

/// Runs `body` on each thread of each block: now, or in each replay of the graph that `stream` is capturing.
void launch(unsigned blocks, unsigned threads, opmux::gpu::Stream stream, const std::function<void()>& body);

template <class... Arguments>
struct Call {
  unsigned blocks;
  unsigned threads;
  opmux::gpu::Stream stream;
  std::tuple<Arguments...> arguments;
};

/// `kernel<<<configuration>>>(arguments)` has been rewritten as `kernel | Launch(configuration)(arguments)`.
class Launch {
 public:
  Launch(unsigned blocks, unsigned threads, size_t /*shared_bytes*/, opmux::gpu::Stream stream)
      : blocks_(blocks), threads_(threads), stream_(stream) {}

  template <class... Arguments>
  Call<Arguments...> operator()(Arguments... arguments) const {
    return {blocks_, threads_, stream_, {arguments...}};
  }

 private:
  unsigned blocks_;
  unsigned threads_;
  opmux::gpu::Stream stream_;
};

template <class... Parameters, class... Arguments>
void operator|(void (*kernel)(Parameters...), const Call<Arguments...>& call) {
  launch(call.blocks, call.threads, call.stream, [=] { std::apply(kernel, call.arguments); });
}

}  // namespace emulation
