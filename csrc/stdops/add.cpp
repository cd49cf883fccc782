// Elementwise addition on the CPU.
#include <opmux/strided.h>
#include <stdops/kernels.h>

#include "elements.h"

namespace stdops::kernels {
namespace {

/// Whether one flat index serves all three. An input with as many elements as the output is not broadcast.
bool is_flat(const opmux::Tensor& out, const opmux::Tensor& a, const opmux::Tensor& b) {
  return out.is_contiguous() && a.is_contiguous() && b.is_contiguous() && a.numel() == out.numel() &&
         b.numel() == out.numel();
}

// Out of line, so that a small flat call does not pay for this one's stack frame.
template <class Visit>
[[gnu::noinline]] void for_each_broadcast(Visit visit, const opmux::Tensor& out, const opmux::Tensor& a,
                                          const opmux::Tensor& b) {
  opmux::for_each_offset(visit, out, opmux::broadcast_to(a, out.sizes()), opmux::broadcast_to(b, out.sizes()));
}

}  // namespace

template <class T>
void add_cpu(const opmux::Tensor& self, const opmux::Tensor& other, const opmux::Scalar& alpha,
             const opmux::Tensor& out) {
  const T* a = self.data<T>();
  const T* b = other.data<T>();
  T* sum = out.mutable_data<T>();
  const SumOf<T> scale = as_sum<T>(alpha);
  const auto add = [=](int64_t o, int64_t i, int64_t j) { sum[o] = a[i] + scale * b[j]; };
  if (!is_flat(out, self, other)) return for_each_broadcast(add, out, self, other);
  for (int64_t i = 0, count = out.numel(); i < count; ++i) add(i, i, i);
}
OPMUX_INSTANTIATE(add_cpu);

template <class T>
void add_scalar_cpu(const opmux::Tensor& self, const opmux::Scalar& other, const opmux::Scalar& alpha,
                    const opmux::Tensor& out) {
  const T* a = self.data<T>();
  T* sum = out.mutable_data<T>();
  const SumOf<T> term = as_sum<T>(alpha) * as_sum<T>(other);
  opmux::for_each_offset([=](int64_t o, int64_t i) { sum[o] = a[i] + term; }, out, self);
}
OPMUX_INSTANTIATE(add_scalar_cpu);

template <class T>
opmux::Tensor scale_cpu(const opmux::Tensor& self, const opmux::Scalar& alpha) {
  opmux::Tensor out = opmux::empty(self.sizes(), self.dtype());
  const T* a = self.data<T>();
  T* product = out.mutable_data<T>();
  const SumOf<T> scale = as_sum<T>(alpha);
  opmux::for_each_offset([=](int64_t o, int64_t i) { product[o] = scale * a[i]; }, out, self);
  return out;
}
OPMUX_INSTANTIATE(scale_cpu);

}  // namespace stdops::kernels
