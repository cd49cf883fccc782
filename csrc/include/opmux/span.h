// A view of consecutive values: the C++ spelling of a schema's `T[]`.
#pragma once

#include <opmux/config.h>

#include <cstddef>
#include <initializer_list>
#include <type_traits>
#include <vector>

namespace opmux {
namespace detail {
[[noreturn]] OPMUX_API void fail_index(size_t index, size_t size);
}

/// Owns nothing. Made from a braced list, it is valid until the end of the statement: pass it, do not store it.
template <class T>
class Span {
 public:
  using value_type = std::remove_const_t<T>;
  using iterator = T*;

  constexpr Span() noexcept = default;
  constexpr Span(T* data, size_t size) noexcept : data_(data), size_(size) {}
  constexpr Span(std::initializer_list<value_type> items) noexcept : Span(std::data(items), items.size()) {}

  template <class Container,
            class = std::enable_if_t<!std::is_same_v<std::decay_t<Container>, Span> &&
                                     std::is_convertible_v<decltype(std::data(std::declval<Container&>())), T*>>>
  constexpr Span(Container&& items) noexcept : Span(std::data(items), std::size(items)) {}

  constexpr T* data() const noexcept { return data_; }
  constexpr size_t size() const noexcept { return size_; }
  constexpr bool empty() const noexcept { return size_ == 0; }
  constexpr T* begin() const noexcept { return data_; }
  constexpr T* end() const noexcept { return data_ + size_; }

  /// Throws when out of range.
  constexpr T& operator[](size_t index) const {
    if (OPMUX_DETAIL_UNLIKELY(index >= size_)) detail::fail_index(index, size_);
    return data_[index];
  }
  constexpr T& front() const { return (*this)[0]; }
  constexpr T& back() const { return (*this)[empty() ? 0 : size_ - 1]; }

  std::vector<value_type> to_vector() const { return std::vector<value_type>(begin(), end()); }

  friend constexpr bool operator==(Span left, Span right) {
    if (left.size_ != right.size_) return false;
    for (size_t i = 0; i < left.size_; ++i) {
      if (!(left.data_[i] == right.data_[i])) return false;
    }
    return true;
  }
  friend constexpr bool operator!=(Span left, Span right) { return !(left == right); }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
};
}  // namespace opmux
