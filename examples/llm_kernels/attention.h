// What the CPU and GPU kernels of paged_attention share: where a token is in the cache, and the online softmax.
#pragma once

#include <llm/kernels.h>
#include <opmux/floats.h>

#include <cfloat>
#include <type_traits>

#include "arithmetic.h"

namespace llm::kernels {

/// ops.yaml refuses a greater one.
inline constexpr int kMaxHeadSize = 256;

/// A size that the compiler knows, unless this is the instance for `other`.
template <int kConstant>
LLM_ANYWHERE int constant_or(int64_t size) {
  return kConstant == opmux::kDynamic ? static_cast<int>(size) : kConstant;
}

/// The arguments of paged_attention as a plain value, which a GPU kernel can take. A task is one query head of one
/// sequence.
template <class T, int kHeadSize, int kBlockSize, CacheDtype kCacheDtype>
class PagedAttention {
 public:
  using Cached = std::conditional_t<kCacheDtype == CacheDtype::Fp8, opmux::Float8E4M3FN, T>;

  struct Task {
    int64_t sequence;
    int64_t key_head;
    int64_t length;
    const T* query;
    T* out;
  };

  PagedAttention(const Tensor& query, const Tensor& key_cache, const Tensor& value_cache, const Tensor& block_tables,
                 const Tensor& lengths, double score_scale, double value_scale, const Tensor& out)
      : query_(query.accessor<T, 3>()),
        keys_(key_cache.accessor<Cached, 4>()),
        values_(value_cache.accessor<Cached, 4>()),
        block_tables_(block_tables.accessor<int32_t, 2>()),
        lengths_(lengths.accessor<int32_t, 1>()),
        out_(out.mutable_accessor<T, 3>()),
        score_scale_(static_cast<float>(score_scale)),
        value_scale_(static_cast<float>(value_scale)) {}

  LLM_ANYWHERE int head_size() const { return constant_or<kHeadSize>(query_.size(2)); }
  LLM_ANYWHERE int64_t task_count() const { return query_.size(0) * query_.size(1); }

  LLM_ANYWHERE Task task(int64_t index) const {
    const int64_t sequence = index / query_.size(1);
    const int64_t head = index % query_.size(1);
    const int64_t group_size = query_.size(1) / keys_.size(2);
    return {sequence, head / group_size, lengths_[sequence], query_[sequence][head].data(),
            out_[sequence][head].data()};
  }

  LLM_ANYWHERE float score(const Task& task, int64_t token) const {
    const Cached* key = find(keys_, task, token);
    float product = 0;
    for (int i = 0; i < head_size(); ++i) product += task.query[i] * key[i];
    return product * score_scale_;
  }

  LLM_ANYWHERE const Cached* value(const Task& task, int64_t token) const { return find(values_, task, token); }

  /// Writes element `i` of the result, from the weighted sum of its values and the sum of the weights.
  LLM_ANYWHERE void finish(const Task& task, int i, float sum, float total_weight) const {
    task.out[i] = total_weight == 0 ? 0 : sum / total_weight * value_scale_;
  }

 private:
  /// This trusts the caller's block table, as the operator's doc says.
  LLM_ANYWHERE const Cached* find(const Accessor<const Cached, 4>& cache, const Task& task, int64_t token) const {
    const int block_size = constant_or<kBlockSize>(cache.size(1));
    const int32_t block = block_tables_[task.sequence][token / block_size];
    return cache[block][token % block_size][task.key_head].data();
  }

  Accessor<const T, 3> query_;
  Accessor<const Cached, 4> keys_;
  Accessor<const Cached, 4> values_;
  Accessor<const int32_t, 2> block_tables_;
  Accessor<const int32_t, 1> lengths_;
  Accessor<T, 3> out_;
  float score_scale_;
  float value_scale_;
};

/// Weights for a softmax in one pass. They are relative to the greatest score so far, so that none overflows.
class OnlineSoftmax {
 public:
  /// Call it before weighing a score. It returns the factor that brings sums of earlier weights up to date.
  LLM_ANYWHERE float admit(float score) {
    const float previous = greatest_;
    greatest_ = fmaxf(greatest_, score);
    return expf(previous - greatest_);
  }

  LLM_ANYWHERE float weight(float score) const { return expf(score - greatest_); }

 private:
  float greatest_ = -FLT_MAX;
};

}  // namespace llm::kernels
