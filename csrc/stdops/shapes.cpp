// The shape functions, with the checks that ops.yaml cannot declare. They run after the declared checks. None asks for
// the value of a size, so they also work with symbolic sizes.
#include <stdops/kernels.h>

namespace stdops::kernels {
namespace {

using opmux::Dim;
using opmux::DimVector;
using opmux::DType;
using opmux::Meta;
using opmux::Scalar;
using opmux::TensorMeta;

void require_suits(const Meta& meta, const char* name, const Scalar& number, DType dtype) {
  meta.require(number.is_integral() || (number.imag() == 0 && is_floating_point(dtype)), name, " is ", number,
               ", which does not suit ", dtype);
}

void require_broadcasts(const Meta& meta, const TensorMeta& tensor, opmux::Span<const Dim> sizes) {
  const auto require = [&](opmux::Condition holds) {
    meta.require_of(tensor, holds, "has shape ", tensor.sizes(), ", which does not broadcast to ", sizes);
  };
  require(tensor.sizes().size() <= sizes.size());
  const Dim* wanted = sizes.end() - tensor.ndim();
  for (const Dim size : tensor.sizes()) {
    if (size != 1) require(size == *wanted);
    ++wanted;
  }
}

DimVector product_sizes(const TensorMeta& a, const TensorMeta& b) {
  if (a.ndim() == 2) return {a.size(0), b.size(1)};
  return {a.size(0), a.size(1), b.size(2)};
}

void set_product(Meta& meta, const TensorMeta& a, const TensorMeta& b, DType out_dtype) {
  const bool is_half = a.dtype() == DType::Float16 || a.dtype() == DType::BFloat16;
  meta.require(out_dtype == a.dtype() || (is_half && out_dtype == DType::Float32), "out_dtype is ", out_dtype,
               ", expected ", a.dtype(), is_half ? " or float32" : "");
  meta.set_output_raw_strided(0, product_sizes(a, b), {}, out_dtype);
}

void set_added_product(Meta& meta, const TensorMeta& addend, const TensorMeta& a, const TensorMeta& b, DType out_dtype,
                       const Scalar& beta, const Scalar& alpha) {
  set_product(meta, a, b, out_dtype);
  meta.require_of(addend, addend.dtype() == a.dtype() || addend.dtype() == out_dtype, "has dtype ", addend.dtype(),
                  ", expected ", out_dtype);
  require_broadcasts(meta, addend, product_sizes(a, b));
  require_suits(meta, "beta", beta, out_dtype);
  require_suits(meta, "alpha", alpha, out_dtype);
}

/// float64 is summed only with itself. float32 is the sum type of itself and of all narrower, signed and unpacked
/// floats.
bool is_summed_in(DType sum, DType dtype) {
  if (sum == DType::Float64) return dtype == sum;
  return is_floating_point(dtype) && dtype != DType::Float64 && dtype != DType::Float8E8M0FNU &&
         dtype != DType::Float4E2M1FNx2;
}

}  // namespace

void add_meta(Meta& meta, const TensorMeta& self, const TensorMeta& other, const Scalar& alpha) {
  require_suits(meta, "alpha", alpha, self.dtype());
  opmux::set_broadcast_output(meta, 0, self.dtype(), self, other);
}

void add_Scalar_meta(Meta& meta, const TensorMeta& self, const Scalar& other, const Scalar& alpha) {
  require_suits(meta, "other", other, self.dtype());
  require_suits(meta, "alpha", alpha, self.dtype());
  meta.set_output_raw_strided(0, self.sizes(), {}, self.dtype());
}

void mm_dtype_meta(Meta& meta, const TensorMeta& self, const TensorMeta& mat2, DType out_dtype) {
  set_product(meta, self, mat2, out_dtype);
}

void bmm_dtype_meta(Meta& meta, const TensorMeta& self, const TensorMeta& mat2, DType out_dtype) {
  set_product(meta, self, mat2, out_dtype);
}

void addmm_meta(Meta& meta, const TensorMeta& self, const TensorMeta& mat1, const TensorMeta& mat2, const Scalar& beta,
                const Scalar& alpha) {
  set_added_product(meta, self, mat1, mat2, mat1.dtype(), beta, alpha);
}

void addmm_dtype_meta(Meta& meta, const TensorMeta& self, const TensorMeta& mat1, const TensorMeta& mat2,
                      DType out_dtype, const Scalar& beta, const Scalar& alpha) {
  set_added_product(meta, self, mat1, mat2, out_dtype, beta, alpha);
}

void baddbmm_meta(Meta& meta, const TensorMeta& self, const TensorMeta& batch1, const TensorMeta& batch2,
                  const Scalar& beta, const Scalar& alpha) {
  set_added_product(meta, self, batch1, batch2, batch1.dtype(), beta, alpha);
}

void baddbmm_dtype_meta(Meta& meta, const TensorMeta& self, const TensorMeta& batch1, const TensorMeta& batch2,
                        DType out_dtype, const Scalar& beta, const Scalar& alpha) {
  set_added_product(meta, self, batch1, batch2, out_dtype, beta, alpha);
}

void scaled_mm_meta(Meta& meta, const TensorMeta& self, const TensorMeta& mat2, const TensorMeta& scale_a,
                    const TensorMeta& scale_b, const std::optional<TensorMeta>& bias, std::optional<DType> out_dtype) {
  const DType sum = self.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  const DType result = out_dtype.value_or(self.dtype());
  const char* expected = sum == DType::Float64 ? "float64" : "float32, float16, bfloat16 or a signed float8";
  const auto require_summable = [&](const TensorMeta& tensor) {
    meta.require_of(tensor, is_summed_in(sum, tensor.dtype()), "has dtype ", tensor.dtype(), ", expected ", expected);
  };
  require_summable(self);
  require_summable(mat2);
  if (bias) require_summable(*bias);
  meta.require(is_summed_in(sum, result), "out_dtype is ", result, ", expected ", expected);
  meta.require_of(scale_a, scale_a.dtype() == sum, "has dtype ", scale_a.dtype(), ", expected ", sum);

  const DimVector sizes = product_sizes(self, mat2);
  require_broadcasts(meta, scale_a, {sizes[0], 1});
  require_broadcasts(meta, scale_b, {1, sizes[1]});
  if (bias) require_broadcasts(meta, *bias, {1, sizes[1]});
  meta.set_output_raw_strided(0, sizes, {}, result);
}

}  // namespace stdops::kernels
