// The peer: what ops.yaml declares, written by hand with TORCH_LIBRARY as vLLM's operators are.
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

#include "add.h"

namespace {

void add_out(const at::Tensor& a, const at::Tensor& b, const at::Tensor& out) {
  for (const at::Tensor* tensor : {&a, &b, &out}) {
    TORCH_CHECK(tensor->device() == a.device() && tensor->dim() == 1 && tensor->numel() == a.numel() &&
                tensor->is_contiguous());
  }
  const c10::cuda::CUDAGuard guard(a.device());
  launch_add(a.const_data_ptr<float>(), b.const_data_ptr<float>(), out.mutable_data_ptr<float>(), out.numel(),
             c10::cuda::getCurrentCUDAStream());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

at::Tensor add(const at::Tensor& a, const at::Tensor& b) {
  at::Tensor out = at::empty_like(a);
  add_out(a, b, out);
  return out;
}

}  // namespace

TORCH_LIBRARY(torch_launch, library) {
  library.def("add(Tensor a, Tensor b) -> Tensor");
  library.def("add_out(Tensor a, Tensor b, Tensor(a!) out) -> ()");
}

TORCH_LIBRARY_IMPL(torch_launch, CUDA, library) {
  library.impl("add", TORCH_FN(add));
  library.impl("add_out", TORCH_FN(add_out));
}

// The cheapest way. Without it, a boxed fallback looks at every call.
TORCH_LIBRARY_IMPL(torch_launch, Autograd, library) {
  library.impl("add", torch::CppFunction::makeFallthrough());
  library.impl("add_out", torch::CppFunction::makeFallthrough());
}
