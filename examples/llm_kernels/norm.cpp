// rms_norm and its backward on the CPU, where one thread takes a whole row.
#include "norm.h"

#include <llm/kernels.h>

#include <vector>

#include "threads.h"

namespace llm::kernels {
namespace {

struct OneThread {
  static int64_t index() { return 0; }
  static int64_t count() { return 1; }
  template <class Number>
  static Number sum(Number value) {
    return value;
  }
};

}  // namespace

template <class T>
Tensor rms_norm_cpu(const Tensor& x, const Tensor& weight, double epsilon) {
  const Norm<T> norm(x, weight, epsilon);
  Tensor y = rms_norm_results(x, weight, epsilon);
  T* out = y.mutable_data<T>();
  for_each_item(norm.rows, norm.width, [&](int64_t row) { norm.forward(row, out, OneThread()); });
  return y;
}
OPMUX_INSTANTIATE(rms_norm_cpu);

template <class T>
std::tuple<Tensor, Tensor> rms_norm_backward_cpu(const Tensor& grad_y, const Tensor& x, const Tensor& weight,
                                                 double epsilon) {
  const Norm<T> norm(x, weight, epsilon);
  auto results = rms_norm_backward_results(grad_y, x, weight, epsilon);
  const T* incoming = grad_y.data<T>();
  T* grad_x = std::get<0>(results).mutable_data<T>();
  T* grad_weight = std::get<1>(results).mutable_data<T>();
  std::vector<Real<T>> scales(norm.rows);
  for_each_item(norm.rows, norm.width,
                [&](int64_t row) { scales[row] = norm.backward(row, incoming, grad_x, OneThread()); });
  for_each_item(norm.width, norm.rows,
                [&](int64_t i) { norm.weight_gradient(i, incoming, scales.data(), grad_weight, OneThread()); });
  return results;
}
OPMUX_INSTANTIATE(rms_norm_backward_cpu);

}  // namespace llm::kernels
