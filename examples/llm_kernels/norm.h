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

/// The inputs as a plain value, which a GPU kernel can take.
///
/// A row may be shared among `threads`. Each then takes the elements from its own index on, and `sum` adds up one
/// number from each of them.
template <class T>
struct Norm {
  using Number = Real<T>;

  Norm(const Tensor& input, const Tensor& weights, double small_number)
      : x(input.data<T>()),
        weight(weights.data<T>()),
        width(weights.numel()),
        rows(width != 0 ? input.numel() / width : 0),
        epsilon(static_cast<Number>(small_number)) {}

  template <class Threads>
  LLM_ANYWHERE void forward(int64_t row, T* y, Threads threads) const {
    const int64_t start = row * width;
    const Number s = scale(start, threads);
    for (int64_t i = threads.index(); i < width; i += threads.count()) y[start + i] = x[start + i] * s * weight[i];
  }

  /// Returns s, which the gradient of the weights needs too.
  template <class Threads>
  LLM_ANYWHERE Number backward(int64_t row, const T* grad_y, T* grad_x, Threads threads) const {
    const int64_t start = row * width;
    const Number s = scale(start, threads);
    const auto g = [&](int64_t i) { return static_cast<Number>(grad_y[start + i]) * weight[i]; };
    Number products = 0;
    for (int64_t i = threads.index(); i < width; i += threads.count()) products += g(i) * x[start + i];
    const Number slope = s * s * threads.sum(products) / static_cast<Number>(width);
    for (int64_t i = threads.index(); i < width; i += threads.count())
      grad_x[start + i] = s * (g(i) - x[start + i] * slope);
    return s;
  }

  /// It sums the rows in order, so that the result is reproducible.
  LLM_ANYWHERE T weight_gradient(int64_t column, const T* grad_y, const Number* scales) const {
    Number sum = 0;
    for (int64_t row = 0; row < rows; ++row)
      sum += scales[row] * grad_y[row * width + column] * x[row * width + column];
    return static_cast<T>(sum);
  }

  template <class Threads>
  LLM_ANYWHERE Number scale(int64_t start, Threads threads) const {
    Number squares = 0;
    for (int64_t i = threads.index(); i < width; i += threads.count())
      squares += static_cast<Number>(x[start + i]) * x[start + i];
    return 1 / std::sqrt(threads.sum(squares) / static_cast<Number>(width) + epsilon);
  }

  const T* x;
  const T* weight;
  int64_t width;
  int64_t rows;
  Number epsilon;
};

}  // namespace llm::kernels
