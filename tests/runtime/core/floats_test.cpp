// The narrow floating-point types beside c10's. tests/python/test_declared.py compares their conversions with torch's.
#include <opmux/floats.h>
#include <torch/headeronly/util/BFloat16.h>
#include <torch/headeronly/util/Float8_e4m3fn.h>
#include <torch/headeronly/util/Float8_e4m3fnuz.h>
#include <torch/headeronly/util/Float8_e5m2.h>
#include <torch/headeronly/util/Float8_e5m2fnuz.h>
#include <torch/headeronly/util/Float8_e8m0fnu.h>
#include <torch/headeronly/util/Half.h>

#include <cmath>
#include <limits>
#include <random>

#include "harness.h"

namespace {

using namespace opmux;

static_assert(std::numeric_limits<const Float8E4M3FN>::max().bits() == 0x7e && std::is_trivial_v<Float16>);

/// Calls `check` with one of our types and c10's, for each that c10 has arithmetic for.
template <class Check>
void for_each_pair(Check check) {
  check(Float16(), c10::Half());
  check(BFloat16(), c10::BFloat16());
  check(Float8E4M3FN(), c10::Float8_e4m3fn());
  check(Float8E4M3FNUZ(), c10::Float8_e4m3fnuz());
  check(Float8E5M2(), c10::Float8_e5m2());
  check(Float8E5M2FNUZ(), c10::Float8_e5m2fnuz());
}

template <class Ours, class Theirs>
void compare_limits(Ours /*type*/, Theirs /*type*/) {
  using A = std::numeric_limits<Ours>;
  using B = std::numeric_limits<Theirs>;
  const auto facts = [](auto l) {
    return std::vector<int>{l.is_specialized, l.is_signed,    l.is_integer,     l.is_exact,      l.is_iec559,
                            l.is_bounded,     l.is_modulo,    l.has_infinity,   l.has_quiet_NaN, l.has_signaling_NaN,
                            l.has_denorm,     l.round_style,  l.radix,          l.digits,        l.digits10,
                            l.max_digits10,   l.min_exponent, l.min_exponent10, l.max_exponent,  l.max_exponent10};
  };
  const auto values = [](auto l) {
    return std::vector<float>{l.min(), l.max(), l.lowest(), l.epsilon(), l.round_error()};
  };
  CHECK(facts(A()) == facts(B()));
  CHECK(values(A()) == values(B()));
  CHECK(A::quiet_NaN().bits() == B::quiet_NaN().x);
  CHECK(std::isnan(A::signaling_NaN()));
  CHECK(A::has_infinity ? A::infinity() == INFINITY : std::isnan(A::infinity()));
  if constexpr (A::is_signed) {
    CHECK(A::denorm_min().bits() == B::denorm_min().x);
  } else {
    CHECK(A::denorm_min() == A::min());
  }
}

}  // namespace

TEST(the_limits_are_those_of_c10) {
  for_each_pair([](auto ours, auto theirs) { compare_limits(ours, theirs); });
  compare_limits(Float8E8M0FNU(), c10::Float8_e8m0fnu());
}

TEST(compound_assignment_gives_the_bits_of_c10) {
  for_each_pair([](auto ours, auto theirs) {
    using Ours = decltype(ours);
    using Theirs = decltype(theirs);
    std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
    for (uint32_t i = 0; i < 1U << 16U; ++i) {
      // Every pair of one-byte numbers, and every two-byte number with a random one.
      const auto left = static_cast<typename Ours::Bits>(i);
      const auto right = static_cast<typename Ours::Bits>(sizeof(Ours) == 1 ? i >> 8U : random());
      const auto agree = [&](auto assign) {
        assign(ours = Ours::from_bits(left), Ours::from_bits(right));
        assign(theirs = Theirs(left, Theirs::from_bits()), Theirs(right, Theirs::from_bits()));
        return std::isnan(ours) ? std::isnan(static_cast<float>(theirs)) : ours.bits() == theirs.x;
      };
      CHECK(agree([](auto& a, auto b) { a += b; }) && agree([](auto& a, auto b) { a -= b; }));
      CHECK(agree([](auto& a, auto b) { a *= b; }) && agree([](auto& a, auto b) { a /= b; }));
    }
  });
}

TEST(compound_assignment_takes_any_number_and_rounds_only_the_result) {
  Float8E4M3FN small = 0.25F;
  CHECK((small *= 1024) == 256);
  CHECK(((small /= 8.0) -= BFloat16(2)) == 30);
  float sum = 1;
  CHECK((sum += small) == 31);
}

TEST(both_numbers_of_a_float4_pair_have_the_limit) {
  using Limits = std::numeric_limits<Float4E2M1FNx2>;
  const auto are = [](Float4E2M1FNx2 pair, float value) { return pair.low() == value && pair.high() == value; };
  CHECK(are(Limits::max(), 6) && are(Limits::lowest(), -6) && are(Limits::min(), 1) && are(Limits::epsilon(), 0.5F));
  CHECK(!Limits::has_infinity && !Limits::has_quiet_NaN && are({NAN, INFINITY}, 6));
}
