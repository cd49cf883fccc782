// A vector that stays off the heap while it is short, as shapes and argument lists nearly always are.
#pragma once

#include <opmux/config.h>
#include <opmux/span.h>

#include <cstddef>
#include <new>
#include <type_traits>
#include <utility>

namespace opmux::detail {

template <class T, size_t InlineCapacity = 6>
class SmallVector {
 public:
  using value_type = T;

  SmallVector() noexcept {}  // NOLINT(modernize-use-equals-default): `= default` would let `{}` zero the storage
  explicit SmallVector(size_t size, const T& value = T()) {
    reserve(size);
    while (size_ < size) construct_last(value);
  }
  SmallVector(std::initializer_list<T> items) { fill_from(items); }
  template <class From>
  SmallVector(Span<const From> items) {
    fill_from(items);
  }
  SmallVector(const SmallVector& other) { fill_from(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this == &other) return *this;
    clear();
    fill_from(other);
    return *this;
  }
  ~SmallVector() {
    for (T& item : *this) item.~T();
    free_heap();
  }

  T* data() noexcept { return data_; }
  const T* data() const noexcept { return data_; }
  size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  T* begin() noexcept { return data_; }
  const T* begin() const noexcept { return data_; }
  T* end() noexcept { return data_ + size_; }
  const T* end() const noexcept { return data_ + size_; }
  T& operator[](size_t index) { return Span<T>(data_, size_)[index]; }
  const T& operator[](size_t index) const { return Span<const T>(data_, size_)[index]; }
  T& back() { return Span<T>(data_, size_).back(); }

  void push_back(T item) {
    if (OPMUX_DETAIL_UNLIKELY(size_ == capacity_)) grow(2 * capacity_);
    construct_last(std::move(item));
  }
  /// Appends what `make` returns, without moving it.
  template <class Make>
  void emplace_made(Make make) {
    if (OPMUX_DETAIL_UNLIKELY(size_ == capacity_)) grow(2 * capacity_);
    new (static_cast<void*>(data_ + size_)) T(make());
    ++size_;
  }
  void reserve(size_t capacity) {
    if (OPMUX_DETAIL_UNLIKELY(capacity > capacity_)) grow(capacity);
  }
  void clear() noexcept {
    for (T& item : *this) item.~T();
    size_ = 0;
  }

 private:
  template <class From>
  void construct_last(From&& item) {
    new (static_cast<void*>(data_ + size_)) T(std::forward<From>(item));
    ++size_;
  }
  /// For an empty vector.
  template <class Items>
  void fill_from(const Items& items) {
    reserve(items.size());
    if constexpr (std::is_trivially_destructible_v<T>) {
      // Counting in a local lets the loop stay in registers.
      T* next = data_;
      for (const auto& item : items) new (static_cast<void*>(next++)) T(item);
      size_ = items.size();
    } else {
      for (const auto& item : items) construct_last(item);
    }
  }
  OPMUX_DETAIL_COLD void grow(size_t capacity) {
    T* larger = static_cast<T*>(::operator new(capacity * sizeof(T)));
    for (size_t i = 0; i < size_; ++i) {
      new (static_cast<void*>(larger + i)) T(std::move(data_[i]));
      data_[i].~T();
    }
    free_heap();
    data_ = larger;
    capacity_ = capacity;
  }
  void free_heap() noexcept {
    if (OPMUX_DETAIL_UNLIKELY(capacity_ > InlineCapacity)) ::operator delete(static_cast<void*>(data_));
  }

  alignas(T) unsigned char storage_[InlineCapacity * sizeof(T)];
  T* data_ = reinterpret_cast<T*>(storage_);
  size_t size_ = 0;
  size_t capacity_ = InlineCapacity;
};

}  // namespace opmux::detail
