// Storage types for the floating-point dtypes that C++ lacks, for host and device code.
#pragma once

#include <opmux/detail/float_formats.h>
#include <opmux/detail/float_limits.h>
#include <opmux/dtype.h>

namespace opmux {
namespace detail {

/// Converts to and from float implicitly, as PyTorch does on the CPU. So arithmetic is done in float.
template <DType Element, class Format>
class NarrowFloat {
 public:
  using Bits = typename Format::Bits;
  static constexpr DType kDType = Element;

  NarrowFloat() = default;
  OPMUX_DETAIL_ANYWHERE NarrowFloat(float value) : bits_(Format::encode(value)) {}
  OPMUX_DETAIL_ANYWHERE operator float() const { return Format::decode(bits_); }

  OPMUX_DETAIL_ANYWHERE static constexpr NarrowFloat from_bits(Bits bits) { return {FromBits(), bits}; }
  OPMUX_DETAIL_ANYWHERE constexpr Bits bits() const { return bits_; }

  // `a += b` is `a = a + b`. They are templates so that a program's own operators for these types are preferred.
  template <class Number>
  OPMUX_DETAIL_ANYWHERE NarrowFloat& operator+=(Number other) {
    return *this = static_cast<float>(*this + other);
  }
  template <class Number>
  OPMUX_DETAIL_ANYWHERE NarrowFloat& operator-=(Number other) {
    return *this = static_cast<float>(*this - other);
  }
  template <class Number>
  OPMUX_DETAIL_ANYWHERE NarrowFloat& operator*=(Number other) {
    return *this = static_cast<float>(*this * other);
  }
  template <class Number>
  OPMUX_DETAIL_ANYWHERE NarrowFloat& operator/=(Number other) {
    return *this = static_cast<float>(*this / other);
  }

 private:
  struct FromBits {};
  OPMUX_DETAIL_ANYWHERE constexpr NarrowFloat(FromBits /*tag*/, Bits bits) : bits_(bits) {}

  Bits bits_;
};

template <DType Element, int Mantissa, int Bias, Specials Has>
using Float8 = NarrowFloat<Element, BinaryFormat<uint8_t, Mantissa, Bias, Has>>;

}  // namespace detail

using Float16 = detail::NarrowFloat<DType::Float16, detail::HalfFormat>;
using BFloat16 = detail::NarrowFloat<DType::BFloat16, detail::BrainFormat>;
using Float8E4M3FN = detail::NarrowFloat<DType::Float8E4M3FN, detail::E4M3Format>;
using Float8E5M2 = detail::NarrowFloat<DType::Float8E5M2, detail::E5M2Format>;
using Float8E4M3FNUZ = detail::Float8<DType::Float8E4M3FNUZ, 3, 8, detail::Specials::UnsignedZero>;
using Float8E5M2FNUZ = detail::Float8<DType::Float8E5M2FNUZ, 2, 16, detail::Specials::UnsignedZero>;
using Float8E8M0FNU = detail::NarrowFloat<DType::Float8E8M0FNU, detail::ExponentFormat>;

/// Two 4-bit floats in one byte. It is one element of a tensor, so the last size of a tensor counts pairs.
class Float4E2M1FNx2 {
 public:
  using Bits = uint8_t;
  static constexpr DType kDType = DType::Float4E2M1FNx2;

  Float4E2M1FNx2() = default;
  /// Rounds to nearest, and ties to even. What is too large becomes 6 or -6, and a NaN becomes 6.
  OPMUX_DETAIL_ANYWHERE Float4E2M1FNx2(float low, float high) : bits_(detail::E2M1PairFormat::encode(low, high)) {}

  /// The first of the two numbers, in the low bits.
  OPMUX_DETAIL_ANYWHERE float low() const { return detail::E2M1PairFormat::decode(bits_); }
  OPMUX_DETAIL_ANYWHERE float high() const { return detail::E2M1PairFormat::decode(bits_ >> 4U); }

  OPMUX_DETAIL_ANYWHERE static constexpr Float4E2M1FNx2 from_bits(Bits bits) { return Float4E2M1FNx2(bits); }
  OPMUX_DETAIL_ANYWHERE constexpr Bits bits() const { return bits_; }

 private:
  OPMUX_DETAIL_ANYWHERE constexpr explicit Float4E2M1FNx2(Bits bits) : bits_(bits) {}

  Bits bits_;
};

namespace detail {

/// Calls `visit` with a value of the dtype's C++ type, or for a complex dtype, of the type of its two parts.
template <class Visit>
auto visit_real_type(DType dtype, Visit visit) {
  switch (dtype) {
    // NOLINTBEGIN(bugprone-branch-clone)
    // clang-format off: `dev.py derive` writes the real types
    case DType::Bool: return visit(bool());
    case DType::UInt8: return visit(uint8_t());
    case DType::UInt16: return visit(uint16_t());
    case DType::UInt32: return visit(uint32_t());
    case DType::UInt64: return visit(uint64_t());
    case DType::Int8: return visit(int8_t());
    case DType::Int16: return visit(int16_t());
    case DType::Int32: return visit(int32_t());
    case DType::Int64: return visit(int64_t());
    case DType::Float16: return visit(Float16());
    case DType::BFloat16: return visit(BFloat16());
    case DType::Float32: return visit(float());
    case DType::Float64: return visit(double());
    case DType::Complex32: return visit(Float16());
    case DType::Complex64: return visit(float());
    case DType::Complex128: return visit(double());
    case DType::Float8E4M3FN: return visit(Float8E4M3FN());
    case DType::Float8E4M3FNUZ: return visit(Float8E4M3FNUZ());
    case DType::Float8E5M2: return visit(Float8E5M2());
    case DType::Float8E5M2FNUZ: return visit(Float8E5M2FNUZ());
    case DType::Float8E8M0FNU: return visit(Float8E8M0FNU());
    case DType::Float4E2M1FNx2: return visit(Float4E2M1FNx2());
      // clang-format on
      // NOLINTEND(bugprone-branch-clone)
  }
  __builtin_unreachable();
}

}  // namespace detail

}  // namespace opmux

template <opmux::DType Element, class Format>
struct std::numeric_limits<opmux::detail::NarrowFloat<Element, Format>>
    : opmux::detail::NarrowLimits<opmux::detail::NarrowFloat<Element, Format>> {};

/// Both numbers of a pair have the value.
template <>
struct std::numeric_limits<opmux::Float4E2M1FNx2> : opmux::detail::NarrowLimits<opmux::Float4E2M1FNx2> {};
