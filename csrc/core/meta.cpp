#include <opmux/meta.h>

#include <memory>

#include "tensor_internal.h"

namespace opmux {

TensorMeta::TensorMeta(Span<const Dim> sizes, Span<const Dim> strides, DType dtype, Device device)
    : traced_strides_(strides.data()),
      ndim_(static_cast<uint32_t>(sizes.size())),
      device_(device),
      dtype_(dtype),
      has_sizes_(true) {
  OPMUX_CHECK(strides.size() == sizes.size(), "a traced tensor needs one stride for each size");
  detail::check_rank(sizes.size());
  std::uninitialized_copy(sizes.begin(), sizes.end(), sizes_);
}

/// Copies only the sizes that are in use.
TensorMeta& TensorMeta::operator=(const TensorMeta& other) noexcept {
  if (this == &other) return *this;
  tensor_ = other.tensor_;
  traced_strides_ = other.traced_strides_;
  ndim_ = other.ndim_;
  device_ = other.device_;
  dtype_ = other.dtype_;
  has_sizes_ = other.has_sizes_;
  if (has_sizes_) std::uninitialized_copy_n(other.sizes_, ndim_, sizes_);
  return *this;
}

}  // namespace opmux
