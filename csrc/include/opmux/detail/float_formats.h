// The bit layouts of the narrow floating-point types, and their conversions, which serve host and device code alike.
//
// Device code uses the GPU's own instruction where there is one. Every number then gets the same bits as on the host.
// A NaN stays a NaN, but its sign and payload are the hardware's.
#pragma once

#include <opmux/config.h>

#include <cstdint>

namespace opmux::detail {

template <class To, class From>
OPMUX_DETAIL_ANYWHERE inline To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

inline constexpr int kFloatMantissa = 23;
inline constexpr int kFloatBias = 127;
inline constexpr uint32_t kFloatSign = 1U << 31U;
inline constexpr uint32_t kFloatInfinity = 0x7f800000U;
inline constexpr uint32_t kFloatQuietBit = 1U << 22U;

/// Drops 1 to 31 low bits, rounding to nearest and ties to even.
OPMUX_DETAIL_ANYWHERE inline uint32_t round_off(uint32_t value, uint32_t bits) {
  return (value + (1U << (bits - 1)) - 1 + (value >> bits & 1U)) >> bits;
}

/// What a format has besides finite numbers.
enum class Specials : uint8_t {
  /// Infinities and NaNs, as in IEEE 754.
  Ieee,
  /// "fn": one NaN for each sign. What is too large becomes the largest number.
  FiniteAndNan,
  /// "fnuz": one NaN, in the place of negative zero. What is too large becomes NaN.
  UnsignedZero,
};

template <class Storage, int Mantissa, int Bias, Specials Has>
struct BinaryFormat {
  using Bits = Storage;

  OPMUX_DETAIL_ANYWHERE static Bits encode(float value) {
    const auto bits = same_bits<uint32_t>(value);
    const uint32_t size = bits & ~kFloatSign;
    const uint32_t sign = (bits & kFloatSign) != 0 ? kSign : 0;
    if (size > kFloatInfinity) return static_cast<Bits>(encode_nan(sign, size));
    const uint32_t magnitude = round_magnitude(size);
    if constexpr (Has == Specials::UnsignedZero) {
      return static_cast<Bits>(magnitude >= kSign ? kSign : magnitude == 0 ? 0 : sign | magnitude);
    } else {
      constexpr uint32_t kLimit = Has == Specials::Ieee ? kInfinity : kSign - 2;
      return static_cast<Bits>(sign | (magnitude < kLimit ? magnitude : kLimit));
    }
  }

  OPMUX_DETAIL_ANYWHERE static float decode(Bits bits) {
    if (Has == Specials::UnsignedZero && bits == kSign) return same_bits<float>(kFloatInfinity | 1U);
    return same_bits<float>(((bits & kSign) != 0 ? kFloatSign : 0) | widen_magnitude(bits & (kSign - 1)));
  }

 private:
  static constexpr uint32_t kSign = 1U << (8 * sizeof(Bits) - 1);
  static constexpr uint32_t kSmallestNormal = 1U << Mantissa;
  static constexpr uint32_t kInfinity = kSign - kSmallestNormal;
  static constexpr uint32_t kDropped = kFloatMantissa - Mantissa;
  static constexpr uint32_t kRebias = kFloatBias - Bias;

  OPMUX_DETAIL_ANYWHERE static uint32_t encode_nan(uint32_t sign, uint32_t size) {
    if constexpr (Has == Specials::UnsignedZero) return kSign;
    return sign | (sizeof(Bits) == 1 ? kSign - 1 : ((size | kFloatQuietBit) >> kDropped) & (kSign - 1));
  }

  /// In integers, so that neither the rounding mode nor flushing to zero matters.
  OPMUX_DETAIL_ANYWHERE static uint32_t round_magnitude(uint32_t size) {
    const uint32_t exponent = size >> kFloatMantissa;
    if (exponent > kRebias) return round_off(size - (kRebias << kFloatMantissa), kDropped);
    const uint32_t dropped = kDropped + 1 + kRebias - exponent;
    constexpr uint32_t kLeadingOne = 1U << kFloatMantissa;
    return round_off((size & (kLeadingOne - 1)) | kLeadingOne, dropped < 31 ? dropped : 31);
  }

  OPMUX_DETAIL_ANYWHERE static uint32_t widen_magnitude(uint32_t magnitude) {
    if (Has == Specials::Ieee && magnitude == kInfinity) return kFloatInfinity;
    if (Has == Specials::Ieee ? magnitude > kInfinity : Has == Specials::FiniteAndNan && magnitude == kSign - 1) {
      return kFloatInfinity | kFloatQuietBit | magnitude << kDropped;
    }
    if (magnitude >= kSmallestNormal) return (magnitude << kDropped) + (kRebias << kFloatMantissa);
    const auto step = same_bits<float>((kRebias + 1 - Mantissa) << kFloatMantissa);
    return same_bits<uint32_t>(static_cast<float>(magnitude) * step);
  }
};

/// IEEE binary16, which GPUs convert in one instruction.
struct HalfFormat {
  using Bits = uint16_t;

#if defined(__CUDA_ARCH__)
  OPMUX_DETAIL_ANYWHERE static Bits encode(float value) {
    Bits bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  }
  OPMUX_DETAIL_ANYWHERE static float decode(Bits bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
#elif defined(__HIP_DEVICE_COMPILE__)
  OPMUX_DETAIL_ANYWHERE static Bits encode(float value) { return same_bits<Bits>(static_cast<_Float16>(value)); }
  OPMUX_DETAIL_ANYWHERE static float decode(Bits bits) { return same_bits<_Float16>(bits); }
#else
  using Portable = BinaryFormat<Bits, 10, 15, Specials::Ieee>;
  OPMUX_DETAIL_ANYWHERE static Bits encode(float value) { return Portable::encode(value); }
  OPMUX_DETAIL_ANYWHERE static float decode(Bits bits) { return Portable::decode(bits); }
#endif
};

/// The upper half of a float.
struct BrainFormat {
  using Bits = uint16_t;

