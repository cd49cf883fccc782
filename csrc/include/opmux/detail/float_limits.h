// std::numeric_limits for the narrow floating-point types.
#pragma once

#include <opmux/dtype.h>

#include <cstdint>
#include <limits>

namespace opmux::detail {

/// The values are c10's, and so torch.finfo's, also where the format implies others: for the epsilon and the
/// round_error of float8_e5m2fnuz, and for some of the exponents. A ported kernel then computes what it did.
struct FloatLimits {
  int digits, digits10, max_digits10, min_exponent, min_exponent10, max_exponent, max_exponent10;
  /// Bit patterns. A format that lacks a kind of value has what a NaN converts to in its place, and never a quiet 0.
  uint16_t min, max, lowest, epsilon, round_error, denorm_min, infinity, quiet_nan, signaling_nan;

  static constexpr FloatLimits of(DType dtype) {
    switch (dtype) {
      case DType::Float16:
        return {11, 3, 5, -13, -4, 16, 4, 0x0400, 0x7bff, 0xfbff, 0x1400, 0x3800, 1, 0x7c00, 0x7e00, 0x7d00};
      case DType::BFloat16:
        return {8, 2, 4, -125, -37, 128, 38, 0x0080, 0x7f7f, 0xff7f, 0x3c00, 0x3f00, 1, 0x7f80, 0x7fc0, 0x7fa0};
      case DType::Float8E4M3FN: return {4, 0, 3, -5, -1, 8, 2, 0x08, 0x7e, 0xfe, 0x20, 0x30, 1, 0x7f, 0x7f, 0x7f};
      case DType::Float8E4M3FNUZ: return {4, 0, 3, -6, -1, 8, 2, 0x08, 0x7f, 0xff, 0x28, 0x38, 1, 0x80, 0x80, 0x80};
      case DType::Float8E5M2: return {3, 0, 2, -13, -4, 16, 4, 0x04, 0x7b, 0xfb, 0x34, 0x38, 1, 0x7c, 0x7f, 0x7f};
      case DType::Float8E5M2FNUZ: return {3, 0, 2, -14, -4, 16, 4, 0x04, 0x7f, 0xff, 0x34, 0x38, 1, 0x80, 0x80, 0x80};
      case DType::Float8E8M0FNU: return {1, 0, 1, -126, -38, 128, 38, 0, 0xfe, 0, 0x7f, 0x7e, 0, 0xff, 0xff, 0xff};
      case DType::Float4E2M1FNx2: return {2, 0, 2, 1, 0, 3, 0, 0x22, 0x77, 0xff, 0x11, 0x11, 0x11, 0x77, 0x77, 0x77};
      default: return {};
    }
  }
};

/// What does not depend on the format, such as the radix, is float's.
template <class T>
class NarrowLimits : public std::numeric_limits<float> {
  static constexpr FloatLimits kRow = FloatLimits::of(T::kDType);
  static_assert(kRow.digits != 0, "this dtype has no row in FloatLimits");

  /// A template argument, since device code cannot refer to `kRow`.
  template <uint16_t Bits>
  OPMUX_DETAIL_ANYWHERE static constexpr T value() {
    return T::from_bits(Bits);
  }

 public:
  static constexpr bool is_signed = kRow.lowest != kRow.min;
  static constexpr bool is_iec559 = T::kDType == DType::Float16;
  static constexpr bool has_infinity = kRow.infinity != kRow.quiet_nan;
  static constexpr bool has_quiet_NaN = kRow.quiet_nan != kRow.max;
  static constexpr bool has_signaling_NaN = kRow.signaling_nan != kRow.quiet_nan;
#if __cplusplus <= 202002L  // C++23 deprecates it
  static constexpr std::float_denorm_style has_denorm = kRow.denorm_min != 0 ? std::denorm_present : std::denorm_absent;
#endif
  static constexpr int digits = kRow.digits;
  static constexpr int digits10 = kRow.digits10;
  static constexpr int max_digits10 = kRow.max_digits10;
  static constexpr int min_exponent = kRow.min_exponent;
  static constexpr int min_exponent10 = kRow.min_exponent10;
  static constexpr int max_exponent = kRow.max_exponent;
  static constexpr int max_exponent10 = kRow.max_exponent10;

  OPMUX_DETAIL_ANYWHERE static constexpr T min() noexcept { return value<kRow.min>(); }
  OPMUX_DETAIL_ANYWHERE static constexpr T max() noexcept { return value<kRow.max>(); }
  OPMUX_DETAIL_ANYWHERE static constexpr T lowest() noexcept { return value<kRow.lowest>(); }
  OPMUX_DETAIL_ANYWHERE static constexpr T epsilon() noexcept { return value<kRow.epsilon>(); }
  OPMUX_DETAIL_ANYWHERE static constexpr T round_error() noexcept { return value<kRow.round_error>(); }
  OPMUX_DETAIL_ANYWHERE static constexpr T denorm_min() noexcept { return value<kRow.denorm_min>(); }
  OPMUX_DETAIL_ANYWHERE static constexpr T infinity() noexcept { return value<kRow.infinity>(); }
  OPMUX_DETAIL_ANYWHERE static constexpr T quiet_NaN() noexcept { return value<kRow.quiet_nan>(); }
  OPMUX_DETAIL_ANYWHERE static constexpr T signaling_NaN() noexcept { return value<kRow.signaling_nan>(); }
};

}  // namespace opmux::detail
