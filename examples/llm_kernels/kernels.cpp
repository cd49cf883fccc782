// The CPU kernels. Each is a template on the dtypes and constants of its entry in ops.yaml.
#include <llm/kernels.h>

#include <algorithm>
#include <vector>

#include "arithmetic.h"
#include "attention.h"
#include "threads.h"

namespace llm::kernels {

template <class T>
void silu_and_mul_cpu(const Tensor& out, const Tensor& x) {
  const int64_t width = out.size(-1);
  for_each_matrix(out, x, [&](const Tensor& out_matrix, const Tensor& x_matrix) {
    const auto out_rows = out_matrix.mutable_accessor<T, 2>();
    const auto x_rows = x_matrix.accessor<T, 2>();
    for_each_item(x_rows.size(0), width, [&](int64_t row) {
      const T* gate = x_rows[row].data();
      T* result = out_rows[row].data();
      for (int64_t i = 0; i < width; ++i) result[i] = silu(gate[i]) * gate[width + i];
    });
  });
}
OPMUX_INSTANTIATE(silu_and_mul_cpu);

template <class T>
void fused_add_rms_norm_cpu(const Tensor& x, const Tensor& residual, const Tensor& weight, double epsilon) {
  const int64_t width = x.size(-1);
  const T* weights = weight.data<T>();
  for_each_matrix(x, residual, [&](const Tensor& x_matrix, const Tensor& residual_matrix) {
    const auto x_rows = x_matrix.mutable_accessor<T, 2>();
    const auto residual_rows = residual_matrix.mutable_accessor<T, 2>();
    for_each_item(x_rows.size(0), width, [&](int64_t row) {
      T* values = x_rows[row].data();
      T* sums = residual_rows[row].data();
      float squares = 0;
      for (int64_t i = 0; i < width; ++i) {
        sums[i] += values[i];
        squares += sums[i] * sums[i];
      }
      const float scale = inverse_rms(squares, width, static_cast<float>(epsilon));
      for (int64_t i = 0; i < width; ++i) values[i] = sums[i] * scale * weights[i];
    });
  });
}
OPMUX_INSTANTIATE(fused_add_rms_norm_cpu);

template <class T>
void rotary_embedding_cpu(const Tensor& positions, const Tensor& query, const std::optional<Tensor>& key, double base,
                          const std::optional<Tensor>& frequencies) {
  const Rotary<T> rotary(positions, query, key, base, frequencies);
  for_each_item(rotary.tokens(), query.size(1) * query.size(2), [&](int64_t token) {
    for (int64_t pair = 0; pair < rotary.pairs(); ++pair) rotary.rotate(token, pair);
  });
}
OPMUX_INSTANTIATE(rotary_embedding_cpu);

template <class T, int kHeadSize, int kBlockSize, CacheDtype kCacheDtype>
void paged_attention_cpu(const Tensor& query, const Tensor& key_cache, const Tensor& value_cache,
                         const Tensor& block_tables, const Tensor& lengths, double scale,
                         std::string_view /*cache_dtype*/, double key_scale, double value_scale, const Tensor& out) {
  const PagedAttention<T, kHeadSize, kBlockSize, kCacheDtype> attention(query, key_cache, value_cache, block_tables,
                                                                        lengths, scale * key_scale, value_scale, out);
  const int64_t most_tokens = block_tables.size(1) * key_cache.size(1);
  for_each_item(attention.task_count(), most_tokens * attention.head_size(), [&](int64_t index) {
    const auto task = attention.task(index);
    OnlineSoftmax softmax;
    float total_weight = 0;
    float sums[kMaxHeadSize] = {};
    for (int64_t token = 0; token < task.length; ++token) {
      const float score = attention.score(task, token);
      const float decay = softmax.admit(score);
      const float weight = softmax.weight(score);
      const auto* value = attention.value(task, token);
      total_weight = total_weight * decay + weight;
      for (int i = 0; i < attention.head_size(); ++i) sums[i] = sums[i] * decay + weight * value[i];
    }
    for (int i = 0; i < attention.head_size(); ++i) attention.finish(task, i, sums[i], total_weight);
  });
}
OPMUX_INSTANTIATE(paged_attention_cpu);

template <class T>
int64_t top_k_cpu(const Tensor& logits, int64_t k, double min_p, const Tensor& values, const Tensor& tokens) {
  const auto all = logits.accessor<T, 1>();
  std::vector<Candidate> ranking;
  for (int64_t token = 0; token < all.size(0); ++token) {
    if (all[token] > -INFINITY) ranking.push_back({all[token], token});
  }
  const int64_t most = std::min(k, static_cast<int64_t>(ranking.size()));
  std::partial_sort(ranking.begin(), ranking.begin() + most, ranking.end(),
                    [](Candidate a, Candidate b) { return a.precedes(b); });
  int64_t kept = 0;
  for (; kept < most && ranking[kept].is_likely_beside(ranking[0], static_cast<float>(min_p)); ++kept) {
    values.mutable_data<T>()[kept] = ranking[kept].logit;
    tokens.mutable_data<int64_t>()[kept] = ranking[kept].token;
  }
  return kept;
}
OPMUX_INSTANTIATE(top_k_cpu);

}  // namespace llm::kernels
