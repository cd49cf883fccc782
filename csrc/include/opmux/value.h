// Value: any argument or result of a boxed call.
#pragma once

#include <opmux/config.h>
#include <opmux/scalar.h>
#include <opmux/schema_types.h>
#include <opmux/span.h>
#include <opmux/tensor.h>

#include <cstdint>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace opmux {

class Value;

namespace detail {

/// A Value that refers to `text`, without copying it.
inline Value borrow_text(std::string_view text);

template <class T>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

template <class T>
inline constexpr bool kIsVector = false;
template <class T>
inline constexpr bool kIsVector<std::vector<T>> = true;

template <class T>
inline constexpr bool kIsSpan = false;
template <class T>
inline constexpr bool kIsSpan<Span<T>> = true;

}  // namespace detail

/// Owns what it holds, unless it was made by borrow(). A copy always owns.
/// A Scalar is held as its own kind of number; Layout, Generator and their like are held as Int.
class OPMUX_API Value {
 public:
  enum class Kind : uint8_t { None, Tensor, Bool, Int, Float, Complex, String, DType, Device, List };

  Value() noexcept : items_{} {}
  Value(std::nullopt_t /*none*/) noexcept : Value() {}
  Value(Tensor tensor) noexcept : kind_(Kind::Tensor), owns_(true), items_{} {
    new (&tensor_) Tensor(std::move(tensor));
  }
  Value(DType dtype) noexcept : Value(Kind::DType, static_cast<int64_t>(dtype)) {}
  Value(Device device) noexcept : kind_(Kind::Device), items_{} { device_ = device; }
  Value(const Scalar& scalar);
  Value(std::string_view text);
  Value(const std::string& text) : Value(std::string_view(text)) {}
  Value(const char* text) : Value(std::string_view(text)) {}

  template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  Value(T value) : Value(std::is_same_v<T, bool> ? Kind::Bool : Kind::Int, Scalar(value).to<int64_t>()) {}
  template <class T, std::enable_if_t<std::is_enum_v<T> && !std::is_same_v<T, DeviceType>, int> = 0>
  Value(T value) noexcept : Value(Kind::Int, static_cast<int64_t>(value)) {}
  template <class T, std::enable_if_t<std::is_floating_point_v<T>, int> = 0>
  Value(T value) noexcept : kind_(Kind::Float), number_{static_cast<double>(value), 0} {}
  template <class T>
  Value(const std::optional<T>& value) : Value(value ? Value(*value) : Value()) {}
  template <class Items, std::enable_if_t<detail::kIsVector<Items> || detail::kIsSpan<Items>, int> = 0>
  Value(const Items& items) : Value(list_of_size(items.size())) {
    Value* next = mutable_list().data();
    for (const typename Items::value_type& item : items) *next++ = Value(item);
  }

  /// Refers to `tensor` without counting a reference: the cheap way to pass an argument.
  static Value borrow(const Tensor& tensor) noexcept {
    Value value(detail::TensorAccess::adopt(&detail::TensorAccess::impl(tensor)));
    value.owns_ = false;
    return value;
  }
  static Value borrow(const Value& other) noexcept {
    Value value;
    value.copy_bits(other);
    value.owns_ = false;
    return value;
  }
  /// A list of `size` Nones, to be filled through mutable_list().
  static Value list_of_size(size_t size);

  Value(const Value& other);
  Value(Value&& other) noexcept { take(other); }
  Value& operator=(Value other) noexcept {
    if (owns_) destroy();
    take(other);
    return *this;
  }
  ~Value() {
    if (owns_) destroy();
  }

  Kind kind() const noexcept { return kind_; }
  bool is_none() const noexcept { return kind_ == Kind::None; }
  bool is_tensor() const noexcept { return kind_ == Kind::Tensor; }
  bool is_list() const noexcept { return kind_ == Kind::List; }

