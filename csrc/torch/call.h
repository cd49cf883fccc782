// A call that torch's dispatcher makes of an operator.
//
// This folder is the adapter between the two. It serves every operator from the schema tables, through torch's stable C
// interface (shim.h). schema.h says what torch is told of an operator, and registration.h gives torch a kernel for it.
// That kernel decodes torch's stack (words.h), describes the tensors (tensors.h), and makes a boxed call, here.
#pragma once

#include <opmux/detail/small_vector.h>
#include <opmux/operator.h>

#include "tensors.h"

namespace opmux::torch {

/// What differs with the language around torch. opmux._core replaces these before it registers anything.
struct Host {
  void (*dispatch)(const Operator& op, const Value* arguments, Value* results);
  void (*bump_version)(Handle tensor);
  /// Called in a handler, to throw in the form that torch's caller should see.
  void (*rethrow)(const Operator& op);
  /// Whether a layer above the kernel deals with tensors that have derivatives. If not, they are refused.
  bool handles_autograd;
};

Host& host();

/// The operators that torch gets for one of ours. schema.h describes them.
enum class Role : uint8_t {
  Public,
  Void,
  /// Only Inductor's code calls it. That does autograd's bookkeeping itself, and may reuse any result's memory.
  Twin,
};

class Call {
 public:
  Call(const Operator& op, Role role);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  /// For a tensor in `argument`. The handle must outlive the call, and the call the value.
  Value borrow(Handle handle, const Argument& argument);
  void run(Span<const Value> arguments, Span<Value> results);
  /// Of all tensors that were borrowed.
  uint64_t element_count() const;
  /// For a tensor among the results of run(), or among the arguments that it returns.
  OwnedHandle give(Tensor tensor, Span<const Value> arguments) const;

 private:
  struct Operand {
    TorchTensor* tensor;
    const Argument* argument;
    /// The caller's tensor, which `tensor` may be a copy of.
    Handle given;
  };

  /// Records that earlier calls are done with. Allocating each anew would cost a tenth of a call.
  struct Spares;

  void refuse_derivatives() const;
  void undo_dropped_copies();
  bool needs_copy(const Operand& operand) const;

  const Operator& op_;
  Role role_;
  std::unique_ptr<Spares> spares_;
  detail::SmallVector<Operand, 8> operands_;
  std::optional<TorchCaller> caller_;
};

/// In a handler: throws the error again, with the name of the argument that could not be read.
[[noreturn]] void rethrow_unreadable(const Operator& op, const Argument& argument);

}  // namespace opmux::torch
