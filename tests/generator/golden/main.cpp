// Kernels for the golden library, and a program that calls it.
#include <golden/kernels.h>
#include <golden/ops.h>

#include <algorithm>
#include <iostream>

using opmux::Tensor;

namespace golden::kernels {

total_precomputed total_meta(opmux::Meta& meta, const opmux::TensorMeta& self, int64_t dim) {
  const int64_t axis = dim < 0 ? dim + 2 : dim;
  meta.set_output_contiguous(0, {self.size(1 - axis)}, self.dtype());
  return {axis};
}

void total_cpu(const Tensor& self, int64_t axis, const Tensor& out) {
  fill_cpu(out, 0);
  for (int64_t i = 0; i < out.size(0); ++i) {
    for (int64_t j = 0; j < self.size(axis); ++j) {
      out.mutable_data<double>()[i] += self.data<double>()[i * self.stride(1 - axis) + j * self.stride(axis)];
    }
  }
}

void fill_cpu(const Tensor& self, double value) { std::fill_n(self.mutable_data<double>(), self.numel(), value); }

template <class T>
Tensor pairs_cpu(const Tensor& x) {
  Tensor result = pairs_results(x);
  std::copy_n(x.data<T>(), x.numel(), result.mutable_data<T>());
  return result;
}
OPMUX_INSTANTIATE(pairs_cpu);

}  // namespace golden::kernels

void toy::ToyNativeFunctions::total_out(const Tensor& self, int64_t axis, const Tensor& out) {
  opmux::copy(out, golden::total(self.to({}), axis));
}

int main() try {
  const Tensor matrix = golden::fill(opmux::empty({2, 3}, opmux::DType::Float64));
  std::cout << *golden::total(matrix).data<double>() << ' ' << *golden::cpu::total(matrix, 0).data<double>() << ' '
            << golden::meta::total(matrix, 0).size(0) << ' ' << golden::pairs(golden::total(matrix)).size(0) << '\n';
  golden::unselected(matrix);
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';
}
