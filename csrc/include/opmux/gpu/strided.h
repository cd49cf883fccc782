// A kernel over the elements of tensors that have one shape and any strides. For GPU_SOURCES.
#pragma once

#include <opmux/error.h>
#include <opmux/gpu/runtime.h>
#include <opmux/tensor.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#pragma GCC visibility push(hidden)

namespace opmux::gpu {
namespace detail {

/// The dimensions that N tensors share, innermost first, as a kernel's parameter.
template <size_t N>
struct Dimensions {
  /// A higher rank would need over four billion elements, since sizes of 1 are left out.
  static constexpr int kMaxRank = 32;

  /// Adds the next outer dimension, or merges it with the last one if it continues that in every tensor.
  void append(int64_t size, const int64_t (&steps)[N]) {
    if (size == 1) return;
    bool continues = rank > 0;
    for (size_t i = 0; i < N && continues; ++i) continues = steps[i] == strides[rank - 1][i] * sizes[rank - 1];
    if (!continues) {
      OPMUX_CHECK(rank < kMaxRank, "a GPU loop cannot have more than ", int{kMaxRank}, " strided dimensions");
      std::copy_n(steps, N, strides[rank]);
      sizes[rank++] = 1;
    }
    sizes[rank - 1] *= size;
    count *= size;
  }

  int rank = 0;
  int64_t count = 1;
  int64_t sizes[kMaxRank] = {};
  int64_t strides[kMaxRank][N] = {};
};

template <class Visit, size_t... I>
__global__ void visit_offsets(const Visit visit, const Dimensions<sizeof...(I)> dims) {
  const int64_t threads = static_cast<int64_t>(gridDim.x) * blockDim.x;
  for (int64_t index = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x; index < dims.count;
       index += threads) {
    int64_t offsets[sizeof...(I)] = {};
    int64_t rest = index;
    for (int dim = 0; dim < dims.rank; ++dim) {
      // The outermost dimension needs no division, so contiguous tensors need none at all.
      const int64_t outer = dim + 1 < dims.rank ? rest / dims.sizes[dim] : 0;
      const int64_t position = rest - outer * dims.sizes[dim];
      for (size_t i = 0; i < sizeof...(I); ++i) offsets[i] += position * dims.strides[dim][i];
      rest = outer;
    }
    visit(offsets[I]...);
  }
}

template <class Visit, size_t... I>
void launch_over(const Visit& visit, const Dimensions<sizeof...(I)>& dims, std::index_sequence<I...> /*indices*/) {
  constexpr int64_t kThreads = 256;
  constexpr int64_t kMaxBlocks = 1 << 20;  // HIP limits a grid to 2^32 threads
  const auto blocks = static_cast<unsigned>(std::min((dims.count + kThreads - 1) / kThreads, kMaxBlocks));
  visit_offsets<Visit, I...><<<blocks, kThreads, 0, stream()>>>(visit, dims);
}

}  // namespace detail

/// Launches a kernel on stream() that calls `visit(offset...)` for each position, with one element offset per tensor:
///
///     gpu::for_each_offset([=] __device__(int64_t o, int64_t i) { result[o] = 2 * input[i]; }, out, x);
template <class Visit, class... Tensors>
void for_each_offset(const Visit& visit, const Tensor& first, const Tensors&... rest) {
  for (const Tensor* tensor : {&first, &rest...}) {
    if (tensor->sizes() == first.sizes()) continue;
    opmux::detail::fail_about(&opmux::detail::TensorAccess::impl(*tensor), "has shape ", tensor->sizes(), ", expected ",
                              first.sizes());
  }
  if (first.numel() == 0) return;
  detail::Dimensions<1 + sizeof...(rest)> dims;
  for (int64_t dim = first.ndim(); dim-- > 0;) dims.append(first.size(dim), {first.stride(dim), rest.stride(dim)...});
  detail::launch_over(visit, dims, std::index_sequence_for<Tensor, Tensors...>{});
}

}  // namespace opmux::gpu

#pragma GCC visibility pop
