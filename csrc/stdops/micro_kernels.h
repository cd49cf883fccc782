// The innermost loops of a product on the CPU. Each computes one tile of sums in vector registers, and is written once
// for all instruction sets, with the vector types of GCC and Clang.
#pragma once

#include <opmux/detail/platform.h>

#include <algorithm>
#include <numeric>

#include "product.h"

// Put before each loop over a tile, so that the elements of the arrays below become registers.
#define STDOPS_UNROLL _Pragma("GCC unroll 16")

namespace stdops {

/// sums = a @ b, or sums += a @ b. `sums` has contiguous rows, and room for a whole tile. At an edge there are fewer
/// `rows` or `columns` than in a whole tile. A kernel then repeats the last one, and so needs no remainder loop.
template <class Sum>
struct Tile {
  Matrix<const Sum> a;
  Matrix<const Sum> b;
  Matrix<Sum> sums;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool accumulates;
};

/// Adds up outer products: an element of `a` times `Width` vectors from a row of `b`, which is padded at an edge.
template <class Sum, int Bits, int Rows, int Width>
struct OuterKernel {
  using Vector [[gnu::vector_size(Bits / 8)]] = Sum;
  using InMemory [[gnu::vector_size(Bits / 8), gnu::aligned(alignof(Sum)), gnu::may_alias]] = Sum;
  static constexpr int kLanes = Bits / 8 / sizeof(Sum);
  static constexpr int kColumns = Width * kLanes;

  [[gnu::always_inline]] static void multiply(const Tile<Sum>& tile) {
    const auto [a, b, results, rows, columns, depth, accumulates] = tile;
    const Sum* a_rows[Rows];
    STDOPS_UNROLL for (int i = 0; i < Rows; ++i) a_rows[i] = a.address(std::min<int64_t>(i, rows - 1), 0);
    STDOPS_UNROLL for (int i = 0; i < Rows; ++i) __builtin_prefetch(&results(i, 0));

    Vector sums[Rows][Width] = {};
    for (int64_t k = 0; k < depth; ++k) {
      Vector b_row[Width];
      STDOPS_UNROLL for (int j = 0; j < Width; ++j) b_row[j] = reinterpret_cast<const InMemory*>(&b(k, 0))[j];
      STDOPS_UNROLL for (int i = 0; i < Rows; ++i) {
        STDOPS_UNROLL for (int j = 0; j < Width; ++j) sums[i][j] += a_rows[i][k * a.column_stride] * b_row[j];
      }
    }

    STDOPS_UNROLL for (int i = 0; i < Rows; ++i) {
      auto* row = reinterpret_cast<InMemory*>(&results(i, 0));
      STDOPS_UNROLL for (int j = 0; j < Width; ++j) row[j] = accumulates ? row[j] + sums[i][j] : sums[i][j];
    }
  }
};

/// Finishes a tile of dot products: adds up the lanes of each sum, and the last terms, which fill no vector.
template <class Sum>
[[gnu::noinline]] void add_lanes(const Tile<Sum>& tile, Matrix<const Sum> first_lanes, int lanes) {
  for (int64_t i = 0; i < tile.rows; ++i) {
    for (int64_t j = 0; j < tile.columns; ++j) {
      Sum sum = std::accumulate(&first_lanes(i, j), &first_lanes(i, j) + lanes, Sum{});
      for (int64_t k = tile.depth - tile.depth % lanes; k < tile.depth; ++k) sum += tile.a(i, k) * tile.b(k, j);
      tile.sums(i, j) = tile.accumulates ? tile.sums(i, j) + sum : sum;
    }
  }
}

/// Takes dot products, with vectors along the depth, in which `a` and `b` must be contiguous. It wastes no lanes on a
/// narrow result, and reads a transposed `b` in place.
template <class Sum, int Bits, int Rows, int Columns>
struct DotKernel {
  using Vector [[gnu::vector_size(Bits / 8)]] = Sum;
  using InMemory [[gnu::vector_size(Bits / 8), gnu::aligned(alignof(Sum)), gnu::may_alias]] = Sum;
  static constexpr int kLanes = Bits / 8 / sizeof(Sum);
  static constexpr int kColumns = Columns;

  [[gnu::always_inline]] static void multiply(const Tile<Sum>& tile) {
    const auto [a, b, results, rows, columns, depth, accumulates] = tile;
    const Sum* a_rows[Rows];
    const Sum* b_columns[Columns];
    STDOPS_UNROLL for (int i = 0; i < Rows; ++i) a_rows[i] = a.address(std::min<int64_t>(i, rows - 1), 0);
    STDOPS_UNROLL for (int j = 0; j < Columns; ++j) b_columns[j] = b.address(0, std::min<int64_t>(j, columns - 1));

    const int64_t in_vectors = depth - depth % kLanes;
    Vector sums[Rows][Columns] = {};
    for (int64_t k = 0; k < in_vectors; k += kLanes) {
      Vector b_row[Columns];
      STDOPS_UNROLL for (int j = 0; j < Columns; ++j) b_row[j] = *reinterpret_cast<const InMemory*>(b_columns[j] + k);
      STDOPS_UNROLL for (int i = 0; i < Rows; ++i) {
        const Vector a_part = *reinterpret_cast<const InMemory*>(a_rows[i] + k);
        STDOPS_UNROLL for (int j = 0; j < Columns; ++j) sums[i][j] += a_part * b_row[j];
      }
    }

    Sum lanes[Rows * Columns * kLanes];
    STDOPS_UNROLL for (int i = 0; i < Rows * Columns; ++i) {
      reinterpret_cast<InMemory*>(lanes)[i] = sums[i / Columns][i % Columns];
    }
    add_lanes<Sum>(tile, {lanes, Columns * kLanes, kLanes}, kLanes);
  }
};

/// Compiles a micro-kernel for the instruction set whose vectors have `Bits` bits, or for none if the target has no
/// such set. A function attribute selects it, so the build needs no flag, and no other code gets those instructions.
template <int Bits>
struct InstructionSet {
  static bool is_available() { return false; }
  template <class Kernel, class Tile>
  static void run(const Tile& /*tile*/) {}
};

/// What every CPU has: SSE2, or NEON.
template <>
struct InstructionSet<128> {
  static bool is_available() { return true; }
  template <class Kernel, class Tile>
  static void run(const Tile& tile) {
    Kernel::multiply(tile);
  }
};

#ifdef __x86_64__
template <>
struct InstructionSet<256> {
  static bool is_available() { return opmux::detail::platform::cpu_architecture() != "baseline"; }
  template <class Kernel, class Tile>
  [[gnu::target("avx2,fma")]] static void run(const Tile& tile) {
    Kernel::multiply(tile);
  }
};

template <>
struct InstructionSet<512> {
  static bool is_available() { return opmux::detail::platform::cpu_architecture() == "avx512"; }
  template <class Kernel, class Tile>
  [[gnu::target("avx512f,avx512dq,fma")]] static void run(const Tile& tile) {
    Kernel::multiply(tile);
  }
};
#endif

}  // namespace stdops
