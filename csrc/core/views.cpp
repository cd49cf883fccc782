// The views select, narrow, transpose and view. Each computes a layout, and as_strided() makes the tensor.
#include <opmux/detail/small_vector.h>
#include <opmux/tensor.h>

#include <algorithm>

namespace opmux {
namespace {

using Extents = detail::SmallVector<int64_t>;

size_t find_dimension(const Tensor& tensor, int64_t dim, int64_t least_rank = 0) {
  const void* subject = &detail::TensorAccess::impl(tensor);
  if (!tensor.defined()) detail::fail_about(subject, "is undefined");
  const int64_t rank = std::max(tensor.ndim(), least_rank);
  if (dim < -rank || dim >= rank) detail::fail_dimension(subject, dim, tensor.ndim());
  return static_cast<size_t>(dim < 0 ? dim + rank : dim);
}

Extents without(Span<const int64_t> extents, size_t dim) {
  Extents rest;
  for (size_t each = 0; each < extents.size(); ++each) {
    if (each != dim) rest.push_back(extents[each]);
  }
  return rest;
}

/// `sizes` with a number in the place of a -1. Throws unless they have as many elements as the tensor.
Extents complete_shape(const Tensor& tensor, Span<const int64_t> sizes) {
  const auto refuse = [&](const auto&... why) {
    detail::fail_about(&detail::TensorAccess::impl(tensor), "has shape ", tensor.sizes(), ", and cannot be viewed as ",
                       sizes, ": ", why...);
  };
  Extents complete(sizes);
  int64_t* unknown = nullptr;
  int64_t known = 1;
  for (int64_t& size : complete) {
    if (size == -1 && unknown == nullptr) {
      unknown = &size;
    } else if (size < 0) {
      refuse("only one size may be negative, and it must be -1");
    } else if (__builtin_mul_overflow(known, size, &known)) {
      refuse("that has too many elements");
    }
  }
  if (unknown != nullptr && known != 0) {
    *unknown = tensor.numel() / known;
    known *= *unknown;
  }
  if (known != tensor.numel()) refuse("it has ", tensor.numel(), " elements");
  if (unknown != nullptr && *unknown < 0) refuse("with no elements, -1 could be any size");
  return complete;
}

/// Works from the innermost dimension outwards. A run is a stretch of evenly spaced elements, and each new dimension
/// must divide one. Returns false if one does not. The tensor has elements.
bool find_strides(const Tensor& tensor, Span<const int64_t> sizes, Span<int64_t> strides) {
  int64_t next = tensor.ndim() - 1;
  int64_t run = 1;
  // Unsigned, since the step beyond the end of a run may overflow, and is then never used.
  uint64_t step = 1;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    for (; run % sizes[dim] != 0; --next) {
      if (tensor.size(next) == 1) continue;
      const auto stride = static_cast<uint64_t>(tensor.stride(next));
      if (run == 1) step = stride;
      if (stride != step * static_cast<uint64_t>(run)) return false;
      run *= tensor.size(next);
    }
    strides[dim] = static_cast<int64_t>(step);
    step *= static_cast<uint64_t>(sizes[dim]);
    run /= sizes[dim];
  }
  return true;
}

}  // namespace

Tensor Tensor::select(int64_t dim, int64_t index) const {
  const size_t along = find_dimension(*this, dim);
  const int64_t count = sizes()[along];
  if (index < -count || index >= count)
    detail::fail_about(impl_, "has shape ", sizes(), ", and so no index ", index, " in dimension ", dim);
  const int64_t offset = (index < 0 ? index + count : index) * strides()[along];
  return as_strided(without(sizes(), along), without(strides(), along), offset);
}

Tensor Tensor::narrow(int64_t dim, int64_t start, int64_t length) const {
  const size_t along = find_dimension(*this, dim);
  const int64_t count = sizes()[along];
  const int64_t first = start < 0 ? start + count : start;
  if (first < 0 || length < 0 || length > count - first) {
    detail::fail_about(impl_, "has shape ", sizes(), ", and so no range of length ", length, " from ", start,
                       " in dimension ", dim);
  }
  Extents narrowed(sizes());
  narrowed[along] = length;
  return as_strided(narrowed, strides(), length != 0 ? first * strides()[along] : 0);
}

Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const {
  // As in torch, a tensor of rank 0 counts as having one dimension here.
  const size_t first = find_dimension(*this, dim0, 1);
  const size_t second = find_dimension(*this, dim1, 1);
  Extents new_sizes(sizes());
  Extents new_strides(strides());
  if (first != second) {
    std::swap(new_sizes[first], new_sizes[second]);
    std::swap(new_strides[first], new_strides[second]);
  }
  return as_strided(new_sizes, new_strides);
}

Tensor Tensor::view(Span<const int64_t> sizes) const {
  if (!defined()) fail_access(dtype(), false);
  const Extents complete = complete_shape(*this, sizes);
  if (is_contiguous()) return as_strided(complete, {});
  Extents new_strides(complete.size());
  if (!find_strides(*this, complete, new_strides)) {
    detail::fail_about(impl_, "has shape ", this->sizes(), " and strides ", strides(), ", and cannot be viewed as ",
                       sizes, " without a copy; call contiguous() first");
  }
  return as_strided(complete, new_strides);
}

}  // namespace opmux