  OPMUX_DETAIL_ANYWHERE static Bits encode(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    Bits bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#else
    const auto bits = same_bits<uint32_t>(value);
    const bool is_nan = (bits & ~kFloatSign) > kFloatInfinity;
    return static_cast<Bits>(round_off(is_nan ? kFloatInfinity | kFloatQuietBit : bits, 16));
#endif
  }
  OPMUX_DETAIL_ANYWHERE static float decode(Bits bits) { return same_bits<float>(static_cast<uint32_t>(bits) << 16U); }
};

/// From sm_89, NVIDIA's GPUs convert this format and the next in pairs. Only the low byte of a pair is used.
struct E4M3Format : BinaryFormat<uint8_t, 3, 7, Specials::FiniteAndNan> {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 890
  OPMUX_DETAIL_ANYWHERE static Bits encode(float value) {
    uint16_t pair;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(value));
    return static_cast<Bits>(pair);
  }
  OPMUX_DETAIL_ANYWHERE static float decode(Bits bits) {
    uint32_t halves;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(uint16_t{bits}));
    return HalfFormat::decode(static_cast<uint16_t>(halves));
  }
#endif
};

/// The upper half of a binary16.
struct E5M2Format : BinaryFormat<uint8_t, 2, 15, Specials::Ieee> {
  /// The instruction stops at the largest number. Where the host overflows, this steps on to infinity.
  OPMUX_DETAIL_ANYWHERE static Bits unsaturate(Bits saturated, float value) {
    constexpr float kRoundsToInfinity = 61440;
    return static_cast<Bits>(saturated + (__builtin_fabsf(value) >= kRoundsToInfinity ? 1 : 0));
  }

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 890
  OPMUX_DETAIL_ANYWHERE static Bits encode(float value) {
    uint16_t pair;
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(value));
    return unsaturate(static_cast<Bits>(pair), value);
  }
#endif
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
  OPMUX_DETAIL_ANYWHERE static float decode(Bits bits) { return HalfFormat::decode(static_cast<uint16_t>(bits << 8U)); }
#endif
};

/// A float's exponent alone: powers of two, with no sign and no zero.
struct ExponentFormat {
  using Bits = uint8_t;

  OPMUX_DETAIL_ANYWHERE static Bits encode(float value) {
    const uint32_t size = same_bits<uint32_t>(value) & ~kFloatSign;
    if (size >= kFloatInfinity) return kNan;
    // Ties round up, except that the smallest value is itself such a tie.
    return size == kSmallest ? 0 : static_cast<Bits>((size + kSmallest) >> kFloatMantissa);
  }
  OPMUX_DETAIL_ANYWHERE static float decode(Bits bits) {
    if (bits == kNan) return same_bits<float>(kFloatInfinity | 1U);
    return same_bits<float>(bits == 0 ? kSmallest : static_cast<uint32_t>(bits) << kFloatMantissa);
  }

 private:
  static constexpr Bits kNan = 0xff;
  /// 2^-127, which a float holds as a subnormal number.
  static constexpr uint32_t kSmallest = 1U << (kFloatMantissa - 1);
};

/// Two numbers of four bits in a byte. Each is 0, 0.5, 1, 1.5, 2, 3, 4 or 6, with a sign.
struct E2M1PairFormat {
  OPMUX_DETAIL_ANYWHERE static uint8_t encode(float low, float high) {
#if defined(__CUDA_ARCH_FAMILY_SPECIFIC__) && __CUDA_ARCH_FAMILY_SPECIFIC__ >= 1000
    uint16_t pair;
    asm("{ .reg .b8 b; cvt.rn.satfinite.e2m1x2.f32 b, %2, %1; mov.b16 %0, {b, 0}; }"
        : "=h"(pair)
        : "f"(low), "f"(high));
    return static_cast<uint8_t>(pair);
#else
    return static_cast<uint8_t>(encode_one(low) | encode_one(high) << 4U);
#endif
  }

  /// Of the low four bits. Placed at the bottom of a binary16's exponent, they are the number times 2^-14.
  OPMUX_DETAIL_ANYWHERE static float decode(uint32_t bits) {
    return HalfFormat::decode(static_cast<uint16_t>((bits & 8U) << 12U | (bits & 7U) << 9U)) * 0x1p14F;
  }

 private:
  /// Counts the midpoints below the number; a tie goes to the even pattern. A NaN becomes 6, as on NVIDIA's GPUs.
  OPMUX_DETAIL_ANYWHERE static uint32_t encode_one(float value) {
    const auto bits = same_bits<uint32_t>(value);
    if ((bits & ~kFloatSign) > kFloatInfinity) return 7;
    const float x = __builtin_fabsf(value);
    const int magnitude = int{x > 0.25F} + int{x >= 0.75F} + int{x > 1.25F} + int{x >= 1.75F} + int{x > 2.5F} +
                          int{x >= 3.5F} + int{x > 5.0F};
    return (bits >> 28U & 8U) | static_cast<uint32_t>(magnitude);
  }
};

}  // namespace opmux::detail
