// The element types of the operators, and the types in which they are summed.
#pragma once

#include <opmux/dtype.h>
#include <opmux/floats.h>
#include <opmux/scalar.h>

#include <cstdint>
#include <type_traits>

namespace stdops {

/// Integers are summed as unsigned ones, so that they wrap as they do in NumPy.
template <class Element>
constexpr auto zero_sum() {
  if constexpr (std::is_integral_v<Element>) {
    return std::make_unsigned_t<Element>{};
  } else {
    return std::conditional_t<std::is_same_v<Element, double>, double, float>{};
  }
}

/// The products are compiled for these four types alone, and convert elements as they load and store them.
template <class Element>
using SumOf = decltype(zero_sum<Element>());

/// Throws for a number that does not fit the element type, such as 1.5 for integers.
template <class Element>
SumOf<Element> as_sum(const opmux::Scalar& number) {
  using Checked = std::conditional_t<std::is_integral_v<Element>, Element, SumOf<Element>>;
  return number.to<Checked>();
}

/// Calls `function` with a zero of the C++ type of `dtype`, whose sums must be `Sum`s.
template <class Sum, class Function>
constexpr void with_element_type(opmux::DType dtype, Function function) {
  using opmux::DType;
  if constexpr (std::is_integral_v<Sum>) {
    return function(std::make_signed_t<Sum>{});
  } else if constexpr (std::is_same_v<Sum, double>) {
    return function(double{});
  } else {
    switch (dtype) {
      case DType::Float16: return function(opmux::Float16{});
      case DType::BFloat16: return function(opmux::BFloat16{});
      case DType::Float8E4M3FN: return function(opmux::Float8E4M3FN{});
      case DType::Float8E4M3FNUZ: return function(opmux::Float8E4M3FNUZ{});
      case DType::Float8E5M2: return function(opmux::Float8E5M2{});
      case DType::Float8E5M2FNUZ: return function(opmux::Float8E5M2FNUZ{});
      default: return function(float{});
    }
  }
}

}  // namespace stdops
