// Product, the general computation of which each matrix operator is a case. Its parts are plain values, so that they
// can be a GPU kernel's parameters, and their functions are constexpr, so that such a kernel can call them.
#pragma once

#include <opmux/tensor.h>

#include <cstdint>
#include <optional>
#include <type_traits>

#include "elements.h"

namespace stdops {

/// Written so that it cannot overflow, since a broadcast dimension may be of any size.
constexpr int64_t divide_up(int64_t size, int64_t step) { return size / step + (size % step != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t size, int64_t step) { return divide_up(size, step) * step; }

struct Position {
  int64_t batch;
  int64_t row;
  int64_t column;
};

template <class Element>
struct Matrix {
  /// This is also valid for a matrix with no elements, whose data may be null.
  constexpr Element* address(int64_t row, int64_t column) const {
    return data + (row * row_stride + column * column_stride);
  }
  constexpr Element& operator()(int64_t row, int64_t column) const { return *address(row, column); }
  constexpr Matrix transposed() const { return {data, column_stride, row_stride}; }

  Element* data;
  int64_t row_stride;
  int64_t column_stride;
};

/// A tensor as a batch of matrices, of any dtype that is summed in `Sum`. A const `Sum` makes it read-only.
/// It broadcasts along each dimension that the tensor lacks or that has size 1.
template <class Sum>
class Matrices {
 public:
  Matrices() = default;
  explicit Matrices(const opmux::Tensor& tensor)
      : dtype_(tensor.dtype()),
        batch_stride_(stride_of(tensor, -3)),
        row_stride_(stride_of(tensor, -2)),
        column_stride_(stride_of(tensor, -1)) {
    with_element_type<std::remove_const_t<Sum>>(dtype_, [&](auto zero) {
      if constexpr (std::is_const_v<Sum>) {
        data_ = tensor.data<decltype(zero)>();
      } else {
        data_ = tensor.mutable_data<decltype(zero)>();
      }
    });
  }

  constexpr int64_t row_stride() const { return row_stride_; }
  constexpr int64_t column_stride() const { return column_stride_; }
  constexpr bool is_given() const { return data_ != nullptr; }
  constexpr bool needs_conversion() const { return opmux::element_size(dtype_) != sizeof(Sum); }

  /// The matrix that has its top left at `corner`, for elements that need no conversion.
  constexpr Matrix<Sum> from(Position corner) const { return view<Sum>(corner); }

  /// Calls `function` with that matrix, whatever its elements are.
  template <class Function>
  constexpr void visit(Position corner, Function function) const {
    with_element_type<std::remove_const_t<Sum>>(
        dtype_, [&](auto zero) { function(this->template view<AsConstAsSum<decltype(zero)>>(corner)); });
  }

 private:
  template <class T>
  using AsConstAsSum = std::conditional_t<std::is_const_v<Sum>, const T, T>;

  static int64_t stride_of(const opmux::Tensor& tensor, int64_t dim) {
    return tensor.numel() > 0 && tensor.ndim() >= -dim && tensor.size(dim) > 1 ? tensor.stride(dim) : 0;
  }

  template <class Element>
  constexpr Matrix<Element> view(Position corner) const {
    const int64_t offset = corner.batch * batch_stride_ + corner.row * row_stride_ + corner.column * column_stride_;
    return {static_cast<Element*>(data_) + offset, row_stride_, column_stride_};
  }

  AsConstAsSum<void>* data_ = nullptr;
  opmux::DType dtype_ = {};
  int64_t batch_stride_ = 0;
  int64_t row_stride_ = 0;
  int64_t column_stride_ = 0;
};

/// alpha * scale_a * scale_b * (a @ b) + beta * addend, for each matrix of a batch.
template <class Sum>
struct Product {
  Product(const opmux::Tensor& left, const opmux::Tensor& right)
      : a(left),
        b(right),
        batches(left.ndim() == 3 ? left.size(0) : 1),
        rows(left.size(-2)),
        columns(right.size(-1)),
        depth(left.size(-1)) {}

  Matrices<const Sum> a;
  Matrices<const Sum> b;
  Matrices<const Sum> scale_a;  // both scales, or neither
  Matrices<const Sum> scale_b;
  Matrices<const Sum> addend;
  Sum alpha = 1;
  Sum beta = 1;
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

/// The product of addmm and baddbmm. As in BLAS, an operand whose factor is 0 is not read, so its NaNs do not spread.
template <class Element>
Product<SumOf<Element>> added_product(const opmux::Tensor& addend, const opmux::Tensor& a, const opmux::Tensor& b,
                                      const opmux::Scalar& beta, const opmux::Scalar& alpha) {
  Product<SumOf<Element>> product(a, b);
  product.alpha = as_sum<Element>(alpha);
  if (product.alpha == 0) product.depth = 0;
  if (product.depth == 0) product.alpha = 1;  // an empty sum is 0, even times infinity
  product.beta = as_sum<Element>(beta);
  if (product.beta != 0) product.addend = Matrices<const SumOf<Element>>(addend);
  return product;
}

/// The product of scaled_mm.
template <class Sum>
Product<Sum> scaled_product(const opmux::Tensor& a, const opmux::Tensor& b, const opmux::Tensor& scale_a,
                            const opmux::Tensor& scale_b, const std::optional<opmux::Tensor>& bias) {
  Product<Sum> product(a, b);
  if (product.depth > 0) {
    product.scale_a = Matrices<const Sum>(scale_a);
    product.scale_b = Matrices<const Sum>(scale_b);
  }
  if (bias) product.addend = Matrices<const Sum>(*bias);
  return product;
}

}  // namespace stdops
