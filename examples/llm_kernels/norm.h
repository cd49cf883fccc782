// rms_norm and its backward, for the CPU and for GPUs. With s = 1 / rms(x) and g = grad_y * weight, in each row:
//
//     y = x * s * weight        grad_x = s * (g - x * s * s * mean(g * x))        grad_weight += grad_y * x * s
#pragma once

#include <type_traits>

#include "arithmetic.h"

namespace llm::kernels {

/// Only gradient checks need double.
template <class T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

/// The inputs as a plain value, which a GPU kernel can take. All tensors are read and written in packs of kCount.
///
/// The work may be shared among `threads`. Each then takes the packs from its own index on, and `sum` adds up one
/// number from each of them.
template <class T, int kCount = 1>
struct Norm {
  using Number = Real<T>;
  using Items = Pack<T, kCount>;

  Norm(const Tensor& input, const Tensor& weights, double small_number)
      : x(input.data<T>()),
        weight(weights.data<T>()),
        width(weights.numel()),
        packs(width / kCount),
        rows(width != 0 ? input.numel() / width : 0),
        epsilon(static_cast<Number>(small_number)) {}

  template <class Threads>
  LLM_ANYWHERE void forward(int64_t row, T* y, Threads threads) const {
    const Number s = scale(row, threads);
    for (int64_t i = threads.index(); i < packs; i += threads.count()) {
      Items value = load(x, row, i);
      const Items w = load(weight, 0, i);
      for (int j = 0; j < kCount; ++j) value.items[j] = value.items[j] * s * w.items[j];
      store(y, row, i, value);
    }
  }

  /// Returns s, which the gradient of the weights needs too.
  template <class Threads>
  LLM_ANYWHERE Number backward(int64_t row, const T* grad_y, T* grad_x, Threads threads) const {
    const Number s = scale(row, threads);
    Number products = 0;
    for (int64_t i = threads.index(); i < packs; i += threads.count()) {
      const Items grad = load(grad_y, row, i);
      const Items w = load(weight, 0, i);
      const Items value = load(x, row, i);
      for (int j = 0; j < kCount; ++j) products += grad.items[j] * w.items[j] * value.items[j];
    }
    const Number slope = s * s * threads.sum(products) / static_cast<Number>(width);
    for (int64_t i = threads.index(); i < packs; i += threads.count()) {
      Items grad = load(grad_y, row, i);
      const Items w = load(weight, 0, i);
      const Items value = load(x, row, i);
      for (int j = 0; j < kCount; ++j) grad.items[j] = s * (grad.items[j] * w.items[j] - value.items[j] * slope);
      store(grad_x, row, i, grad);
    }
    return s;
  }

  /// One pack of the gradient. Here the threads share the rows. The order of the sum is fixed, so it is reproducible.
  template <class Threads>
  LLM_ANYWHERE void weight_gradient(int64_t i, const T* grad_y, const Number* scales, T* grad_weight,
                                    Threads threads) const {
    Number sums[kCount] = {};
    for (int64_t row = threads.index(); row < rows; row += threads.count()) {
      const Items grad = load(grad_y, row, i);
      const Items value = load(x, row, i);
      for (int j = 0; j < kCount; ++j) sums[j] += scales[row] * grad.items[j] * value.items[j];
    }
    Items total;
    for (int j = 0; j < kCount; ++j) total.items[j] = threads.sum(sums[j]);
    if (threads.index() == 0) store(grad_weight, 0, i, total);
  }

  template <class Threads>
  LLM_ANYWHERE Number scale(int64_t row, Threads threads) const {
    Number squares = 0;
    for (int64_t i = threads.index(); i < packs; i += threads.count()) {
      const Items value = load(x, row, i);
      for (int j = 0; j < kCount; ++j) squares += value.items[j] * value.items[j];
    }
    return 1 / std::sqrt(threads.sum(squares) / static_cast<Number>(width) + epsilon);
  }

  LLM_ANYWHERE Items load(const T* data, int64_t row, int64_t i) const {
    return reinterpret_cast<const Items*>(data)[row * packs + i];
  }
  LLM_ANYWHERE void store(T* data, int64_t row, int64_t i, Items value) const {
    reinterpret_cast<Items*>(data)[row * packs + i] = value;
  }

  const T* x;
  const T* weight;
  int64_t width;
  int64_t packs;
  int64_t rows;
  Number epsilon;
};

}  // namespace llm::kernels
