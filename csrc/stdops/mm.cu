// The template of the matrix operators on a GPU. A block of threads computes BM x BN results, and takes BK terms of
// each sum at a time through shared memory. Each thread keeps TM x TN sums in registers.
#include <opmux/gpu/runtime.h>
#include <stdops/kernels.h>

#include <algorithm>

#include "mm.h"

namespace stdops::kernels {

using opmux::Tensor;

namespace {

constexpr int64_t kMaxBlocks = 1 << 20;  // HIP limits a grid to 2^32 threads

template <int BM, int BN, int TM, int TN>
constexpr int kThreads = (BM / TM) * (BN / TN);

/// The whole block calls it. The tile is zero beyond `depth` and `width`, so that an edge needs no special case, and
/// its extra column keeps its rows in different banks.
template <int Threads, int Depth, int Width, class Sum, class Element>
__device__ void load_tile(Sum (&tile)[Depth][Width + 1], Matrix<const Element> matrix, int64_t depth, int64_t width) {
  // Neighbouring threads read neighbouring elements, also of a transposed matrix.
  const bool along_depth = matrix.row_stride == 1;
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.x); i < Depth * Width; i += Threads) {
    const int k = along_depth ? i % Depth : i / Width;
    const int j = along_depth ? i / Depth : i % Width;
    tile[k][j] = k < depth && j < width ? static_cast<Sum>(matrix(k, j)) : Sum{};
  }
}

/// Out of line, since each of a thread's sums would otherwise get a copy of the conversions for all dtypes.
template <class Sum>
__device__ __attribute__((noinline)) void finish(const Product<Sum>& product, const Matrices<Sum>& out, Position at,
                                                 Sum sum) {
  if (at.row >= product.rows || at.column >= product.columns) return;
  sum *= product.alpha;
  if (product.scale_a.is_given()) sum = sum * product.scale_a.from(at)(0, 0) * product.scale_b.from(at)(0, 0);
  if (product.addend.is_given()) {
    product.addend.visit(at, [&](auto addend) { sum += product.beta * static_cast<Sum>(addend(0, 0)); });
  }
  out.visit(at, [&](auto result) { result(0, 0) = sum; });
}

template <class Sum, int BM, int BN, int BK, int TM, int TN>
__device__ void multiply_tile(const Product<Sum>& product, const Matrices<Sum>& out, Position corner) {
  constexpr int kDown = BM / TM;
  constexpr int kAcross = BN / TN;
  __shared__ Sum a_tile[BK][BM + 1];
  __shared__ Sum b_tile[BK][BN + 1];
  // A thread takes every kDown-th row and every kAcross-th column, so that its neighbours store next to it.
  const int row = static_cast<int>(threadIdx.x) / kAcross;
  const int column = static_cast<int>(threadIdx.x) % kAcross;
  Sum sums[TM][TN] = {};
  for (int64_t front = 0; front < product.depth; front += BK) {
    product.a.visit({corner.batch, corner.row, front}, [&](auto a) {
      load_tile<kDown * kAcross, BK, BM>(a_tile, a.transposed(), product.depth - front, product.rows - corner.row);
    });
    product.b.visit({corner.batch, front, corner.column}, [&](auto b) {
      load_tile<kDown * kAcross, BK, BN>(b_tile, b, product.depth - front, product.columns - corner.column);
    });
    __syncthreads();
    // The loops over `sums` are unrolled, so that it stays in registers.
#pragma unroll 2
    for (int k = 0; k < BK; ++k) {
#pragma unroll
      for (int i = 0; i < TM; ++i) {
#pragma unroll
        for (int j = 0; j < TN; ++j) sums[i][j] += a_tile[k][row + i * kDown] * b_tile[k][column + j * kAcross];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < TM; ++i) {
#pragma unroll
    for (int j = 0; j < TN; ++j) {
      finish(product, out, {corner.batch, corner.row + row + i * kDown, corner.column + column + j * kAcross},
             sums[i][j]);
    }
  }
}

template <class Sum, int BM, int BN, int BK, int TM, int TN>
__global__ void __launch_bounds__((kThreads<BM, BN, TM, TN>))
    multiply_tiles(const Product<Sum> product, const Matrices<Sum> out) {
  const int64_t down = divide_up(product.rows, BM);
  const int64_t across = divide_up(product.columns, BN);
  for (int64_t tile = blockIdx.x; tile < product.batches * down * across; tile += gridDim.x) {
    multiply_tile<Sum, BM, BN, BK, TM, TN>(product, out,
                                           {tile / across / down, tile / across % down * BM, tile % across * BN});
  }
}

}  // namespace

/// BITS and DOT choose among the CPU's micro-kernels, and mean nothing here.
template <class Sum, int BM, int BN, int BK, int TM, int TN, int BITS, bool DOT>
void mm_tile_gpu(const Product<Sum>& product, const Tensor& out) {
  static_assert(BM % TM == 0 && BN % TN == 0, "the threads of a block must cover its tile exactly");
  constexpr unsigned threads = kThreads<BM, BN, TM, TN>;
  const int64_t tiles = product.batches * divide_up(product.rows, BM) * divide_up(product.columns, BN);
  const auto blocks = static_cast<unsigned>(std::min(tiles, kMaxBlocks));
  multiply_tiles<Sum, BM, BN, BK, TM, TN><<<blocks, threads, 0, opmux::gpu::stream()>>>(product, Matrices<Sum>(out));
}
OPMUX_INSTANTIATE(mm_tile_gpu);

template <class Sum>
void Gpu<Sum>::multiply(std::string_view op_name, const Product<Sum>& product, const Tensor& a, const Tensor& b,
                        const Tensor& out) {
  const int cores = opmux::gpu::devices().core_count(out.device().index);
  run_mm_tile_gpu<Sum>(heuristic_inputs(a, b, out, cores), op_name, product, out);
}

template struct Gpu<float>;
template struct Gpu<double>;
template struct Gpu<uint32_t>;
template struct Gpu<uint64_t>;

}  // namespace stdops::kernels
