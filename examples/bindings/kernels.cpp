#include <fir/kernels.h>

#include <algorithm>

opmux::Tensor fir::kernels::correlate_cpu(const opmux::Tensor& x, const opmux::Tensor& taps, int64_t block) {
  opmux::Tensor result = correlate_results(x, taps, block);
  opmux::fill(result, 0);
  const float* in = x.data<float>();
  const float* weights = taps.data<float>();
  auto* out = result.mutable_data<float>();
  for (int64_t first = 0; first < result.numel(); first += block) {
    const int64_t last = first + std::min(block, result.numel() - first);
    for (int64_t k = 0; k < taps.numel(); ++k) {
      for (int64_t i = first; i < last; ++i) out[i] += weights[k] * in[i + k];
    }
  }
  return result;
}
