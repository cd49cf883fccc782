// The floats on which conversions to a narrow type are compared.
#pragma once

#include <opmux/floats.h>

#include <vector>

/// Every pattern of the upper 20 bits, which holds every tie, with the values just above and below it.
inline std::vector<float> rounding_cases() {
  std::vector<float> cases;
  for (uint32_t upper = 0; upper < 1U << 20U; ++upper) {
    for (const uint32_t lower : {0U, 1U, 0xfffU})
      cases.push_back(opmux::detail::same_bits<float>(upper << 12U | lower));
  }
  return cases;
}
