// What torch is told of an operator.
//
// The public operator has our own name and, as far as torch can read it, our schema. Two hidden ones take all by
// position and return no argument. The void one stands for an in-place or `out` form in a functionalized graph. The
// twin is what Inductor's code calls, and has only types that the shim carries. Exported programs and compiled packages
// name these two, so their names and schemas cannot change.
#pragma once

#include <opmux/operator.h>

#include <string>
#include <vector>

#include "call.h"

namespace opmux::torch {

class TorchSchema {
 public:
  /// How the public operator returns its mutable arguments. torch has a tag for each way, and follows no other.
  enum class Returns : uint8_t { NoArgument, InPlace, Out };

  /// With an empty `name_space`, the operator keeps its own.
  TorchSchema(const Operator& op, std::string_view name_space);

  const Operator& op() const { return *op_; }
  const std::string& name_space() const { return name_space_; }
  /// Without the namespace.
  std::string name(Role role) const;
  /// With `is_packed`, even the public operator has only types that the shim carries.
  std::string signature(Role role, bool is_packed = false) const;
  /// The types of the arguments that a kernel on the shim gets.
  std::vector<Type> stack_types(Role role) const;
  /// The indices of the results that torch sees.
  std::vector<size_t> results(Role role) const;

  Returns returns() const { return returns_; }
  /// Whether the shim cannot carry all of the public operator's types.
  bool needs_packing() const;
  bool has_alias_marks() const;
  /// torch's compiler follows no custom view, and takes only single tensors from an operator that writes.
  bool can_be_compiled() const;
  bool has_twin() const;

 private:
  std::string public_arguments() const;
  std::string positional_arguments(Role role, bool is_packed) const;

  const Operator* op_;
  std::string name_space_;
  Returns returns_;
};

/// torch leaves out a value that equals its default, and to it -0.0 equals 0.0. So such an argument is declared as
/// optional, and None stands for the default.
bool hides_default(const Argument& argument);

}  // namespace opmux::torch
