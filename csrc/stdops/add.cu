// Elementwise addition on a GPU.
#include <opmux/gpu/strided.h>
#include <stdops/kernels.h>

#include "elements.h"

namespace stdops::kernels {
namespace {

template <class T>
struct AddElement {
  __device__ void operator()(int64_t o, int64_t i, int64_t j) const { sum[o] = a[i] + scale * b[j]; }

  T* sum;
  const T* a;
  const T* b;
  SumOf<T> scale;
};

template <class T>
struct AddNumber {
  __device__ void operator()(int64_t o, int64_t i) const { sum[o] = a[i] + term; }

  T* sum;
  const T* a;
  SumOf<T> term;
};

template <class T>
struct ScaleElement {
  __device__ void operator()(int64_t o, int64_t i) const { product[o] = scale * a[i]; }

  T* product;
  const T* a;
  SumOf<T> scale;
};

}  // namespace

template <class T>
void add_gpu(const opmux::Tensor& self, const opmux::Tensor& other, const opmux::Scalar& alpha,
             const opmux::Tensor& out) {
  const AddElement<T> add{out.mutable_data<T>(), self.data<T>(), other.data<T>(), as_sum<T>(alpha)};
  opmux::gpu::for_each_offset(add, out, opmux::broadcast_to(self, out.sizes()),
                              opmux::broadcast_to(other, out.sizes()));
}
OPMUX_INSTANTIATE(add_gpu);

template <class T>
void add_scalar_gpu(const opmux::Tensor& self, const opmux::Scalar& other, const opmux::Scalar& alpha,
                    const opmux::Tensor& out) {
  const AddNumber<T> add{out.mutable_data<T>(), self.data<T>(), as_sum<T>(alpha) * as_sum<T>(other)};
  opmux::gpu::for_each_offset(add, out, self);
}
OPMUX_INSTANTIATE(add_scalar_gpu);

template <class T>
opmux::Tensor scale_gpu(const opmux::Tensor& self, const opmux::Scalar& alpha) {
  opmux::Tensor out = opmux::empty(self.sizes(), self.dtype(), self.device());
  opmux::gpu::for_each_offset(ScaleElement<T>{out.mutable_data<T>(), self.data<T>(), as_sum<T>(alpha)}, out, self);
  return out;
}
OPMUX_INSTANTIATE(scale_gpu);

}  // namespace stdops::kernels