  // These throw opmux::TypeError for a value of another kind.
  const Tensor& tensor() const { return expect(Kind::Tensor).tensor_; }
  Tensor take_tensor() && {
    expect(Kind::Tensor);
    return std::exchange(owns_, false) ? std::move(tensor_) : Tensor(tensor_);
  }
  Span<const Value> list() const { return {static_cast<const Value*>(expect(Kind::List).items_.data), items_.size}; }
  Span<Value> mutable_list() { return {static_cast<Value*>(expect(Kind::List).items_.data), items_.size}; }

  /// Converts to the C++ result type of any schema type, or to std::string_view.
  template <class T>
  T to() const {
    if constexpr (detail::kIsOptional<T>) {
      return is_none() ? T() : T(to<typename T::value_type>());
    } else if constexpr (detail::kIsVector<T>) {
      T items;
      items.reserve(list().size());
      for (const Value& item : list()) items.push_back(item.to<typename T::value_type>());
      return items;
    } else if constexpr (std::is_same_v<T, Tensor>) {
      return tensor();
    } else if constexpr (std::is_same_v<T, Scalar>) {
      return kind_ == Kind::Int ? Scalar(integer_) : scalar();
    } else if constexpr (std::is_same_v<T, Device>) {
      return expect(Kind::Device).device_;
    } else if constexpr (std::is_same_v<T, DType>) {
      return static_cast<T>(expect(Kind::DType).integer_);
    } else if constexpr (std::is_same_v<T, bool>) {
      return expect(Kind::Bool).integer_ != 0;
    } else if constexpr (std::is_same_v<T, double>) {
      return kind_ == Kind::Int ? static_cast<double>(integer_) : expect(Kind::Float).number_.real;
    } else if constexpr (std::is_same_v<T, int64_t> || std::is_enum_v<T>) {
      return static_cast<T>(expect(Kind::Int).integer_);
    } else {
      static_assert(std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>, "not a schema type");
      return T(static_cast<const char*>(expect(Kind::String).items_.data), items_.size);
    }
  }

 private:
  friend Value detail::borrow_text(std::string_view text);

  struct Number {
    double real;
    double imag;
  };
  struct Items {
    void* data;
    size_t size;
  };

  Value(Kind kind, int64_t integer) noexcept : kind_(kind), items_{} { integer_ = integer; }

  const Value& expect(Kind kind) const {
    if (OPMUX_DETAIL_UNLIKELY(kind_ != kind)) fail_kind(kind);
    return *this;
  }
  // Every alternative, including Tensor, is trivially relocatable.
  void copy_bits(const Value& other) noexcept {
    kind_ = other.kind_;
    owns_ = other.owns_;
    // Two words, not one vector load, which would stall on the narrower stores that have just written them.
    __builtin_memcpy(static_cast<void*>(&items_.data), static_cast<const void*>(&other.items_.data),
                     sizeof(items_.data));
    __builtin_memcpy(&items_.size, &other.items_.size, sizeof(items_.size));
  }
  void take(Value& other) noexcept {
    copy_bits(other);
    other.kind_ = Kind::None;
    other.owns_ = false;
  }
  Scalar scalar() const;
  void destroy() noexcept;
  [[noreturn]] void fail_kind(Kind wanted) const;

  Kind kind_ = Kind::None;
  bool owns_ = false;
  union {
    Tensor tensor_;
    int64_t integer_;
    Number number_;
    Device device_;
    Items items_;
  };
};

OPMUX_API std::string_view to_string(Value::Kind kind);

namespace detail {

inline Value borrow_text(std::string_view text) {
  Value value;
  value.kind_ = Value::Kind::String;
  value.items_ = {const_cast<char*>(text.data()), text.size()};
  return value;
}

/// A Value that borrows `impl`, without counting a reference.
OPMUX_DETAIL_INLINE Value value_of(TensorImpl& impl) {
  Tensor handle = TensorAccess::adopt(&impl);
  Value value = Value::borrow(handle);
  TensorAccess::detach(handle);
  return value;
}

}  // namespace detail

}  // namespace opmux
