// The kernels for CUDA and ROCm. Each `__global__` function is followed by the host function that ops.yaml names,
// which launches it. A block takes one row, token or head at a time.
#include <llm/kernels.h>
#include <opmux/gpu/runtime.h>

#include "arithmetic.h"
#include "attention.h"
#include "gpu.h"

namespace llm::kernels {

template <class T, int kCount>
__global__ void gate_rows(Accessor<T, 2> out, Accessor<const T, 2> x) {
  using Items = Pack<T, kCount>;
  const int64_t packs = out.size(1) / kCount;
  for (int64_t row = blockIdx.x; row < x.size(0); row += gridDim.x) {
    const auto* inputs = reinterpret_cast<const Items*>(x[row].data());
    auto* results = reinterpret_cast<Items*>(out[row].data());
    for (int64_t i = threadIdx.x; i < packs; i += kThreads) {
      Items gate = inputs[i];
      const Items up = inputs[packs + i];
#pragma unroll
      for (int j = 0; j < kCount; ++j) gate.items[j] = silu(gate.items[j]) * up.items[j];
      results[i] = gate;
    }
  }
}

template <class T>
void silu_and_mul_gpu(const Tensor& out, const Tensor& x) {
  for_each_matrix(out, x, [](const Tensor& out_matrix, const Tensor& x_matrix) {
    const auto launch = [&](auto count) {
      gate_rows<T, decltype(count)::value><<<blocks_for(x_matrix.size(0)), kThreads, 0, stream()>>>(
          out_matrix.mutable_accessor<T, 2>(), x_matrix.accessor<T, 2>());
    };
    with_widest_pack<T>(launch, out_matrix, x_matrix);
  });
}
OPMUX_INSTANTIATE(silu_and_mul_gpu);

/// A thread keeps its first packs in registers between the two passes. That covers 8192 halves, and the rest of a
/// longer row is read again.
template <class T, int kCount>
__global__ void normalise_rows(Accessor<T, 2> x, Accessor<T, 2> residual, const T* weights, float epsilon) {
  using Items = Pack<T, kCount>;
  constexpr int kKept = 4;
  const int64_t packs = x.size(1) / kCount;
  const int64_t first = threadIdx.x;
  for (int64_t row = blockIdx.x; row < x.size(0); row += gridDim.x) {
    auto* values = reinterpret_cast<Items*>(x[row].data());
    auto* sums = reinterpret_cast<Items*>(residual[row].data());
    float squares = 0;
    const auto add = [&](int64_t i) {
      Items sum = sums[i];
      const Items value = values[i];
#pragma unroll
      for (int j = 0; j < kCount; ++j) {
        sum.items[j] += value.items[j];
        squares += sum.items[j] * sum.items[j];
      }
      sums[i] = sum;
      return sum;
    };
    Items kept[kKept] = {};
#pragma unroll
    for (int k = 0; k < kKept; ++k) {
      if (first + k * kThreads < packs) kept[k] = add(first + k * kThreads);
    }
    for (int64_t i = first + kKept * kThreads; i < packs; i += kThreads) add(i);

    const float scale = inverse_rms(block_sum(squares), x.size(1), epsilon);
    const auto normalise = [&](int64_t i, Items sum) {
      const Items weight = reinterpret_cast<const Items*>(weights)[i];
#pragma unroll
      for (int j = 0; j < kCount; ++j) sum.items[j] = sum.items[j] * scale * weight.items[j];
      values[i] = sum;
    };
#pragma unroll
    for (int k = 0; k < kKept; ++k) {
      if (first + k * kThreads < packs) normalise(first + k * kThreads, kept[k]);
    }
    for (int64_t i = first + kKept * kThreads; i < packs; i += kThreads) normalise(i, sums[i]);
  }
}

template <class T>
void fused_add_rms_norm_gpu(const Tensor& x, const Tensor& residual, const Tensor& weight, double epsilon) {
  for_each_matrix(x, residual, [&](const Tensor& x_matrix, const Tensor& residual_matrix) {
    const auto launch = [&](auto count) {
      normalise_rows<T, decltype(count)::value><<<blocks_for(x_matrix.size(0)), kThreads, 0, stream()>>>(
          x_matrix.mutable_accessor<T, 2>(), residual_matrix.mutable_accessor<T, 2>(), weight.data<T>(),
          static_cast<float>(epsilon));
    };
    with_widest_pack<T>(launch, x_matrix, residual_matrix, weight);
  });
}
OPMUX_INSTANTIATE(fused_add_rms_norm_gpu);

template <class T>
__global__ void rotate_tokens(Rotary<T> rotary) {
  for (int64_t token = blockIdx.x; token < rotary.tokens(); token += gridDim.x) {
    for (int64_t pair = threadIdx.x; pair < rotary.pairs(); pair += kThreads) rotary.rotate(token, pair);
  }
}

template <class T>
void rotary_embedding_gpu(const Tensor& positions, const Tensor& query, const std::optional<Tensor>& key, double base,
                          const std::optional<Tensor>& frequencies) {
  const Rotary<T> rotary(positions, query, key, base, frequencies);
  rotate_tokens<T><<<blocks_for(rotary.tokens()), kThreads, 0, stream()>>>(rotary);
}
OPMUX_INSTANTIATE(rotary_embedding_gpu);

static __device__ float block_max(float value) {
  return block_reduce(value, [](float a, float b) { return fmaxf(a, b); });
}

/// Takes a sequence in tiles of kThreads tokens. First each thread scores one token of the tile, and then each sums one
/// element of the head over the whole tile.
template <class Attention>
__global__ void attend(Attention attention) {
  __shared__ float weights[kThreads];
  const int thread = static_cast<int>(threadIdx.x);
  const bool has_element = thread < attention.head_size();
  for (int64_t index = blockIdx.x; index < attention.task_count(); index += gridDim.x) {
    const auto task = attention.task(index);
    OnlineSoftmax softmax;
    float total_weight = 0;
    float sum = 0;
    for (int64_t first = 0; first < task.length; first += kThreads) {
      const int64_t count = task.length - first < kThreads ? task.length - first : kThreads;
      const float score = thread < count ? attention.score(task, first + thread) : -INFINITY;
      // Each reduction is also a barrier, so no thread writes the weights while another reads them.
      const float decay = softmax.admit(block_max(score));
      weights[thread] = softmax.weight(score);
      total_weight = total_weight * decay + block_sum(weights[thread]);
      sum *= decay;
      for (int i = 0; has_element && i < count; ++i) sum += weights[i] * attention.value(task, first + i)[thread];
    }
    if (has_element) attention.finish(task, thread, sum, total_weight);
  }
}

template <class T, int kHeadSize, int kBlockSize, CacheDtype kCacheDtype>
void paged_attention_gpu(const Tensor& query, const Tensor& key_cache, const Tensor& value_cache,
                         const Tensor& block_tables, const Tensor& lengths, double scale,
                         std::string_view /*cache_dtype*/, double key_scale, double value_scale, const Tensor& out) {
  using Attention = PagedAttention<T, kHeadSize, kBlockSize, kCacheDtype>;
  const Attention attention(query, key_cache, value_cache, block_tables, lengths, scale * key_scale, value_scale, out);
  attend<Attention><<<blocks_for(attention.task_count()), kThreads, 0, stream()>>>(attention);
}
OPMUX_INSTANTIATE(paged_attention_gpu);

/// block_reduce finds it by the type of its argument.
static __device__ Candidate shuffle_xor(Candidate own, int mask) {
  return {opmux::gpu::shuffle_xor(own.logit, mask), opmux::gpu::shuffle_xor(own.token, mask)};
}

/// The best candidate that follows `previous`. Its token is -1 if there is none.
template <class T>
__device__ Candidate next_candidate(Accessor<const T, 1> logits, Candidate previous) {
  Candidate next = {-INFINITY, -1};
  for (int64_t token = threadIdx.x; token < logits.size(0); token += kThreads) {
    const Candidate candidate = {logits[token], token};
    if (previous.precedes(candidate) && candidate.precedes(next)) next = candidate;
  }
  return block_reduce(next, [](Candidate a, Candidate b) { return a.precedes(b) ? a : b; });
}

/// One block reads the logits once for each token that it keeps, which suits the small k of sampling.
template <class T>
__global__ void select_tokens(Accessor<const T, 1> logits, int64_t k, float min_p, T* values, int64_t* tokens,
                              int64_t* count) {
  const Candidate best = next_candidate(logits, {INFINITY, -1});
  Candidate next = best;
  int64_t kept = 0;
  for (; kept < k && next.token >= 0 && next.is_likely_beside(best, min_p); ++kept) {
    if (threadIdx.x == 0) {
      values[kept] = next.logit;
      tokens[kept] = next.token;
    }
    next = next_candidate(logits, next);
  }
  if (threadIdx.x == 0) *count = kept;
}

template <class T>
int64_t top_k_gpu(const Tensor& logits, int64_t k, double min_p, const Tensor& values, const Tensor& tokens) {
  const Tensor count = opmux::empty({}, opmux::DType::Int64, logits.device());
  select_tokens<T><<<1, kThreads, 0, stream()>>>(logits.accessor<T, 1>(), k, static_cast<float>(min_p),
                                                 values.mutable_data<T>(), tokens.mutable_data<int64_t>(),
                                                 count.mutable_data<int64_t>());
  return *count.to(opmux::Device()).data<int64_t>();  // The copy to the CPU waits for the stream.
}
OPMUX_INSTANTIATE(top_k_gpu);

}  // namespace llm::kernels
