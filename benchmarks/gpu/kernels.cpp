#include <launch/kernels.h>

#include "add.h"

namespace launch::kernels {

using opmux::Tensor;

void add_out_gpu(const Tensor& a, const Tensor& b, const Tensor& out) {
  launch_add(a.data<float>(), b.data<float>(), out.mutable_data<float>(), out.numel(), opmux::gpu::stream());
}

Tensor add_gpu(const Tensor& a, const Tensor& b) {
  Tensor out = opmux::empty(a.sizes(), a.dtype(), a.device());
  add_out_gpu(a, b, out);
  return out;
}

void bare_launches_gpu(const Tensor& a, const Tensor& b, const Tensor& out, int64_t count) {
  const float* first = a.data<float>();
  const float* second = b.data<float>();
  float* sum = out.mutable_data<float>();
  const auto stream = opmux::gpu::stream();
  for (int64_t i = 0; i < count; ++i) launch_add(first, second, sum, out.numel(), stream);
}

}  // namespace launch::kernels
