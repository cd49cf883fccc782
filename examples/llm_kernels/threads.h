// How the CPU kernels share their work.
#pragma once

#include <opmux/parallel.h>

namespace llm::kernels {

/// Shares the items among threads, if each thread then has enough elements to be worth waking.
template <class Function>
void for_each_item(int64_t items, int64_t elements_per_item, const Function& function) {
  constexpr int64_t kElementsPerThread = 1 << 14;
  opmux::parallel_for(0, items, kElementsPerThread / (elements_per_item + 1), [&](int64_t first, int64_t last) {
    for (int64_t item = first; item < last; ++item) function(item);
  });
}

}  // namespace llm::kernels
