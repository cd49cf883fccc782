// The kernels that opmux and every peer share, so that only what is around them differs.
#pragma once

#include <cstdint>
#include <initializer_list>

inline void add_floats(float* out, const float* a, const float* b, int64_t count) {
  for (int64_t i = 0; i < count; ++i) out[i] = a[i] + b[i];
}

/// `offset` plus the inputs that are not null. Out of line, since compiling kernels is not what is measured.
[[gnu::noinline]] inline void sum_floats(float* out, int64_t count, std::initializer_list<const float*> inputs,
                                         double offset) {
  for (int64_t i = 0; i < count; ++i) {
    out[i] = static_cast<float>(offset);
    for (const float* input : inputs) out[i] += input != nullptr ? input[i] : 0;
  }
}
