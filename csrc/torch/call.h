// The adapter for torch: how a call from torch's dispatcher becomes a boxed call of an operator.
//
// It serves every operator from the schema tables, through torch's stable C interface (shim.h), and so includes and
// links nothing of torch's. schema.h derives the schema that torch is given, and registration.h registers a kernel for
// it. That kernel decodes torch's stack (ivalue.h), wraps the tensors without copying (tensors.h), and runs a Call.
#pragma once

#include <opmux/detail/small_vector.h>
#include <opmux/operator.h>

#include "tensors.h"

namespace opmux::torch {

/// The hooks that differ between a C++ program and Python. opmux._core replaces them before it registers anything.
struct Host {
  void (*dispatch)(const Operator& op, const Value* arguments, Value* results);
  void (*bump_version)(Handle tensor);
  /// Called from a catch block, to rethrow the exception in the form that torch's caller expects.
  void (*rethrow)(const Operator& op);
  /// Whether a layer above the kernel handles tensors that need gradients. If not, such tensors are refused.
  bool handles_autograd;
};

Host& host();

/// The torch operators that are defined for one opmux operator. See schema.h.
enum class Role : uint8_t {
  Public,
  Void,
  /// Only Inductor's code calls it. That code does autograd's bookkeeping itself, and may reuse any result's memory.
  Twin,
};

class Call final : TorchCaller {
 public:
  Call(const Operator& op, Role role);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() override;

  /// Wraps a tensor of `argument`. The handle must outlive the Call, and the Call must outlive the Value.
  Value borrow(Handle handle, const Argument& argument);
  Value borrow(GeneratorHandle generator);
  void run(Span<const Value> arguments, Span<Value> results);
  /// The number of elements in all borrowed tensors.
  uint64_t element_count() const;
  /// Converts a result of run(), or an argument that it returns, to a torch tensor.
  OwnedHandle give(Tensor tensor, Span<const Value> arguments) const;

 private:
  struct Operand {
    TorchTensor* tensor;
    const Argument* argument;
    /// The caller's tensor. `tensor` may be a copy of it.
    Handle given;
  };

  /// The TorchTensors of the arguments, which later calls reuse. The speed target for torch.ops has no room for an
  /// allocation for each argument. It also holds the call's generators.
  struct TensorPool;

  bool serves(Device device) const override;
  void refuse_derivatives() const;
  void undo_dropped_copies();
  bool needs_copy(const Operand& operand) const;

  const Operator& op_;
  Role role_;
  std::unique_ptr<TensorPool> pool_;
  detail::SmallVector<Operand, 8> operands_;
};

/// Called from a catch block: rethrows the error with the name of the argument that could not be read.
[[noreturn]] void rethrow_unreadable(const Operator& op, const Argument& argument);

}  // namespace opmux::torch
