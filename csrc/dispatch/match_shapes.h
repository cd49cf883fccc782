// The members of Match that deal with shapes. A header, so that match.cpp can inline them.
#pragma once

#include <opmux/detail/match.h>

namespace opmux::detail {

/// For a name that only an empty list, or a product with zero, has in it.
[[noreturn]] OPMUX_DETAIL_COLD inline void fail_undetermined(const char* name) {
  fail("these arguments do not determine ", name);
}

inline bool mentions(const Size& size, size_t dimension) {
  if (size.left != nullptr) return mentions(*size.left, dimension) || mentions(*size.right, dimension);
  return size.kind == Size::Kind::Dimension && static_cast<size_t>(size.value) == dimension;
}

template <class Sizes>
OPMUX_DETAIL_INLINE bool Match::match_shape(const DeclaredShape& shape, Sizes sizes, Source source) {
  const size_t named = shape.sizes.size();
  if (shape.ellipsis < 0 ? sizes.size() != named : sizes.size() < named) return false;
  const size_t leading = sizes.size() - named;
  if (shape.ellipsis >= 0 && !match_leading(Sizes(sizes.data() + shape.ellipsis, leading), source)) return false;
  for (size_t i = 0; i < named; ++i) {
    const size_t position = static_cast<int64_t>(i) < shape.ellipsis ? i : i + leading;
    if (!match_size(*shape.sizes.data()[i], sizes.data()[position], source)) return false;
  }
  return true;
}

template <class Sizes>
bool Match::match_leading(Sizes sizes, Source source) {
  if (!leading_.is_bound()) {
    for (const Dim size : sizes) leading_.value.push_back(size);
    leading_.source = source;
    return true;
  }
  if (sizes.size() != leading_.value.size()) return false;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!expect(leading_.value.data()[i] == sizes.data()[i])) return false;
  }
  return true;
}

OPMUX_DETAIL_INLINE bool Match::match_size(const Size& size, Dim actual, Source source) {
  if (size.kind == Size::Kind::Dimension) {
    Binding<Dim>& dimension = dimensions_.data()[size.value];
    if (dimension.is_bound()) return expect(dimension.value == actual);
    dimension = {actual, source};
    can_resume_ |= postponed_ != nullptr;
    return true;
  }
  return match_arithmetic(size, actual, source);
}

[[gnu::noinline]] inline bool Match::match_arithmetic(const Size& size, Dim actual, Source source) {
  const int unknowns = count_unknowns(size);
  if (unknowns == 0) return expect(evaluate(size) == actual);
  if (unknowns == 1) return solve(size, actual, source);
  return postpone(size);
}

inline bool Match::postpone(const Size& size) {
  postponed_ = &size;
  return true;
}

/// Finds the one unknown in `size` by undoing each operation around it.
inline bool Match::solve(const Size& size, Dim value, Source source) {
  if (size.kind == Size::Kind::Dimension) return expect(value >= 0) && match_size(size, value, source);
  const bool is_left = count_unknowns(*size.left) != 0;
  const Size& unknown = is_left ? *size.left : *size.right;
  const Dim known = evaluate(is_left ? *size.right : *size.left);
  if (size.kind == Size::Kind::Add) return solve(unknown, value - known, source);
  if (size.kind == Size::Kind::Subtract) return solve(unknown, is_left ? value + known : known - value, source);
  if (size.kind != Size::Kind::Multiply) return postpone(size);
  if (!expect(known != 0)) return expect(value == 0);
  return expect(value % known == 0) && solve(unknown, value / known, source);
}

inline int Match::count_unknowns(const Size& size) const {
  if (size.left != nullptr) return count_unknowns(*size.left) + count_unknowns(*size.right);
  return size.kind == Size::Kind::Dimension && !dimensions_[size.value].is_bound() ? 1 : 0;
}

OPMUX_DETAIL_INLINE Dim Match::evaluate(const Size& size) const {
  if (size.kind == Size::Kind::Number) return size.value;
  if (size.kind != Size::Kind::Dimension) return evaluate_arithmetic(size);
  const Binding<Dim>& dimension = dimensions_.data()[size.value];
  if (!dimension.is_bound()) fail_undetermined(declaration_.dimensions[size.value].name);
  return dimension.value;
}

[[gnu::noinline]] inline Dim Match::evaluate_arithmetic(const Size& size) const {
  const Dim left = evaluate(*size.left);
  const Dim right = evaluate(*size.right);
  switch (size.kind) {
    case Size::Kind::Add: return left + right;
    case Size::Kind::Subtract: return left - right;
    case Size::Kind::Multiply: return left * right;
    case Size::Kind::Divide: return left / right;
    default: return left % right;
  }
}

OPMUX_DETAIL_INLINE DimVector Match::sizes_of(const DeclaredShape& shape) const {
  DimVector sizes;
  for (size_t i = 0; i <= shape.sizes.size(); ++i) {
    if (static_cast<int64_t>(i) == shape.ellipsis) {
      if (!leading_.is_bound()) fail_undetermined("...");
      for (const Dim size : leading_.value) sizes.push_back(size);
    }
    if (i < shape.sizes.size()) sizes.push_back(evaluate(*shape.sizes[i]));
  }
  return sizes;
}

/// Such as "[K, N] with K = 4 (from a)": the shape, and those of its names that others than `source` have bound.
OPMUX_DETAIL_COLD inline std::string Match::describe(const DeclaredShape& shape, Source source) const {
  std::string values;
  const auto add = [&](const char* name, const auto& binding) {
    const Source from = binding.source;
    if (!binding.is_bound() || (from.name == source.name && from.item == source.item)) return;
    values += concat(values.empty() ? " with " : ", ", name, " = ", binding.value);
    if (from.name != name) values += concat(" (from ", from, ")");
  };
  if (shape.ellipsis >= 0) add("...", leading_);
  for (size_t i = 0; i < dimensions_.size(); ++i) {
    bool is_used = false;
    for (const Size* size : shape.sizes) is_used |= mentions(*size, i);
    if (is_used) add(declaration_.dimensions[i].name, dimensions_[i]);
  }
  return shape.text + values;
}

}  // namespace opmux::detail
