#include "evaluate.h"

#include <opmux/error.h>

#include <cmath>

namespace opmux::detail {
namespace {

using Operation = Expression::Kind;

double real_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Number apply(Operation operation, double a, double b) {
  const auto real = [](double value) { return Number{0, value}; };
  switch (operation) {
    case Operation::Add: return real(a + b);
    case Operation::Subtract: return real(a - b);
    case Operation::Multiply: return real(a * b);
    case Operation::Equal: return {a == b};
    case Operation::NotEqual: return {a != b};
    case Operation::Less: return {a < b};
    case Operation::LessEqual: return {a <= b};
    default: break;
  }
  OPMUX_CHECK(b != 0, "division by zero");
  if (operation == Operation::Divide) return real(a / b);
  return real(operation == Operation::Remainder ? real_remainder(a, b) : std::round((a - real_remainder(a, b)) / b));
}

Dim apply(Operation operation, Dim a, Dim b) {
  switch (operation) {
    case Operation::Add: return a + b;
    case Operation::Subtract: return a - b;
    case Operation::Multiply: return a * b;
    case Operation::FloorDivide: return a / b;
    case Operation::Remainder: return a % b;
    case Operation::Equal: return combine(DimOp::Equal, a, b);
    case Operation::NotEqual: return combine(DimOp::NotEqual, a, b);
    case Operation::Less: return combine(DimOp::Less, a, b);
    default: return combine(DimOp::LessEqual, a, b);
  }
}

Number apply(Operation operation, const Number& a, const Number& b, const Scope& scope) {
  if (!a.real && !b.real && operation != Operation::Divide) {
    try {
      return {apply(operation, a.integer, b.integer)};
    } catch (const Error&) {
      if (!scope.promotes_overflow()) throw;
    }
  }
  return apply(operation, a.to_real(), b.to_real());
}

}  // namespace

Number evaluate(const Expression& expression, const Scope& scope) {
  const auto holds = [&](const Expression& operand) { return evaluate(operand, scope).is_true(); };
  switch (expression.kind) {
    case Operation::Integer: return {expression.integer};
    case Operation::Real: return {0, expression.real};
    case Operation::Name:
    case Operation::LinearName: return scope.value_of(expression.integer);
    case Operation::Not: return {!holds(expression.left())};
    case Operation::And: return {holds(expression.left()) && holds(expression.right())};
    case Operation::Or: return {holds(expression.left()) || holds(expression.right())};
    default: break;
  }
  const Number left = evaluate(expression.left(), scope);
  return apply(expression.kind, left, evaluate(expression.right(), scope), scope);
}

}  // namespace opmux::detail
