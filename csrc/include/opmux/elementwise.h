// Broadcasting and type promotion by PyTorch's rules, for `structured_inherits: TensorIteratorBase`.
#pragma once

#include <opmux/config.h>
#include <opmux/meta.h>

namespace opmux {

/// The smallest dtype that holds both. As in torch, it throws for a mix with float8, uint16, uint32 or uint64.
OPMUX_API DType promote_types(DType a, DType b);

namespace detail {
OPMUX_API DType result_type(Span<const TensorMeta* const> inputs);
OPMUX_API DimVector broadcast_sizes(const Meta& meta, Span<const TensorMeta* const> inputs);
inline const TensorMeta* address(const TensorMeta& input) { return &input; }
}  // namespace detail

/// The dtype of an elementwise result, for Tensors or TensorMetas. A rank-0 input counts only if it is of a higher
/// category (bool, integer, floating point, complex) than all inputs that have dimensions.
template <class... Rest>
DType result_type(const TensorMeta& first, const Rest&... rest) {
  return detail::result_type({&first, detail::address(rest)...});
}

/// The shape that all inputs broadcast to. Throws, and names the argument, if there is none.
template <class... Rest>
DimVector broadcast_sizes(const Meta& meta, const TensorMeta& first, const Rest&... rest) {
  return detail::broadcast_sizes(meta, {&first, detail::address(rest)...});
}

/// Sets an output to the broadcast shape of the inputs, for a kernel that handles any strides.
template <class... Rest>
OPMUX_DETAIL_INLINE void set_broadcast_output(Meta& meta, int64_t index, DType dtype, const TensorMeta& first,
                                              const Rest&... rest) {
  if ((detail::have_same_concrete_shape(first, rest) && ...))
    return meta.set_output_raw_strided(index, first.sizes(), {}, dtype);
  meta.set_output_raw_strided(index, broadcast_sizes(meta, first, rest...), {}, dtype);
}

/// For kernels: a view of `tensor` with these sizes, and stride 0 where it repeats.
OPMUX_API Tensor broadcast_to(const Tensor& tensor, Span<const int64_t> sizes);

}  // namespace opmux
