// The kernels that copy and fill any layout on one GPU. They move words, of which an element is one or several.
#include <opmux/gpu/strided.h>

#include <cstring>

#include "layer.h"

namespace opmux::gpu::detail {
namespace {

template <class Word>
struct CopyWord {
  __device__ void operator()(int64_t target, int64_t source) const { to[target] = from[source]; }

  Word* to;
  const Word* from;
};

template <class Word>
struct FillWord {
  __device__ void operator()(int64_t target, int64_t source) const { to[target] = element[source]; }

  Word* to;
  /// Room for the largest dtype.
  Word element[16 / sizeof(Word)];
};

/// Calls `visit` with the offsets of each word of `to` and `from`. Without `from`, the source is a single element.
template <class Word, class Visit>
void launch_over_words(const Visit& visit, const Tensor& to, const Tensor* from) {
  const int64_t words = element_size(to.dtype()) / static_cast<int64_t>(sizeof(Word));
  Dimensions<2> dims;
  dims.append(words, {1, 1});
  for (int64_t dim = to.ndim(); dim-- > 0;) {
    // The stride of a size-1 dimension may be anything, and could overflow.
    if (to.size(dim) > 1)
      dims.append(to.size(dim), {to.stride(dim) * words, from != nullptr ? from->stride(dim) * words : 0});
  }
  launch_over(visit, dims, std::make_index_sequence<2>{});
}

/// Calls `function` with the widest word that divides an element and the addresses. A GPU faults on a misaligned
/// access, and DLPack promises no alignment.
template <class Function>
void with_widest_word(const Tensor& to, const Tensor& from, Function function) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(to.raw_data()) | reinterpret_cast<uintptr_t>(from.raw_data()) |
                         static_cast<uintptr_t>(element_size(to.dtype()));
  if (bits % 8 == 0) return function(uint64_t());
  if (bits % 4 == 0) return function(uint32_t());
  if (bits % 2 == 0) return function(uint16_t());
  function(uint8_t());
}

}  // namespace

void copy_strided(const Tensor& to, const Tensor& from) {
  with_widest_word(to, from, [&](auto word) {
    using Word = decltype(word);
    const CopyWord<Word> visit{static_cast<Word*>(to.mutable_raw_data()), static_cast<const Word*>(from.raw_data())};
    launch_over_words<Word>(visit, to, &from);
  });
}

void fill_strided(const Tensor& tensor, const void* element) {
  with_widest_word(tensor, tensor, [&](auto word) {
    using Word = decltype(word);
    FillWord<Word> visit{static_cast<Word*>(tensor.mutable_raw_data()), {}};
    std::memcpy(visit.element, element, static_cast<size_t>(element_size(tensor.dtype())));
    launch_over_words<Word>(visit, tensor, nullptr);
  });
}

}  // namespace opmux::gpu::detail
