// Evaluates an Expression. Numbers have Python's meaning: `/` is exact, and `//` and `%` round down.
//
// A value may be unknown, as the rank of an absent tensor is. Then so is whatever depends on it, except that `and` and
// `or` are decided if either side decides them.
#pragma once

#include <opmux/detail/expression.h>
#include <opmux/dim.h>

#include <string>
#include <string_view>
#include <variant>

namespace opmux::detail {

struct Unknown {};

/// An integer may be symbolic.
struct ExpressionValue : std::variant<Unknown, Dim, bool, double, std::string_view> {
  using variant::variant;

  template <class T>
  const T* get() const {
    return std::get_if<T>(this);
  }
  bool is_known() const { return get<Unknown>() == nullptr; }
  /// As in Python. An unknown value is not true.
  bool is_true() const;
};

std::string to_string(const ExpressionValue& value);

/// Gives an expression what it needs from the call.
class Scope {
 public:
  virtual ExpressionValue value_of(const Expression& node) const = 0;
  /// Whether an integer that leaves 64 bits becomes a real number. Otherwise that is an error.
  virtual bool promotes_overflow() const { return false; }

 protected:
  ~Scope() = default;
};

/// Throws on a division by zero. `and`, `or` and `if` evaluate only the operands that they need.
ExpressionValue evaluate(const Expression& expression, const Scope& scope);

/// For a known value. Throws for a text.
double as_real(const ExpressionValue& value);

/// Python's `==`, for known values.
bool are_equal(const ExpressionValue& a, const ExpressionValue& b);

}  // namespace opmux::detail
