#include <bench/kernels.h>

#include "arithmetic.h"

namespace bench::kernels {

void nothing_cpu(const opmux::Tensor& /*a*/, const opmux::Tensor& /*b*/, const opmux::Tensor& /*out*/) {}

void add_cpu(const opmux::Tensor& a, const opmux::Tensor& b, const opmux::Tensor& out) {
  add_floats(out.mutable_data<float>(), a.data<float>(), b.data<float>(), a.numel());
}

}  // namespace bench::kernels
