// What the files of the matcher share. match.cpp has the overview.
#pragma once

#include <opmux/detail/match.h>
#include <opmux/detail/trace.h>

#include "../core/evaluate.h"

namespace opmux::detail {

// A real and a traced argument are read through these.

inline bool is_present(const Value& value) { return !value.is_none(); }
inline bool is_present(const Traced& traced) { return traced.is_present; }

/// Calls `visit` with each tensor that is present, and with its index in the list or -1.
template <class Visit>
OPMUX_DETAIL_INLINE void for_each_tensor(const Value& value, Visit visit) {
  if (value.is_tensor()) return visit(value.tensor(), -1);
  if (!value.is_list()) return;
  int64_t index = 0;
  for (const Value& item : value.list()) {
    if (item.is_tensor()) visit(item.tensor(), index);
    ++index;
  }
}

template <class Visit>
void for_each_tensor(const Traced& traced, Visit visit) {
  int64_t index = 0;
  for (const std::optional<TensorMeta>& item : traced.items) {
    if (item) visit(*item, traced.is_list ? index : -1);
    ++index;
  }
}

template <class Visit>
void for_each_tensor(CallValues values, size_t index, Visit visit) {
  values.real != nullptr ? for_each_tensor(values.real[index], visit) : for_each_tensor(values.traced[index], visit);
}

inline bool is_present(CallValues values, size_t index) {
  return values.real != nullptr ? is_present(values.real[index]) : is_present(values.traced[index]);
}

/// For a single tensor that is present.
inline TensorMeta tensor_in(CallValues values, size_t index) {
  return values.real != nullptr ? TensorMeta(values.real[index].tensor()) : values.traced[index].tensors.front();
}

inline bool fits_rank(const DeclaredShape& shape, size_t rank) {
  return shape.ellipsis < 0 ? rank == shape.sizes.size() : rank >= shape.sizes.size();
}

/// The dimension that an entry of `shape` describes, in a tensor whose rank fits.
inline size_t dimension_of(const DeclaredShape& shape, size_t entry, size_t rank) {
  return static_cast<int64_t>(entry) < shape.ellipsis ? entry : entry + rank - shape.sizes.size();
}

/// No element is reached through the stride of a dimension with one element, or through any stride of an empty tensor.
inline bool has_meaningful_stride(const TensorMeta& tensor, int64_t dim) {
  return !is_known_true(tensor.size(dim) <= 1) && !is_known_true(tensor.numel() == 0);
}

/// Compares only the meaningful strides. An empty list stands for contiguous ones.
bool has_strides(const Tensor& tensor, Span<const int64_t> strides);

/// A name that nothing has bound is unknown, unless there is a trial value for it. So is all that an absent argument
/// would tell, and a stride that means nothing.
class Match::Names final : public Scope {
 public:
  explicit Names(const Match& match, std::optional<int64_t> trial = std::nullopt) : match_(match), trial_(trial) {}

  ExpressionValue value_of(const Expression& node) const override {
    if (!node.is_name()) return read(node);
    const Binding<Dim>& dimension = match_.dimensions_.data()[node.integer];
    if (dimension.is_bound()) return dimension.value;
    return trial_ ? ExpressionValue(Dim(*trial_)) : Unknown();
  }

  /// How the YAML spells a node that is from the call.
  const char* text_of(const Expression& node) const {
    return node.is_name() ? match_.declaration_.dimensions[node.integer].name : node.text;
  }

  /// The value that the kernel is compiled for. A condition that is unknown counts as false.
  ExpressionValue value_of(const DeclaredConstant& constant) const;
  /// Such as "D = 12, T = float16": the values that an expression takes from the call.
  std::string describe(const Expression& expression) const;

 private:
  std::string describe_node(const Expression& node) const;
  ExpressionValue read(const Expression& node) const;
  ExpressionValue read_tensor(const Expression& node, const TensorMeta& tensor) const;
  /// The position that the node's index stands for, among `count` items. Empty if the index is unknown.
  std::optional<int64_t> index_of(const Expression& node, size_t count) const;

  const Match& match_;
  std::optional<int64_t> trial_;
};

}  // namespace opmux::detail
