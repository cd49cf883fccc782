// rms_norm and its backward for CUDA and ROCm. A block takes one row at a time, or one pack of the weights.
#include <llm/kernels.h>
#include <opmux/gpu/runtime.h>

#include "gpu.h"
#include "norm.h"

namespace llm::kernels {
namespace {

struct Block {
  __device__ int64_t index() const { return threadIdx.x; }
  __device__ int64_t count() const { return kThreads; }
  template <class Number>
  __device__ Number sum(Number value) const {
    return block_sum(value);
  }
};

template <class T, int kCount>
__global__ void norm_rows(Norm<T, kCount> norm, T* y) {
  for (int64_t row = blockIdx.x; row < norm.rows; row += gridDim.x) norm.forward(row, y, Block());
}

template <class T, int kCount>
__global__ void norm_backward_rows(Norm<T, kCount> norm, const T* grad_y, T* grad_x, Real<T>* scales) {
  for (int64_t row = blockIdx.x; row < norm.rows; row += gridDim.x) {
    const Real<T> scale = norm.backward(row, grad_y, grad_x, Block());
    if (threadIdx.x == 0) scales[row] = scale;
  }
}

template <class T, int kCount>
__global__ void norm_backward_columns(Norm<T, kCount> norm, const T* grad_y, const Real<T>* scales, T* grad_weight) {
  for (int64_t i = blockIdx.x; i < norm.packs; i += gridDim.x)
    norm.weight_gradient(i, grad_y, scales, grad_weight, Block());
}

}  // namespace

template <class T>
Tensor rms_norm_gpu(const Tensor& x, const Tensor& weight, double epsilon) {
  Tensor y = rms_norm_results(x, weight, epsilon);
  T* out = y.mutable_data<T>();
  const auto launch = [&](auto count) {
    constexpr int kCount = decltype(count)::value;
    const Norm<T, kCount> norm(x, weight, epsilon);
    norm_rows<T, kCount><<<blocks_for(norm.rows), kThreads, 0, stream()>>>(norm, out);
  };
  with_widest_pack<T>(launch, x, weight, y);
  return y;
}
OPMUX_INSTANTIATE(rms_norm_gpu);

template <class T>
std::tuple<Tensor, Tensor> rms_norm_backward_gpu(const Tensor& grad_y, const Tensor& x, const Tensor& weight,
                                                 double epsilon) {
  std::tuple<Tensor, Tensor> results = rms_norm_backward_results(grad_y, x, weight, epsilon);
  const T* incoming = grad_y.data<T>();
  T* grad_x = std::get<0>(results).mutable_data<T>();
  T* grad_weight = std::get<1>(results).mutable_data<T>();
  const int64_t rows = Norm<T>(x, weight, epsilon).rows;
  const Tensor scratch = opmux::empty({rows}, opmux::dtype_of<Real<T>>, x.device());
  Real<T>* scales = scratch.mutable_data<Real<T>>();
  const auto launch = [&](auto count) {
    constexpr int kCount = decltype(count)::value;
    const Norm<T, kCount> norm(x, weight, epsilon);
    norm_backward_rows<T, kCount><<<blocks_for(norm.rows), kThreads, 0, stream()>>>(norm, incoming, grad_x, scales);
    norm_backward_columns<T, kCount>
        <<<blocks_for(norm.packs), kThreads, 0, stream()>>>(norm, incoming, scales, grad_weight);
  };
  with_widest_pack<T>(launch, grad_y, x, weight, std::get<0>(results), std::get<1>(results));
  return results;
}
OPMUX_INSTANTIATE(rms_norm_backward_gpu);

}  // namespace llm::kernels
