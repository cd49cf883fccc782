// A product on the CPU, in blocks that fit the caches.
#pragma once

#include "micro_kernels.h"
#include "product.h"

namespace stdops {

/// One config of the template. Only the micro-kernel gains from constants, so the rest takes these at run time.
template <class Sum>
struct Tiling {
  int64_t block_rows;
  int64_t block_columns;
  int64_t block_depth;
  int64_t tile_rows;
  int64_t tile_columns;
  bool takes_dot_products;
  void (*multiply_tile)(const Tile<Sum>&);
};

/// The result does not depend on the number of threads.
template <class Sum>
void multiply_in_blocks(const Product<Sum>& product, const Matrices<Sum>& out, const Tiling<Sum>& tiling);

}  // namespace stdops
