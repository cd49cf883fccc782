// rms_norm and its backward for CUDA and ROCm. A block is one warp, and takes one row at a time.
#include <llm/kernels.h>
#include <opmux/gpu/strided.h>

#include "norm.h"

namespace llm::kernels {
namespace {

using opmux::gpu::stream;
using opmux::gpu::warp_size;

struct Warp {
  __device__ int64_t index() const { return threadIdx.x; }
  __device__ int64_t count() const { return warpSize; }
  template <class Number>
  __device__ Number sum(Number value) const {
    for (int mask = warpSize / 2; mask > 0; mask /= 2) value += opmux::gpu::shuffle_xor(value, mask);
    return value;
  }
};

template <class T>
unsigned blocks_for(const Norm<T>& norm) {
  return static_cast<unsigned>(std::clamp<int64_t>(norm.rows, 1, 1 << 20));
}

template <class T>
__global__ void norm_rows(Norm<T> norm, T* y) {
  for (int64_t row = blockIdx.x; row < norm.rows; row += gridDim.x) norm.forward(row, y, Warp());
}

template <class T>
__global__ void norm_backward_rows(Norm<T> norm, const T* grad_y, T* grad_x, Real<T>* scales) {
  for (int64_t row = blockIdx.x; row < norm.rows; row += gridDim.x) {
    const Real<T> scale = norm.backward(row, grad_y, grad_x, Warp());
    if (threadIdx.x == 0) scales[row] = scale;
  }
}

template <class T>
struct SumColumn {
  __device__ void operator()(int64_t i) const { grad_weight[i] = norm.weight_gradient(i, grad_y, scales); }

  Norm<T> norm;
  const T* grad_y;
  const Real<T>* scales;
  T* grad_weight;
};

}  // namespace

template <class T>
Tensor rms_norm_gpu(const Tensor& x, const Tensor& weight, double epsilon) {
  const Norm<T> norm(x, weight, epsilon);
  Tensor y = rms_norm_results(x, weight, epsilon);
  norm_rows<T><<<blocks_for(norm), warp_size(), 0, stream()>>>(norm, y.mutable_data<T>());
  return y;
}
OPMUX_INSTANTIATE(rms_norm_gpu);

template <class T>
std::tuple<Tensor, Tensor> rms_norm_backward_gpu(const Tensor& grad_y, const Tensor& x, const Tensor& weight,
                                                 double epsilon) {
  const Norm<T> norm(x, weight, epsilon);
  const auto [grad_x, grad_weight] = rms_norm_backward_results(grad_y, x, weight, epsilon);
  const Tensor scratch = opmux::empty({norm.rows}, opmux::dtype_of<Real<T>>, x.device());
  Real<T>* scales = scratch.mutable_data<Real<T>>();
  const T* incoming = grad_y.data<T>();
  norm_backward_rows<T>
      <<<blocks_for(norm), warp_size(), 0, stream()>>>(norm, incoming, grad_x.template mutable_data<T>(), scales);
  opmux::gpu::for_each_offset(SumColumn<T>{norm, incoming, scales, grad_weight.template mutable_data<T>()},
                              grad_weight);
  return {grad_x, grad_weight};
}
OPMUX_INSTANTIATE(rms_norm_backward_gpu);

}  // namespace llm::kernels
