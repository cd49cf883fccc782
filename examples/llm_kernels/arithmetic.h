// What the CPU and GPU kernels share. All of it is done in float, whatever the tensors store.
#pragma once

#include <opmux/tensor.h>

#include <cmath>
#include <optional>

#if defined(__CUDACC__) || defined(__HIPCC__)
#define LLM_ANYWHERE __host__ __device__
#else
#define LLM_ANYWHERE
#endif

namespace llm {

/// The product of all sizes but the last.
inline int64_t count_rows(const opmux::Tensor& tensor) {
  return tensor.numel() == 0 ? 0 : tensor.numel() / tensor.size(-1);
}

LLM_ANYWHERE inline float silu(float x) { return x / (1 + expf(-x)); }

LLM_ANYWHERE inline float inverse_rms(float sum_of_squares, int64_t count, float epsilon) {
  return 1 / sqrtf(sum_of_squares / static_cast<float>(count) + epsilon);
}

/// The angle by which each pair turns from one position to the next: from the caller's table, or else a power of
/// `base`.
struct Frequencies {
  static Frequencies of(const std::optional<opmux::Tensor>& table, double base) {
    return {table ? table->data<float>() : nullptr, static_cast<float>(base)};
  }

  LLM_ANYWHERE float at(int64_t pair, int64_t pairs) const {
    return table ? table[pair] : powf(base, -static_cast<float>(pair) / static_cast<float>(pairs));
  }

  const float* table;
  float base;
};

struct Rotation {
  LLM_ANYWHERE Rotation(int64_t position, float frequency) {
    const float angle = static_cast<float>(position) * frequency;
    cos = cosf(angle);
    sin = sinf(angle);
  }

  float cos;
  float sin;
};

/// A [tokens, heads, 2 * pairs] tensor, as a plain value that a GPU kernel can take. An absent one has no heads.
template <class T>
struct Heads {
  static Heads of(const std::optional<opmux::Tensor>& tensor) {
    if (!tensor) return {};
    return {tensor->mutable_data<T>(), tensor->size(1), tensor->stride(0), tensor->stride(1), tensor->stride(2)};
  }

  LLM_ANYWHERE void rotate(int64_t token, int64_t pair, int64_t pairs, Rotation by) const {
    for (int64_t head = 0; head < count; ++head) {
      T* first = data + token * token_stride + head * head_stride + pair * element_stride;
      T* second = first + pairs * element_stride;
      const float x = *first;
      const float y = *second;
      *first = x * by.cos - y * by.sin;
      *second = y * by.cos + x * by.sin;
    }
  }

  T* data;
  int64_t count;
  int64_t token_stride;
  int64_t head_stride;
  int64_t element_stride;
};

}  // namespace llm
