// Accessor: typed indexing of a tensor's elements, for host and device code.
#pragma once

#include <opmux/config.h>

#include <cstdint>

namespace opmux {

/// A pointer with N sizes and strides, from Tensor::accessor(). It is a plain value, which a GPU kernel can take. It
/// does not keep the memory alive, and checks neither indices nor dimensions.
template <class T, int N>
class Accessor {
  static_assert(N > 0, "an accessor needs a dimension; read a tensor of rank 0 with data()");

 public:
  /// Has no elements, and so can stand for an absent tensor.
  Accessor() = default;

  OPMUX_DETAIL_ANYWHERE T* data() const { return data_; }
  /// A negative `dim` counts from the end.
  OPMUX_DETAIL_ANYWHERE int64_t size(int dim) const { return sizes_[dim < 0 ? dim + N : dim]; }
  OPMUX_DETAIL_ANYWHERE int64_t stride(int dim) const { return strides_[dim < 0 ? dim + N : dim]; }

  /// An accessor of one dimension less, or at the last dimension a reference to the element.
  OPMUX_DETAIL_ANYWHERE decltype(auto) operator[](int64_t index) const {
    if constexpr (N == 1) {
      return data_[index * strides_[0]];
    } else {
      return Accessor<T, N - 1>(data_ + index * strides_[0], sizes_ + 1, strides_ + 1);
    }
  }

 private:
  friend class Tensor;
  template <class, int>
  friend class Accessor;

  OPMUX_DETAIL_ANYWHERE Accessor(T* data, const int64_t* sizes, const int64_t* strides) : data_(data) {
    for (int dim = 0; dim < N; ++dim) {
      sizes_[dim] = sizes[dim];
      strides_[dim] = strides[dim];
    }
  }

  T* data_ = nullptr;
  int64_t sizes_[N] = {};
  int64_t strides_[N] = {};
};

}  // namespace opmux
