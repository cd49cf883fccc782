// What the CPU and GPU kernels share. All arithmetic is done in float, whatever the tensors store.
#pragma once

#include <opmux/tensor.h>

#include <cmath>
#include <optional>

#if defined(__CUDACC__) || defined(__HIPCC__)
#define LLM_ANYWHERE __host__ __device__
#else
#define LLM_ANYWHERE
#endif

namespace llm::kernels {

using opmux::Accessor;
using opmux::Tensor;

// Activation and norm

/// Neighbouring elements that one instruction loads or stores.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Pack {
  T items[kCount];
};

/// Calls `function` on matrices that cover two tensors whose sizes agree up to the last, so that a kernel needs only
/// one row stride for each. It is one call, unless a tensor has more than two dimensions and is not contiguous.
template <class Function>
void for_each_matrix(const Tensor& a, const Tensor& b, const Function& function) {
  if (a.numel() == 0) return;
  if (a.ndim() <= 2 || (a.is_contiguous() && b.is_contiguous())) {
    return function(a.view({-1, a.size(-1)}), b.view({-1, b.size(-1)}));
  }
  const int64_t shorter = a.size(0) <= a.size(1) ? 0 : 1;
  for (int64_t i = 0; i < a.size(shorter); ++i) for_each_matrix(a.select(shorter, i), b.select(shorter, i), function);
}

LLM_ANYWHERE inline float silu(float x) { return x / (1 + expf(-x)); }

LLM_ANYWHERE inline float inverse_rms(float sum_of_squares, int64_t count, float epsilon) {
  return 1 / sqrtf(sum_of_squares / static_cast<float>(count) + epsilon);
}

// Rotary embedding

/// The arguments of rotary_embedding as a plain value, which a GPU kernel can take.
template <class T>
class Rotary {
 public:
  Rotary(const Tensor& positions, const Tensor& query, const std::optional<Tensor>& key, double base,
         const std::optional<Tensor>& frequencies)
      : positions_(positions.accessor<int64_t, 1>()),
        query_(query.mutable_accessor<T, 3>()),
        key_(key ? key->mutable_accessor<T, 3>() : Accessor<T, 3>()),  // An absent key has no heads.
        frequencies_(frequencies ? frequencies->data<float>() : nullptr),
        base_(static_cast<float>(base)) {}

  LLM_ANYWHERE int64_t tokens() const { return query_.size(0); }
  LLM_ANYWHERE int64_t pairs() const { return query_.size(2) / 2; }

  /// Turns one pair in each of a token's heads.
  LLM_ANYWHERE void rotate(int64_t token, int64_t pair) const {
    const float angle = static_cast<float>(positions_[token]) * frequency(pair);
    const float cos = cosf(angle);
    const float sin = sinf(angle);
    rotate_heads(query_[token], pair, cos, sin);
    rotate_heads(key_[token], pair, cos, sin);
  }

 private:
  LLM_ANYWHERE float frequency(int64_t pair) const {
    return frequencies_ ? frequencies_[pair] : powf(base_, -static_cast<float>(pair) / static_cast<float>(pairs()));
  }

  LLM_ANYWHERE void rotate_heads(Accessor<T, 2> heads, int64_t pair, float cos, float sin) const {
    for (int64_t head = 0; head < heads.size(0); ++head) {
      const float x = heads[head][pair];
      const float y = heads[head][pairs() + pair];
      heads[head][pair] = x * cos - y * sin;
      heads[head][pairs() + pair] = y * cos + x * sin;
    }
  }

  Accessor<const int64_t, 1> positions_;
  Accessor<T, 3> query_;
  Accessor<T, 3> key_;
  const float* frequencies_;
  float base_;
};

// Top-k

struct Candidate {
  /// The greater logit comes first, and of equal ones the lower token. It is false for a NaN on either side.
  LLM_ANYWHERE bool precedes(Candidate other) const {
    return logit > other.logit || (logit == other.logit && token < other.token);
  }

  /// Probabilities are proportional to exp(logit), so their ratio needs no softmax.
  LLM_ANYWHERE bool is_likely_beside(Candidate best, float min_p) const {
    return logit == best.logit || expf(logit - best.logit) >= min_p;
  }

  float logit;
  int64_t token;
};

}  // namespace llm::kernels
