#include <opmux/gpu/strided.h>
#include <probe/kernels.h>

namespace probe::kernels {

using opmux::Tensor;
namespace gpu = opmux::gpu;

template <class T>
static void halve(const Tensor& x, const Tensor& out) {
  const T* input = x.data<T>();
  T* output = out.mutable_data<T>();
  gpu::for_each_offset(
      [=] __device__(int64_t o, int64_t i) { output[o] = static_cast<T>(static_cast<float>(input[i]) / 2); }, out, x);
}

Tensor halve_gpu(const Tensor& x) {
  const Tensor temporary = opmux::empty(x.sizes(), x.dtype(), x.device());
  x.dtype() == opmux::DType::BFloat16 ? halve<gpu::BFloat16>(x, temporary) : halve<gpu::Half>(x, temporary);
  return temporary.clone();
}

template <class T>
Tensor round_to_gpu(const Tensor& x, opmux::DType dtype) {
  const Tensor out = round_to_results(x, dtype);
  const float* input = x.data<float>();
  float* output = out.mutable_data<float>();
  gpu::for_each_offset([=] __device__(int64_t i) { output[i] = T(input[i]); }, x);
  return out;
}
OPMUX_INSTANTIATE(round_to_gpu);

static __global__ void transpose_rows(opmux::Accessor<float, 2> out, opmux::Accessor<const float, 2> x) {
  for (int64_t i = threadIdx.x; i < x.size(-1); i += blockDim.x) out[i][blockIdx.x] = x[blockIdx.x][i];
}

Tensor transposed_gpu(const Tensor& x) {
  const Tensor out = opmux::empty({x.size(1), x.size(0)}, x.dtype(), x.device());
  transpose_rows<<<x.size(0), 4, 0, gpu::stream()>>>(out.mutable_accessor<float, 2>(), x.accessor<float, 2>());
  return out;
}

static __global__ void sum_lanes(int32_t* out) {
  auto sum = static_cast<int32_t>(threadIdx.x);
  for (int mask = warpSize / 2; mask > 0; mask /= 2) sum += gpu::shuffle_xor(sum, mask);
  if (out != nullptr) out[threadIdx.x] = sum;
}

void lane_sums_gpu(const Tensor& out) {
  OPMUX_CHECK(out.is_contiguous() && out.numel() == gpu::warp_size(), "out must have one element for each lane");
  sum_lanes<<<1, gpu::warp_size(), 0, gpu::stream()>>>(out.mutable_data<int32_t>());
}

// It does not check the launch, and goes on to calls that succeed. The wrapper must still report it.
Tensor oversized_launch_gpu(const Tensor& x) {
  sum_lanes<<<1, 4096, 0, gpu::stream()>>>(nullptr);
  return x.clone();
}

}  // namespace probe::kernels
