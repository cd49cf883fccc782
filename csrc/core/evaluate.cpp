#include "evaluate.h"

#include <opmux/error.h>

#include <algorithm>
#include <cmath>
#include <optional>

namespace opmux::detail {
namespace {

using Operation = Expression::Kind;

/// False and true count as 0 and 1.
std::optional<Dim> as_integer(const ExpressionValue& value) {
  if (const Dim* integer = value.get<Dim>()) return *integer;
  return value.get<bool>() != nullptr ? std::optional<Dim>(*value.get<bool>()) : std::nullopt;
}

double real_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

double real_quotient(double a, double b) { return std::round((a - real_remainder(a, b)) / b); }

ExpressionValue apply_to_reals(Operation operation, double a, double b) {
  switch (operation) {
    case Operation::Add: return a + b;
    case Operation::Subtract: return a - b;
    case Operation::Multiply: return a * b;
    case Operation::Min: return std::min(a, b);
    case Operation::Max: return std::max(a, b);
    case Operation::Less: return a < b;
    case Operation::LessEqual: return a <= b;
    default: break;
  }
  OPMUX_CHECK(b != 0, "division by zero");
  switch (operation) {
    case Operation::Divide: return a / b;
    case Operation::Remainder: return real_remainder(a, b);
    case Operation::CeilDivide: return -real_quotient(-a, b);
    default: return real_quotient(a, b);
  }
}

/// A comparison of symbols specializes the trace to its outcome.
OPMUX_DETAIL_INLINE ExpressionValue apply_to_integers(Operation operation, Dim a, Dim b) {
  switch (operation) {
    case Operation::Add: return a + b;
    case Operation::Subtract: return a - b;
    case Operation::Multiply: return a * b;
    case Operation::FloorDivide: return a / b;
    case Operation::CeilDivide:
      // The first form specializes no trace, and the second cannot overflow.
      if ((a.is_symbolic() || b.is_symbolic()) && is_known_true(b > 0)) return (a + b - 1) / b;
      return a / b + static_cast<bool>(a % b != 0);
    case Operation::Remainder: return a % b;
    case Operation::Min: return min(a, b);
    case Operation::Max: return max(a, b);
    case Operation::Less: return static_cast<bool>(a < b);
    default: return static_cast<bool>(a <= b);
  }
}

ExpressionValue apply_to_any(Operation operation, const ExpressionValue& a, const ExpressionValue& b,
                             const Scope& scope) {
  if (!a.is_known() || !b.is_known()) return Unknown();
  if (operation == Operation::Equal || operation == Operation::NotEqual)
    return are_equal(a, b) == (operation == Operation::Equal);
  const std::optional<Dim> left = as_integer(a);
  const std::optional<Dim> right = as_integer(b);
  if (left && right && operation != Operation::Divide) {
    try {
      return apply_to_integers(operation, *left, *right);
    } catch (const Error&) {
      if (!scope.promotes_overflow()) throw;
    }
  }
  return apply_to_reals(operation, as_real(a), as_real(b));
}

/// `or` is decided by a true operand, and `and` by a false one.
ExpressionValue evaluate_logic(const Expression& expression, const Scope& scope, bool decisive) {
  bool is_known = true;
  for (const Expression* operand : {&expression.left(), &expression.right()}) {
    const ExpressionValue value = evaluate(*operand, scope);
    if (value.is_known() && value.is_true() == decisive) return decisive;
    is_known &= value.is_known();
  }
  return is_known ? ExpressionValue(!decisive) : Unknown();
}

ExpressionValue evaluate_membership(const Expression& expression, const Scope& scope) {
  const ExpressionValue item = evaluate(expression.left(), scope);
  if (!item.is_known()) return item;
  bool is_known = true;
  for (const Expression* choice = &expression.right(); choice != expression.end(); choice = choice->end()) {
    const ExpressionValue value = evaluate(*choice, scope);
    if (value.is_known() && are_equal(item, value)) return true;
    is_known &= value.is_known();
  }
  return is_known ? ExpressionValue(false) : Unknown();
}

}  // namespace

double as_real(const ExpressionValue& value) {
  OPMUX_CHECK(value.get<std::string_view>() == nullptr, value, " is text, and not a number");
  const std::optional<Dim> integer = as_integer(value);
  return integer ? static_cast<double>(integer->value()) : *value.get<double>();
}

bool ExpressionValue::is_true() const {
  if (const auto* text = get<std::string_view>()) return !text->empty();
  return is_known() && !are_equal(*this, Dim(0));
}

std::string to_string(const ExpressionValue& value) {
  if (const auto* text = value.get<std::string_view>()) return concat('"', *text, '"');
  if (const bool* truth = value.get<bool>()) return concat(*truth);
  if (const double* real = value.get<double>()) return concat(*real);
  return value.is_known() ? to_string(*value.get<Dim>()) : "unknown";
}

bool are_equal(const ExpressionValue& a, const ExpressionValue& b) {
  const auto* first_text = a.get<std::string_view>();
  const auto* second_text = b.get<std::string_view>();
  if (first_text != nullptr || second_text != nullptr)
    return first_text != nullptr && second_text != nullptr && *first_text == *second_text;
  const std::optional<Dim> left = as_integer(a);
  const std::optional<Dim> right = as_integer(b);
  return left && right ? static_cast<bool>(*left == *right) : as_real(a) == as_real(b);
}

ExpressionValue evaluate(const Expression& expression, const Scope& scope) {
  if (expression.is_from_call()) return scope.value_of(expression);
  switch (expression.kind) {
    case Operation::Integer: return Dim(expression.integer);
    case Operation::Boolean: return expression.integer != 0;
    case Operation::Real: return expression.real;
    case Operation::Text: return std::string_view(expression.text);
    case Operation::In: return evaluate_membership(expression, scope);
    case Operation::And: return evaluate_logic(expression, scope, false);
    case Operation::Or: return evaluate_logic(expression, scope, true);
    default: break;
  }
  const ExpressionValue first = evaluate(expression.left(), scope);
  if (expression.kind == Operation::Not) return first.is_known() ? ExpressionValue(!first.is_true()) : first;
  if (expression.kind == Operation::If) {
    if (!first.is_known()) return first;
    return evaluate(first.is_true() ? expression.right() : *expression.right().end(), scope);
  }
  return apply_to_any(expression.kind, first, evaluate(expression.right(), scope), scope);
}

}  // namespace opmux::detail
