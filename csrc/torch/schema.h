// The schemas that torch is given for an operator.
//
// The public operator has opmux's name and, as far as torch can parse it, opmux's schema. Two hidden operators take all
// arguments by position, and return none of them. The void operator replaces an in-place or `out` form in a
// functionalized graph. The twin is what Inductor's code calls, and has only types that the shim carries. Exported
// programs and compiled packages refer to both, so their names and schemas must not change.
#pragma once

#include <opmux/operator.h>

#include <string>
#include <vector>

#include "call.h"

namespace opmux::torch {

class TorchSchema {
 public:
  /// How the public operator returns its mutable arguments. These are the only ways that torch understands.
  enum class Returns : uint8_t { NoArgument, InPlace, Out };

  /// With an empty `name_space`, the operator keeps its own.
  TorchSchema(const Operator& op, std::string_view name_space);

  const Operator& op() const { return *op_; }
  const std::string& name_space() const { return name_space_; }
  /// The name, without the namespace.
  std::string name(Role role) const;
  /// With `is_packed`, even the public operator has only types that the shim carries.
  std::string signature(Role role, bool is_packed = false) const;
  /// The types of the arguments as they appear on the kernel's stack.
  std::vector<Type> stack_types(Role role) const;
  /// The indices of the results that torch sees.
  std::vector<size_t> results(Role role) const;

  Returns returns() const { return returns_; }
  /// Whether the public operator has a type that the shim cannot carry: Scalar or QScheme.
  bool needs_packing() const;
  bool takes_generator() const;
  bool has_alias_marks() const;
  /// torch's compiler cannot track custom views, and accepts only single tensors as results of an operator that writes.
  bool can_be_compiled() const;
  bool has_twin() const;

 private:
  std::string public_arguments() const;
  std::string positional_arguments(Role role, bool is_packed) const;

  const Operator* op_;
  std::string name_space_;
  Returns returns_;
};

/// Whether the argument's default contains a floating-point zero. torch omits an argument that equals its default, and
/// takes -0.0 for 0.0. So such an argument is declared as optional, and None stands for the default.
bool hides_default(const Argument& argument);

}  // namespace opmux::torch
