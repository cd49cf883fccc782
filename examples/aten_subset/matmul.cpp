#include <aten/kernels.h>
#include <opmux/parallel.h>

#include "dtypes.h"

namespace aten::kernels {

using opmux::Scalar;
using opmux::Tensor;
using opmux::TensorMeta;

namespace {

template <class T>
using Matrix = opmux::Accessor<const T, 2>;

/// out = beta * addend + alpha * (a @ b). With a beta of 0 the addend is not read, so a NaN in it does not spread.
template <class T>
void multiply(Matrix<T> addend, Matrix<T> a, Matrix<T> b, Wide<T> beta, Wide<T> alpha, opmux::Accessor<T, 2> out) {
  opmux::parallel_for(0, out.size(0), kElementsPerThread / (b.size(0) * b.size(1) + 1),
                      [&](int64_t first, int64_t last) {
                        for (int64_t i = first; i < last; ++i) {
                          for (int64_t j = 0; j < out.size(1); ++j) {
                            Wide<T> sum = 0;
                            for (int64_t k = 0; k < a.size(1); ++k)
                              sum += static_cast<Wide<T>>(a[i][k]) * static_cast<Wide<T>>(b[k][j]);
                            const Wide<T> added = beta == 0 ? 0 : beta * static_cast<Wide<T>>(addend[i][j]);
                            out[i][j] = static_cast<T>(added + alpha * sum);
                          }
                        }
                      });
}

}  // namespace

void mm_meta(opmux::Meta& meta, const TensorMeta& self, const TensorMeta& mat2) {
  meta.require_of(self, self.ndim() == 2, "must be a matrix");
  meta.require_of(mat2, mat2.ndim() == 2, "must be a matrix");
  meta.require_of(mat2, mat2.size(0) == self.size(1), "has shape ", mat2.sizes(), ", expected ", self.size(1), " rows");
  meta.require_of(mat2, mat2.dtype() == self.dtype(), "has dtype ", mat2.dtype(), ", expected ", self.dtype());
  meta.set_output_raw_strided(0, {self.size(0), mat2.size(1)}, {}, self.dtype());
}

void mm_out_cpu(const Tensor& self, const Tensor& mat2, const Tensor& out) {
  addmm_out_cpu(out, self, mat2, 0, 1, out);
}

void addmm_meta(opmux::Meta& meta, const TensorMeta& self, const TensorMeta& mat1, const TensorMeta& mat2,
                const Scalar& /*beta*/, const Scalar& /*alpha*/) {
  mm_meta(meta, mat1, mat2);
  const opmux::DimVector sizes{mat1.size(0), mat2.size(1)};
  bool fits = self.ndim() <= 2;
  for (int64_t back = 1; fits && back <= self.ndim(); ++back)
    fits = self.size(-back) == 1 || self.size(-back) == sizes[2 - back];
  meta.require_of(self, fits, "has shape ", self.sizes(), ", which does not broadcast to ", sizes);
  meta.require_of(self, self.dtype() == mat1.dtype(), "has dtype ", self.dtype(), ", expected ", mat1.dtype());
}

void addmm_out_cpu(const Tensor& self, const Tensor& mat1, const Tensor& mat2, const Scalar& beta, const Scalar& alpha,
                   const Tensor& out) {
  const Tensor addend = opmux::broadcast_to(self, out.sizes());
  switch_dtype(out.dtype(), [&](auto zero) {
    using T = decltype(zero);
    multiply<T>(addend.accessor<T, 2>(), mat1.accessor<T, 2>(), mat2.accessor<T, 2>(), beta.to<T>(), alpha.to<T>(),
                out.mutable_accessor<T, 2>());
  });
}

}  // namespace aten::kernels
