// One translation unit, to save time.
#include <opmux/tensor.h>

// Like a real tile kernel, it pays for whole tiles of rows. So the manual's example of tuning has one clear winner.
template <class T>
void multiply_in_tiles(const opmux::Tensor& a, const opmux::Tensor& b, const opmux::Tensor& out, int rows, int, int) {
  const int64_t m = a.size(0), k = a.size(1), n = b.size(1);
  const T* left = a.data<T>();
  const T* right = b.data<T>();
  T* product = out.mutable_data<T>();
  for (int64_t padded = 0; padded < (m + rows - 1) / rows * rows; ++padded) {
    const int64_t i = padded % m;
    for (int64_t j = 0; j < n; ++j) {
      T sum = 0;
      for (int64_t p = 0; p < k; ++p) sum += left[i * k + p] * right[p * n + j];
      product[i * n + j] = sum;
    }
  }
}

#include "kernels.cpp"
#include "mm.cpp"
