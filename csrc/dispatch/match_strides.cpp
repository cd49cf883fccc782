// The matcher's part for strides: checking `strides` and the order that `like` asks for, and choosing a result's.
#include <opmux/detail/outputs.h>

#include <algorithm>
#include <numeric>

#include "match_internal.h"

namespace opmux::detail {
namespace {

DimVector strides_in(const TensorMeta& tensor) {
  DimVector strides;
  for (int64_t dim = 0; dim < tensor.ndim(); ++dim) strides.push_back(tensor.stride(dim));
  return strides;
}

Dim magnitude(Dim stride) { return is_known_true(stride < 0) ? -stride : stride; }

/// An expanded dimension has no place in memory either.
bool has_place(const TensorMeta& tensor, int64_t dim) {
  return has_meaningful_stride(tensor, dim) && !is_known_true(tensor.stride(dim) == 0);
}

/// The dimensions from the greatest stride to the least. One whose stride tells nothing keeps its place.
SmallVector<int64_t> stride_order(const TensorMeta& tensor) {
  SmallVector<int64_t> order(tensor.ndim(), 0);
  std::iota(order.begin(), order.end(), 0);
  SmallVector<int64_t> places;
  for (const int64_t dim : order) {
    if (has_place(tensor, dim)) places.push_back(dim);
  }
  // A tracer can tell that 1 <= max(1, size) for a data-dependent size, but not which of < and == holds.
  const auto is_inside = [&](int64_t a, int64_t b) {
    const Dim first = magnitude(tensor.stride(a));
    const Dim second = magnitude(tensor.stride(b));
    return is_known_true(first <= second) && !is_known_true(first == second);
  };
  // An insertion sort, since std::stable_sort needs a strict order, which symbols do not give.
  for (size_t next = 1; next < places.size(); ++next) {
    for (size_t i = next; i > 0 && is_inside(order[places[i - 1]], order[places[i]]); --i)
      std::swap(order[places[i - 1]], order[places[i]]);
  }
  return order;
}

/// Whether no two dimensions lie one way round in `tensor`, and the other way in `model`.
bool has_order_of(const TensorMeta& tensor, const TensorMeta& model) {
  if (tensor.ndim() != model.ndim()) return true;
  const auto is_inside = [](const TensorMeta& in, int64_t a, int64_t b) {
    return magnitude(in.stride(a)) < magnitude(in.stride(b)) && has_place(in, a) && has_place(in, b);
  };
  for (int64_t a = 0; a < tensor.ndim(); ++a) {
    for (int64_t b = 0; b < tensor.ndim(); ++b) {
      if (is_inside(tensor, a, b) && is_inside(model, b, a)) return false;
    }
  }
  return true;
}

}  // namespace

bool has_strides(const Tensor& tensor, Span<const int64_t> strides) {
  if (strides.empty()) return tensor.is_contiguous();
  for (int64_t dim = 0; dim < tensor.ndim(); ++dim) {
    if (tensor.stride(dim) != strides[dim] && has_meaningful_stride(tensor, dim)) return false;
  }
  return true;
}

void Match::check_strides(Span<const DeclaredTensor> declared, CallValues values) {
  do {
    postponed_ = nullptr;
    can_resume_ = false;
    for (const DeclaredTensor& each : declared) {
      for_each_tensor(values, each.index, [&](const TensorMeta& tensor, int64_t item) {
        const Source source{each.name, item};
        OPMUX_CHECK(each.strides.empty() || match_strides(each.strides, tensor, source), source, " has shape ",
                    tensor.sizes(), " and strides ", strides_in(tensor), ", expected the strides ",
                    describe(each.strides, source, true));
        OPMUX_CHECK(!each.like.requires_order || has_order_of(tensor, tensor_in(arguments_, each.like.argument)),
                    source, " has strides ", strides_in(tensor), ", expected the order of ",
                    strides_in(tensor_in(arguments_, each.like.argument)), " (from ", each.like.name, ")");
      });
    }
  } while (can_resume_);

  // A compiled graph relies on the strides that the fake kernel gave, so a kernel that makes its results has no choice.
  for (const DeclaredTensor& each : declared) {
    if (!each.is_determined || each.contiguous || op_.schema().has(Trait::Structured)) continue;
    const Tensor& result = values.real[each.index].tensor();
    const DimVector expected = strides_of(each, DimVector(result.sizes()));
    OPMUX_CHECK(has_strides(result, to_integers(expected)), each.name, " has strides ", result.strides(), ", expected ",
                expected.empty() ? "a contiguous tensor" : concat(expected));
  }
}

bool Match::match_strides(Span<const DeclaredShape> alternatives, const TensorMeta& tensor, Source source) {
  const auto rank = static_cast<size_t>(tensor.ndim());
  const auto dimensions = dimensions_;
  for (const DeclaredShape& strides : alternatives) {
    bool fits = fits_rank(strides, rank);
    for (size_t i = 0; fits && i < strides.sizes.size(); ++i) {
      const auto dim = static_cast<int64_t>(dimension_of(strides, i, rank));
      if (strides.sizes[i] != nullptr && has_meaningful_stride(tensor, dim))
        fits = match_stride(*strides.sizes[i], tensor.stride(dim), source);
    }
    if (fits) return true;
    dimensions_ = dimensions;
  }
  return false;
}

/// Empty for contiguous ones.
DimVector Match::strides_of(const DeclaredTensor& result, Span<const Dim> sizes) const {
  const size_t rank = sizes.size();
  SmallVector<int64_t> order(rank, 0);
  std::iota(order.begin(), order.end(), 0);
  DimVector strides(rank);
  SmallVector<bool> is_set(rank, false);
  Dim extent = 1;
  const auto set = [&](size_t dim, Dim stride) {
    strides[dim] = stride;
    is_set[dim] = true;
    extent = max(extent, stride * max(sizes[dim], 1));
  };
  if (!result.strides.empty()) {
    const auto* declared = std::find_if(result.strides.begin(), result.strides.end(),
                                        [&](const DeclaredShape& each) { return fits_rank(each, rank); });
    OPMUX_CHECK(declared != result.strides.end(), result.name, " would have shape ", sizes, ", but the strides ",
                result.strides.front().text);
    for (size_t i = 0; i < declared->sizes.size(); ++i) {
      if (declared->sizes[i] != nullptr) set(dimension_of(*declared, i, rank), value_of(*declared->sizes[i]));
    }
  } else if (result.like.order && tensor_in(arguments_, result.like.argument).sizes().size() == rank) {
    order = stride_order(tensor_in(arguments_, result.like.argument));
  } else {
    return {};
  }
  // Each free dimension lies outside all those that have a stride already.
  for (size_t i = rank; i-- > 0;) {
    if (!is_set[order[i]]) set(order[i], extent);
  }
  return strides;
}

/// Whether the kernel can write to the caller's output as it is, though a new one would get other strides.
bool Match::accepts_strides(const DeclaredTensor& result, const Tensor* given) {
  if (result.strides.empty()) return !result.like.requires_order;
  return given != nullptr && match_strides(result.strides, *given, {result.name});
}

}  // namespace opmux::detail
