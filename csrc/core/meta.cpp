// What shape functions work with: Dim arithmetic, TensorMeta, type promotion and broadcasting.
#include <opmux/elementwise.h>
#include <opmux/meta.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "tensor_internal.h"

// Dim

namespace opmux::detail {
namespace {

int64_t subtract(int64_t a, int64_t b) {
  int64_t difference = 0;
  if (__builtin_sub_overflow(a, b, &difference)) fail("the size ", a, " - ", b, " does not fit 64 bits");
  return difference;
}

int64_t floor_remainder(int64_t a, int64_t b) {
  if (b == 0) fail("the size ", a, " is divided by zero");
  const int64_t remainder = b == -1 ? 0 : a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

int64_t floor_divide(int64_t a, int64_t b) {
  if (b == -1) return subtract(0, a);
  const bool inexact = floor_remainder(a, b) != 0;
  return a / b - (inexact && (a < 0) != (b < 0) ? 1 : 0);
}

Dim evaluate(DimOp op, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (op) {
    case DimOp::Add:
      if (__builtin_add_overflow(a, b, &result)) fail("the size ", a, " + ", b, " does not fit 64 bits");
      break;
    case DimOp::Multiply:
      if (__builtin_mul_overflow(a, b, &result)) fail("the size ", a, " * ", b, " does not fit 64 bits");
      break;
    case DimOp::Subtract: return subtract(a, b);
    case DimOp::Divide: return floor_divide(a, b);
    case DimOp::Remainder: return floor_remainder(a, b);
    case DimOp::Min: return std::min(a, b);
    case DimOp::Max: return std::max(a, b);
    case DimOp::Equal: return a == b;
    case DimOp::NotEqual: return a != b;
    case DimOp::Less: return a < b;
    case DimOp::LessEqual: return a <= b;
  }
  return result;
}

}  // namespace

Symbol::~Symbol() = default;

Dim combine(DimOp op, Dim left, Dim right) {
  const Symbol* symbol = left.is_symbolic() ? left.symbol_ : right.symbol_;
  return symbol != nullptr ? symbol->combine(op, left, right) : evaluate(op, left.value_, right.value_);
}

}  // namespace opmux::detail

namespace opmux {

// TensorMeta

TensorMeta::TensorMeta(Span<const Dim> sizes, Span<const Dim> strides, DType dtype, Device device)
    : traced_strides_(strides.data()),
      ndim_(static_cast<uint32_t>(sizes.size())),
      device_(device),
      dtype_(dtype),
      has_sizes_(true) {
  OPMUX_CHECK(strides.size() == sizes.size(), "a traced tensor needs one stride for each size");
  detail::check_rank(sizes.size());
  std::uninitialized_copy(sizes.begin(), sizes.end(), sizes_);
}

/// Copies only the sizes that are in use.
TensorMeta& TensorMeta::operator=(const TensorMeta& other) noexcept {
  if (this == &other) return *this;
  tensor_ = other.tensor_;
  traced_strides_ = other.traced_strides_;
  ndim_ = other.ndim_;
  device_ = other.device_;
  dtype_ = other.dtype_;
  has_sizes_ = other.has_sizes_;
  if (has_sizes_) std::uninitialized_copy_n(other.sizes_, ndim_, sizes_);
  return *this;
}

// Type promotion and broadcasting

namespace {

detail::DTypeInfo::Category category(DType dtype) { return detail::DTypeInfo::of(dtype).category; }
bool is_float8(DType dtype) { return is_floating_point(dtype) && element_size(dtype) == 1; }
bool is_wide_unsigned(DType dtype) {
  return dtype == DType::UInt16 || dtype == DType::UInt32 || dtype == DType::UInt64;
}

DType complex_of(DType real) {
  if (real == DType::Float16) return DType::Complex32;
  return real == DType::Float64 ? DType::Complex128 : DType::Complex64;
}

DType promote_in_category(DType a, DType b) {
  if (element_size(a) != element_size(b)) return element_size(a) > element_size(b) ? a : b;
  if (a == b) return a;
  return is_integral(a) ? DType::Int16 : DType::Float32;  // uint8 with int8, or float16 with bfloat16
}

}  // namespace

DType promote_types(DType a, DType b) {
  if (a == b) return a;
  const bool unsigned_mix =
      (is_wide_unsigned(a) && !is_floating_point(b)) || (is_wide_unsigned(b) && !is_floating_point(a));
  OPMUX_CHECK(!is_float8(a) && !is_float8(b) && !unsigned_mix, a, " and ", b, " have no common dtype");
  if (category(a) < category(b)) std::swap(a, b);
  if (is_complex(a) && is_floating_point(b)) b = complex_of(b);
  return category(a) == category(b) ? promote_in_category(a, b) : a;
}

DType detail::result_type(Span<const TensorMeta* const> inputs) {
  std::optional<DType> ranked;
  std::optional<DType> scalar;
  for (const TensorMeta* input : inputs) {
    std::optional<DType>& group = input->ndim() > 0 ? ranked : scalar;
    group = promote_types(group.value_or(input->dtype()), input->dtype());
  }
  if (!ranked || !scalar) return ranked.value_or(scalar.value_or(DType::Bool));
  if (category(*scalar) <= category(*ranked)) return *ranked;
  if (is_complex(*scalar)) return is_floating_point(*ranked) ? complex_of(*ranked) : *scalar;
  return promote_types(*ranked, *scalar);
}

DimVector detail::broadcast_sizes(const Meta& meta, Span<const TensorMeta* const> inputs) {
  size_t rank = 0;
  for (const TensorMeta* input : inputs) rank = std::max(rank, input->sizes().size());
  DimVector sizes(rank, 1);
  for (const TensorMeta* input : inputs) {
    Dim* size = sizes.end() - input->ndim();
    for (const Dim own : input->sizes()) {
      if (is_known_true(*size == 1)) {
        *size = own;
      } else if (!is_known_true(own == 1)) {
        meta.require_of(*input, own == *size, "has shape ", input->sizes(), ", which does not broadcast with ", sizes);
      }
      ++size;
    }
  }
  return sizes;
}

Tensor broadcast_to(const Tensor& tensor, Span<const int64_t> sizes) {
  if (tensor.sizes() == sizes) return tensor;
  const int64_t added = static_cast<int64_t>(sizes.size()) - tensor.ndim();
  detail::SmallVector<int64_t> strides(sizes.size(), 0);
  for (int64_t dim = 0; dim < tensor.ndim(); ++dim) {
    if (added < 0 || (tensor.size(dim) != 1 && tensor.size(dim) != sizes[added + dim])) {
      detail::fail_about(&detail::TensorAccess::impl(tensor), "has shape ", tensor.sizes(),
                         ", which does not broadcast to ", sizes);
    }
    if (tensor.size(dim) != 1) strides[added + dim] = tensor.stride(dim);
  }
  return tensor.as_strided(sizes, strides);
}

}  // namespace opmux
