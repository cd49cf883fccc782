// Evaluates an Expression. Numbers have Python's meaning: `/` is exact, and `//` and `%` round down.
#pragma once

#include <opmux/detail/expression.h>
#include <opmux/dim.h>

#include <optional>

namespace opmux::detail {

/// An integer, which may be symbolic, or else a real number. False and true are 0 and 1.
struct Number {
  Dim integer;
  std::optional<double> real = std::nullopt;

  double to_real() const { return real ? *real : static_cast<double>(integer.value()); }
  bool is_true() const { return real ? *real != 0 : static_cast<bool>(integer != 0); }
};

/// Gives an expression's names their values.
class Scope {
 public:
  /// Throws if the name has no value.
  virtual Number value_of(int64_t name) const = 0;
  /// Whether an integer that leaves 64 bits becomes a real number. Otherwise that is an error.
  virtual bool promotes_overflow() const { return false; }

 protected:
  ~Scope() = default;
};

/// Throws on a division by zero. `and` and `or` evaluate their right side only if they need it.
Number evaluate(const Expression& expression, const Scope& scope);

}  // namespace opmux::detail
