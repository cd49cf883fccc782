// For CUDA and ROCm. A block takes one row or token at a time.
#include <llm/kernels.h>
#include <opmux/gpu/runtime.h>

#include <algorithm>

#include "arithmetic.h"

namespace llm::kernels {
namespace {

constexpr unsigned kThreads = 256;

unsigned blocks_for(int64_t rows) { return static_cast<unsigned>(std::clamp<int64_t>(rows, 1, 1 << 20)); }

/// All threads of the block must call it, and each gets the sum.
__device__ float block_sum(float value) {
  __shared__ float sums[kThreads];
  sums[threadIdx.x] = value;
  __syncthreads();
  for (unsigned half = kThreads / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    __syncthreads();
  }
  const float total = sums[0];
  __syncthreads();  // before the next call overwrites it
  return total;
}

template <class T>
__global__ void gate_rows(T* out, const T* x, int64_t rows, int64_t width) {
  for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
    const T* gate = x + row * 2 * width;
    for (int64_t i = threadIdx.x; i < width; i += kThreads) out[row * width + i] = silu(gate[i]) * gate[width + i];
  }
}

template <class T>
__global__ void normalise_rows(T* x, T* residual, const T* weights, int64_t rows, int64_t width, float epsilon) {
  for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
    T* values = x + row * width;
    T* sums = residual + row * width;
    float squares = 0;
    for (int64_t i = threadIdx.x; i < width; i += kThreads) {
      sums[i] = sums[i] + values[i];
      squares += sums[i] * sums[i];
    }
    const float scale = inverse_rms(block_sum(squares), width, epsilon);
    for (int64_t i = threadIdx.x; i < width; i += kThreads) values[i] = sums[i] * scale * weights[i];
  }
}

template <class T>
__global__ void rotate_tokens(const int64_t* positions, Heads<T> queries, Heads<T> keys, int64_t tokens, int64_t pairs,
                              Frequencies rates) {
  for (int64_t token = blockIdx.x; token < tokens; token += gridDim.x) {
    for (int64_t pair = threadIdx.x; pair < pairs; pair += kThreads) {
      const Rotation rotation(positions[token], rates.at(pair, pairs));
      queries.rotate(token, pair, pairs, rotation);
      keys.rotate(token, pair, pairs, rotation);
    }
  }
}

}  // namespace

using opmux::Tensor;

template <class T>
void silu_and_mul_gpu(const Tensor& out, const Tensor& x) {
  const int64_t rows = count_rows(out);
  gate_rows<T>
      <<<blocks_for(rows), kThreads, 0, opmux::gpu::stream()>>>(out.mutable_data<T>(), x.data<T>(), rows, out.size(-1));
}
OPMUX_INSTANTIATE(silu_and_mul_gpu);

template <class T>
void fused_add_rms_norm_gpu(const Tensor& x, const Tensor& residual, const Tensor& weight, double epsilon) {
  const int64_t rows = count_rows(x);
  normalise_rows<T><<<blocks_for(rows), kThreads, 0, opmux::gpu::stream()>>>(
      x.mutable_data<T>(), residual.mutable_data<T>(), weight.data<T>(), rows, x.size(-1), static_cast<float>(epsilon));
}
OPMUX_INSTANTIATE(fused_add_rms_norm_gpu);

template <class T>
void rotary_embedding_gpu(const Tensor& positions, const Tensor& query, const std::optional<Tensor>& key, double base,
                          const std::optional<Tensor>& frequencies) {
  const int64_t tokens = query.size(0);
  rotate_tokens<T><<<blocks_for(tokens), kThreads, 0, opmux::gpu::stream()>>>(
      positions.data<int64_t>(), Heads<T>::of(query), Heads<T>::of(key), tokens, query.size(2) / 2,
      Frequencies::of(frequencies, base));
}
OPMUX_INSTANTIATE(rotary_embedding_gpu);

}  // namespace llm::kernels
