// The matrix operators of stdops, the bundled library. (add.cpp and add.cu have its only other operator.)
//
// Each operator describes its work as a Product (product.h), so all share one kernel template, stdops::mm, whose config
// heuristics.yaml or the tuner chooses. On the CPU, mm.cpp picks a micro-kernel (micro_kernels.h) for the config, and
// blocks.cpp runs it over cache-sized blocks on a thread pool (threads.h). On a GPU, mm.cu does all of that.
#include <stdops/kernels.h>
#include <stdops/ops.h>

#include "mm.h"

namespace stdops::kernels {
namespace {

using opmux::DType;
using opmux::Scalar;
using opmux::Tensor;

constexpr bool kHasGpu = version::cuda != nullptr || version::hip != nullptr;

template <class Sum>
void multiply(std::string_view op_name, const Product<Sum>& product, const Tensor& a, const Tensor& b,
              const Tensor& out) {
  if (out.numel() == 0) return;
  if constexpr (kHasGpu) {
    if (!out.device().is_cpu()) return Gpu<Sum>::multiply(op_name, product, a, b, out);
  }
  Cpu<Sum>::multiply(op_name, product, a, b, out);
}

}  // namespace

template <class T>
void mm(const Tensor& self, const Tensor& mat2, const Tensor& out) {
  multiply("mm", Product<SumOf<T>>(self, mat2), self, mat2, out);
}
OPMUX_INSTANTIATE(mm);

template <class T>
void mm_dtype(const Tensor& self, const Tensor& mat2, DType /*out_dtype*/, const Tensor& out) {
  mm<T>(self, mat2, out);
}
OPMUX_INSTANTIATE(mm_dtype);

template <class T>
void bmm(const Tensor& self, const Tensor& mat2, const Tensor& out) {
  multiply("bmm", Product<SumOf<T>>(self, mat2), self, mat2, out);
}
OPMUX_INSTANTIATE(bmm);

template <class T>
void bmm_dtype(const Tensor& self, const Tensor& mat2, DType /*out_dtype*/, const Tensor& out) {
  bmm<T>(self, mat2, out);
}
OPMUX_INSTANTIATE(bmm_dtype);

template <class T>
void addmm(const Tensor& self, const Tensor& mat1, const Tensor& mat2, const Scalar& beta, const Scalar& alpha,
           const Tensor& out) {
  multiply("addmm", added_product<T>(self, mat1, mat2, beta, alpha), mat1, mat2, out);
}
OPMUX_INSTANTIATE(addmm);

template <class T>
void addmm_dtype(const Tensor& self, const Tensor& mat1, const Tensor& mat2, DType /*out_dtype*/, const Scalar& beta,
                 const Scalar& alpha, const Tensor& out) {
  addmm<T>(self, mat1, mat2, beta, alpha, out);
}
OPMUX_INSTANTIATE(addmm_dtype);

template <class T>
void baddbmm(const Tensor& self, const Tensor& batch1, const Tensor& batch2, const Scalar& beta, const Scalar& alpha,
             const Tensor& out) {
  multiply("baddbmm", added_product<T>(self, batch1, batch2, beta, alpha), batch1, batch2, out);
}
OPMUX_INSTANTIATE(baddbmm);

template <class T>
void baddbmm_dtype(const Tensor& self, const Tensor& batch1, const Tensor& batch2, DType /*out_dtype*/,
                   const Scalar& beta, const Scalar& alpha, const Tensor& out) {
  baddbmm<T>(self, batch1, batch2, beta, alpha, out);
}
OPMUX_INSTANTIATE(baddbmm_dtype);

template <class Sum>
void scaled_mm(const Tensor& self, const Tensor& mat2, const Tensor& scale_a, const Tensor& scale_b,
               const std::optional<Tensor>& bias, std::optional<DType> /*out_dtype*/, const Tensor& out) {
  multiply("scaled_mm", scaled_product<Sum>(self, mat2, scale_a, scale_b, bias), self, mat2, out);
}
OPMUX_INSTANTIATE(scaled_mm);

}  // namespace stdops::kernels
