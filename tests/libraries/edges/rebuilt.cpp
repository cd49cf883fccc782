#include <rebuilt/kernels.h>

#include <algorithm>

opmux::Tensor rebuilt::kernels::three(const opmux::Tensor& x) {
  opmux::Tensor result = three_results(x);
  if (result.dtype() == opmux::DType::Int32) {
    std::fill_n(result.mutable_data<int32_t>(), result.numel(), 3);
  } else {
    std::fill_n(result.mutable_data<float>(), result.numel(), 3.0F);
  }
  return result;
}
