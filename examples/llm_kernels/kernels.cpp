#include <llm/kernels.h>
#include <opmux/parallel.h>

#include "arithmetic.h"

namespace llm::kernels {

using opmux::Tensor;

/// Shares the rows among threads, if each then has enough elements to be worth waking.
template <class Function>
static void for_each_row(int64_t rows, int64_t width, Function function) {
  constexpr int64_t kElementsPerThread = 1 << 14;
  opmux::parallel_for(0, rows, kElementsPerThread / (width + 1), [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) function(row);
  });
}

template <class T>
void silu_and_mul_cpu(const Tensor& out, const Tensor& x) {
  const int64_t width = out.size(-1);
  for_each_row(count_rows(out), width, [&](int64_t row) {
    const T* gate = x.data<T>() + row * 2 * width;
    T* result = out.mutable_data<T>() + row * width;
    for (int64_t i = 0; i < width; ++i) result[i] = silu(gate[i]) * gate[width + i];
  });
}
OPMUX_INSTANTIATE(silu_and_mul_cpu);

template <class T>
void fused_add_rms_norm_cpu(const Tensor& x, const Tensor& residual, const Tensor& weight, double epsilon) {
  const int64_t width = x.size(-1);
  const T* weights = weight.data<T>();
  for_each_row(count_rows(x), width, [&](int64_t row) {
    T* values = x.mutable_data<T>() + row * width;
    T* sums = residual.mutable_data<T>() + row * width;
    float squares = 0;
    for (int64_t i = 0; i < width; ++i) {
      sums[i] = sums[i] + values[i];
      squares += sums[i] * sums[i];
    }
    const float scale = inverse_rms(squares, width, static_cast<float>(epsilon));
    for (int64_t i = 0; i < width; ++i) values[i] = sums[i] * scale * weights[i];
  });
}
OPMUX_INSTANTIATE(fused_add_rms_norm_cpu);

template <class T>
void rotary_embedding_cpu(const Tensor& positions, const Tensor& query, const std::optional<Tensor>& key, double base,
                          const std::optional<Tensor>& frequencies) {
  const int64_t pairs = query.size(2) / 2;
  const Heads<T> queries = Heads<T>::of(query);
  const Heads<T> keys = Heads<T>::of(key);
  const Frequencies rates = Frequencies::of(frequencies, base);
  for_each_row(query.size(0), query.size(1) * query.size(2), [&](int64_t token) {
    for (int64_t pair = 0; pair < pairs; ++pair) {
      const Rotation rotation(positions.data<int64_t>()[token], rates.at(pair, pairs));
      queries.rotate(token, pair, pairs, rotation);
      keys.rotate(token, pair, pairs, rotation);
    }
  });
}
OPMUX_INSTANTIATE(rotary_embedding_cpu);

}  // namespace llm::kernels
