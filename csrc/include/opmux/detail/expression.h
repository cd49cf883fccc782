// An expression as a constant table: a size in a declared shape, or the condition of a heuristic's row.
#pragma once

#include <cstdint>

namespace opmux::detail {

/// One node of an expression. The nodes lie in an array in prefix order: an operator, its left operand, its right.
struct Expression {
  enum class Kind : uint8_t {
    Integer,
    Real,
    Name,
    /// A name that the runtime may solve for, since the whole expression is linear in it.
    LinearName,
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Not,
    And,
    Or,
  };

  bool is_name() const { return kind == Kind::Name || kind == Kind::LinearName; }
  const Expression& left() const { return this[1]; }
  const Expression& right() const { return this[1 + left().length]; }
  /// The nodes of this expression, itself first.
  const Expression* begin() const { return this; }
  const Expression* end() const { return this + length; }

  Kind kind;
  /// The number of nodes in this expression.
  uint32_t length;
  /// A number, or the index of a name in its owner's list of names.
  int64_t integer;
  double real;
};

}  // namespace opmux::detail
