// An expression as a constant table: a declared size or condition, or the `when` of a heuristic's row.
#pragma once

#include <cstdint>

namespace opmux::detail {

/// One node of an expression. The nodes lie in an array in prefix order: an operator, and then each of its operands.
struct Expression {
  enum class Kind : uint8_t {
    // Literals. A dtype is the text of its name.
    Integer,
    Boolean,
    Real,
    Text,

    // What the call provides. `integer` is an index into the owner's list of such names.
    Name,
    /// A name that the runtime may solve for, since the whole expression is linear in it.
    LinearName,
    DTypeName,
    Constant,
    // Here, `integer` is the position of an argument. The last three have an index as their operand.
    Argument,
    IsNone,
    Length,
    Rank,
    ElementCount,
    DType,
    Item,
    Size,
    Stride,

    // Operators
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    CeilDivide,
    Remainder,
    Min,
    Max,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    /// Has the item, and then each choice.
    In,
    Not,
    And,
    Or,
    /// Has the condition, and then the values for true and for false.
    If,
  };

  bool is_name() const { return kind == Kind::Name || kind == Kind::LinearName; }
  bool is_from_call() const { return kind >= Kind::Name && kind < Kind::Add; }
  const Expression& left() const { return this[1]; }
  const Expression& right() const { return *left().end(); }
  /// The nodes of this expression, itself first. The end of one operand is the next operand.
  const Expression* begin() const { return this; }
  const Expression* end() const { return this + length; }

  Kind kind;
  /// The number of nodes in this expression.
  uint32_t length;
  int64_t integer;
  double real;
  /// A literal text, or how the YAML spells what the call provides, other than a Name.
  const char* text = nullptr;
};

}  // namespace opmux::detail
