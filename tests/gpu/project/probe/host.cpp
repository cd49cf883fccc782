// The kernels that launch nothing. The host's compiler builds them, with the same header as kernels.cu.
#include <opmux/gpu/runtime.h>
#include <probe/kernels.h>

namespace probe::kernels {

using opmux::Tensor;

std::string flavour_cpu(const Tensor& /*x*/) { return "the cpu's kernel"; }
Tensor nvidia_only_cpu(const Tensor& x) { return x.clone(); }

#ifdef OPMUX_GPU_CUDA
std::string flavour_cuda(const Tensor& /*x*/) { return "the kernel for cuda"; }
Tensor nvidia_only_gpu(const Tensor& x) { return x.clone(); }
#else
std::string flavour_rocm(const Tensor& /*x*/) { return "the kernel for rocm"; }
#endif

std::string generation_new(const Tensor& /*x*/) { return "new"; }
std::string generation_old(const Tensor& /*x*/) { return "old"; }

std::tuple<std::string, int64_t, int64_t> describe_gpu(const Tensor& x) {
  const opmux::DeviceInterface& gpus = opmux::gpu::devices();
  return {gpus.architecture(x.device().index), gpus.core_count(x.device().index), opmux::gpu::warp_size()};
}

int64_t stream_number(const Tensor& /*x*/) { return reinterpret_cast<intptr_t>(opmux::gpu::stream()); }

void refuse_gpu(const Tensor& /*x*/) {
  OPMUX_CHECK(false, "refused on device ", opmux::gpu::devices().current_device());
}

Tensor move(const Tensor& x, opmux::Device device) { return x.clone(device); }

Tensor first_of_gpu(opmux::Span<const Tensor> items, const std::optional<Tensor>& /*extra*/) {
  return items[0].clone();
}

}  // namespace probe::kernels
