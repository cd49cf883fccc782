// Operators that run along one dimension.
#include <aten/kernels.h>
#include <opmux/parallel.h>

#include <algorithm>
#include <cmath>

#include "dtypes.h"

namespace aten::kernels {

using opmux::DType;
using opmux::Tensor;
using opmux::TensorMeta;

namespace {

/// As in torch, a tensor of rank 0 counts as having one dimension.
int64_t wrap_dim(const opmux::Meta& meta, const TensorMeta& self, int64_t dim) {
  const int64_t rank = std::max<int64_t>(self.ndim(), 1);
  meta.require(dim >= -rank && dim < rank, "dim ", dim, " is out of range for self, which has rank ", self.ndim());
  return dim < 0 ? dim + rank : dim;
}

/// A contiguous tensor, seen as [outer, length, inner] around one dimension.
struct Lines {
  Lines(const Tensor& tensor, int64_t dim) {
    for (int64_t d = 0; d < tensor.ndim(); ++d) (d < dim ? outer : d == dim ? length : inner) *= tensor.size(d);
  }

  template <class Function>
  void in_parallel(Function function) const {
    opmux::parallel_for(0, outer * inner, kElementsPerThread / (length + 1), [&](int64_t first, int64_t last) {
      for (int64_t line = first; line < last; ++line) function(line);
    });
  }
  int64_t offset(int64_t line, int64_t step) const { return (line / inner * length + step) * inner + line % inner; }

  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

}  // namespace

void cumsum_meta(opmux::Meta& meta, const TensorMeta& self, int64_t dim, std::optional<DType> dtype) {
  wrap_dim(meta, self, dim);
  meta.set_output_contiguous(0, self.sizes(),
                             dtype.value_or(is_floating_point(self.dtype()) ? self.dtype() : DType::Int64));
}

void cumsum_out(const Tensor& self, int64_t dim, std::optional<DType> /*dtype*/, const Tensor& out) {
  const Tensor input = convert(self, out.dtype()).contiguous();
  const Lines lines(input, dim < 0 ? dim + input.ndim() : dim);
  switch_dtype(out.dtype(), [&](auto zero) {
    using T = decltype(zero);
    lines.in_parallel([&](int64_t line) {
      Wide<T> sum = 0;
      for (int64_t step = 0; step < lines.length; ++step) {
        sum += input.data<T>()[lines.offset(line, step)];
        out.mutable_data<T>()[lines.offset(line, step)] = static_cast<T>(sum);
      }
    });
  });
}

// `precomputed: [dim -> int dim]`: the kernel receives the wrapped dimension.
max_dim_precomputed max_dim_meta(opmux::Meta& meta, const TensorMeta& self, int64_t dim, bool keepdim) {
  dim = wrap_dim(meta, self, dim);
  opmux::DimVector sizes;
  for (int64_t d = 0; d < self.ndim(); ++d) {
    if (d == dim) meta.require_of(self, self.size(d) > 0, "has no elements along dimension ", dim);
    if (d != dim || keepdim) sizes.push_back(d == dim ? 1 : self.size(d));
  }
  meta.set_output_contiguous(0, sizes, self.dtype());
  meta.set_output_contiguous(1, sizes, DType::Int64);
  return {dim};
}

void max_out(const Tensor& self, int64_t dim, bool /*keepdim*/, const Tensor& max, const Tensor& max_values) {
  const Tensor input = self.contiguous();
  const Lines lines(input, dim);
  switch_dtype(input.dtype(), [&](auto zero) {
    using T = decltype(zero);
    lines.in_parallel([&](int64_t line) {
      const auto at = [&](int64_t step) { return input.data<T>()[lines.offset(line, step)]; };
      int64_t best = 0;
      // The first NaN wins, and else the first of the largest.
      for (int64_t step = 1; step < lines.length && !std::isnan(at(best)); ++step)
        best = at(step) <= at(best) ? best : step;
      max.mutable_data<T>()[line] = at(best);
      max_values.mutable_data<int64_t>()[line] = best;
    });
  });
}

}  // namespace aten::kernels
