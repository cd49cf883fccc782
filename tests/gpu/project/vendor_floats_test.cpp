// Compares the host's conversions with the host code that CUDA's headers have for each instruction that device code
// uses.
#include <cuda_fp8.h>
#if __has_include(<cuda_fp4.h>)
#include <cuda_fp4.h>
#endif
#include <opmux/floats.h>

#include <cmath>

#include "harness.h"
#include "rounding_cases.h"

namespace {

using namespace opmux;

template <class T>
bool agree(float value, typename T::Bits theirs) {
  return std::isnan(value) ? std::isnan(T::from_bits(theirs)) : T(value).bits() == theirs;
}

bool is_same(float a, float b) { return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b); }

}  // namespace

TEST(narrowing) {
  for (const float value : rounding_cases()) {
    CHECK(agree<Float16>(value, __half_raw(__float2half_rn(value)).x));
    CHECK(agree<BFloat16>(value, __nv_bfloat16_raw(__float2bfloat16_rn(value)).x));
    CHECK(agree<Float8E4M3FN>(value, __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E4M3)));
    const uint8_t saturated = __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E5M2);
    CHECK(agree<Float8E5M2>(value, detail::E5M2Format::unsaturate(saturated, value)));
#if __has_include(<cuda_fp4.h>)
    CHECK(Float4E2M1FNx2(value, 1).bits() == __nv_cvt_float2_to_fp4x2({value, 1}, __NV_E2M1, cudaRoundNearest));
#endif
  }
}

TEST(widening) {
  for (unsigned bits = 0; bits < 256; ++bits) {
    CHECK(is_same(Float8E4M3FN::from_bits(bits), __half2float(__nv_cvt_fp8_to_halfraw(bits, __NV_E4M3))));
    CHECK(is_same(Float8E5M2::from_bits(bits), Float16::from_bits(bits << 8U)));
  }
}
