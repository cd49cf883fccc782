// Dim: a size that is an integer in a real call and may be a symbol in a traced one.
#pragma once

#include <opmux/config.h>
#include <opmux/detail/small_vector.h>

#include <cstdint>
#include <string>
#include <type_traits>

namespace opmux {

class Condition;
class Dim;

namespace detail {

enum class DimOp : uint8_t { Add, Subtract, Multiply, Divide, Remainder, Min, Max, Equal, NotEqual, Less, LessEqual };

/// A node of a tracer's expression. The tracer owns its nodes, and keeps them until the shape function returns.
/// A comparison is a node whose value is 0 or 1.
class OPMUX_API Symbol {
 public:
  virtual ~Symbol();
  /// Builds the node for `left op right`, where this node is one of the operands.
  virtual Dim combine(DimOp op, Dim left, Dim right) const = 0;
  /// Specializes the trace to the node's present value, and returns that value.
  virtual int64_t fix() const = 0;
  /// Records that this comparison must hold. False if it is already known not to.
  virtual bool expect() const = 0;
  /// Like fix(), for a comparison, except that a comparison of a data-dependent size counts as false.
  virtual bool is_known_true() const = 0;
  virtual std::string text() const = 0;
};

/// The slow path of each operation. It handles symbols and division, and throws on overflow.
OPMUX_API Dim combine(DimOp op, Dim left, Dim right);

/// Whether the condition holds. A symbolic one is recorded as a requirement, and specializes no size.
inline bool expect(Condition condition);
/// For a branch whose `false` side is correct in either case, or checks its own assumption.
inline bool is_known_true(Condition condition);
/// Null for an integer.
inline const Symbol* symbol_of(Dim dim);

}  // namespace detail

/// The result of comparing Dims. Meta::require() records a symbolic one. Converting it to bool, as `if`, `&&` and `||`
/// do, specializes the trace to its present value.
class Condition {
 public:
  constexpr Condition(bool holds) : holds_(holds) {}

  explicit operator bool() const { return symbol_ == nullptr ? holds_ : symbol_->fix() != 0; }

 private:
  friend class Dim;
  friend bool detail::expect(Condition condition);
  friend bool detail::is_known_true(Condition condition);
  constexpr Condition(bool holds, const detail::Symbol* symbol) : holds_(holds), symbol_(symbol) {}

  bool holds_;
  const detail::Symbol* symbol_ = nullptr;
};

inline bool detail::expect(Condition condition) {
  return OPMUX_DETAIL_UNLIKELY(condition.symbol_ != nullptr) ? condition.symbol_->expect() : condition.holds_;
}

inline bool detail::is_known_true(Condition condition) {
  return OPMUX_DETAIL_UNLIKELY(condition.symbol_ != nullptr) ? condition.symbol_->is_known_true() : condition.holds_;
}

/// Arithmetic throws on overflow. Division rounds down, and the remainder takes the divisor's sign, as in Python.
class Dim {
 public:
  constexpr Dim() = default;
  template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  constexpr Dim(T value) : value_(static_cast<int64_t>(value)) {}
  explicit constexpr Dim(const detail::Symbol& symbol) : symbol_(&symbol) {}

  /// A symbolic size is specialized: the traced program is then valid only for this value.
  int64_t value() const { return OPMUX_DETAIL_UNLIKELY(is_symbolic()) ? symbol_->fix() : value_; }
  constexpr bool is_symbolic() const { return symbol_ != nullptr; }

  friend Dim operator+(Dim a, Dim b) {
    int64_t sum = 0;
    return plain(a, b) && !__builtin_add_overflow(a.value_, b.value_, &sum) ? sum : combine(Op::Add, a, b);
  }
  friend Dim operator*(Dim a, Dim b) {
    int64_t product = 0;
    return plain(a, b) && !__builtin_mul_overflow(a.value_, b.value_, &product) ? product : combine(Op::Multiply, a, b);
  }
  friend Dim operator-(Dim a, Dim b) { return combine(Op::Subtract, a, b); }
  friend Dim operator/(Dim a, Dim b) { return combine(Op::Divide, a, b); }
  friend Dim operator%(Dim a, Dim b) { return combine(Op::Remainder, a, b); }
  friend Dim min(Dim a, Dim b) { return combine(Op::Min, a, b); }
  friend Dim max(Dim a, Dim b) { return combine(Op::Max, a, b); }
  Dim operator-() const { return 0 - *this; }
  Dim& operator+=(Dim other) { return *this = *this + other; }
  Dim& operator-=(Dim other) { return *this = *this - other; }
  Dim& operator*=(Dim other) { return *this = *this * other; }
  Dim& operator/=(Dim other) { return *this = *this / other; }
  Dim& operator%=(Dim other) { return *this = *this % other; }

  friend Condition operator==(Dim a, Dim b) { return plain(a, b) ? a.value_ == b.value_ : test(Op::Equal, a, b); }
  friend Condition operator!=(Dim a, Dim b) { return plain(a, b) ? a.value_ != b.value_ : test(Op::NotEqual, a, b); }
  friend Condition operator<(Dim a, Dim b) { return plain(a, b) ? a.value_ < b.value_ : test(Op::Less, a, b); }
  friend Condition operator<=(Dim a, Dim b) { return plain(a, b) ? a.value_ <= b.value_ : test(Op::LessEqual, a, b); }
  friend Condition operator>(Dim a, Dim b) { return b < a; }
  friend Condition operator>=(Dim a, Dim b) { return b <= a; }

  friend std::string to_string(Dim dim) { return dim.is_symbolic() ? dim.symbol_->text() : std::to_string(dim.value_); }

 private:
  using Op = detail::DimOp;
  friend Dim detail::combine(Op op, Dim left, Dim right);
  friend const detail::Symbol* detail::symbol_of(Dim dim);

  static constexpr bool plain(Dim a, Dim b) { return !OPMUX_DETAIL_UNLIKELY(a.is_symbolic() || b.is_symbolic()); }
  static Condition test(Op op, Dim a, Dim b) {
    const Dim result = detail::combine(op, a, b);
    return {result.value_ != 0, result.symbol_};
  }

  int64_t value_ = 0;
  const detail::Symbol* symbol_ = nullptr;
};

inline const detail::Symbol* detail::symbol_of(Dim dim) { return dim.symbol_; }

/// A shape under construction. It has push_back(), and converts from and to Span<const Dim>.
using DimVector = detail::SmallVector<Dim>;

}  // namespace opmux
