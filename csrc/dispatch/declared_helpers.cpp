// What a declaration does besides checking: the helpers `<name>_inputs` and `<name>_results`, Meta kernels, and copies.
#include <opmux/detail/checks.h>
#include <opmux/detail/match.h>
#include <opmux/detail/outputs.h>

#include "call.h"

namespace opmux::detail {
namespace {

class Allocator final : public OutputBinder {
 public:
  Allocator(Device device, Span<Output> outputs) : OutputBinder(Form::Functional, device, outputs) {}
};

std::vector<Tensor> allocate_results(const Operator& op, Span<const Value> arguments, Device device,
                                     Span<const Dim> decided = {}) {
  SmallVector<Output> outputs(op.schema().results.size());
  Allocator allocator(device, outputs);
  Match match(op, arguments);
  match.decide(decided);
  match.set_outputs(allocator);
  std::vector<Tensor> results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int32_t argument = op.schema().results[i].argument;
    results.push_back(argument < 0 ? outputs[i].fresh : arguments[argument].tensor());
  }
  return results;
}

/// A quick test for the common case, in which the device and overlap checks would pass. Meta tensors cannot overlap.
bool is_trivially_valid_on_meta(const Schema& schema, Span<const Value> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].is_list()) return false;
    if (!arguments[i].is_tensor()) continue;
    const Tensor& tensor = arguments[i].tensor();
    if (tensor.device() != Device(DeviceType::Meta)) return false;
    if (schema.arguments[i].is_mutable && !(tensor.is_writable() && tensor.is_contiguous())) return false;
  }
  return true;
}

/// The arguments, padded with None to the schema's length.
SmallVector<Value> completed(const Schema& schema, Span<const Value> arguments) {
  SmallVector<Value> all(schema.arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) all[i] = Value::borrow(arguments[i]);
  return all;
}

}  // namespace

KernelInputs declared_inputs(const Operator& op, Span<const Value> arguments, Span<const NamedScalar> more) {
  SmallVector<NamedScalar> scalars = Match(op, arguments).scalars();
  for (const NamedScalar& scalar : more) scalars.push_back(scalar);
  SmallVector<Tensor> tensors;
  const TensorUses uses = tensor_uses(op.schema(), arguments);
  for (const bool is_mutable : {false, true}) {
    for (const TensorUse& use : uses) {
      if (use.argument->is_mutable == is_mutable) tensors.push_back(*use.tensor);
    }
  }
  return {tensors, scalars};
}

std::vector<Tensor> declared_results(const Operator& op, Span<const Value> arguments, Span<const Dim> decided) {
  return allocate_results(op, arguments, find_kernel_device(op.schema(), arguments), decided);
}

std::vector<Tensor> declared_results_on_meta(const Operator& op, Span<const Value> arguments) try {
  if (!is_trivially_valid_on_meta(op.schema(), arguments)) {
    const SmallVector<Value> all = completed(op.schema(), arguments);
    check_devices_in_full(op, all);
    check_writes_in_full(op, all);
  }
  if (!op.schema().has(Trait::ReturnsArguments)) return allocate_results(op, arguments, DeviceType::Meta);
  const Match match(op, arguments);
  return {};
} catch (Error& error) {
  add_context(error, op, completed(op.schema(), arguments));
  throw;
}

Tensor contiguous_input(const Tensor& tensor, uint32_t alignment) {
  const auto is_aligned = [&](const Tensor& each) {
    return each.numel() == 0 || reinterpret_cast<uintptr_t>(TensorAccess::impl(each).data) % alignment == 0;
  };
  if (tensor.is_contiguous() && is_aligned(tensor)) return tensor;
  Tensor copy = tensor.clone();
  if (!is_aligned(copy))
    fail_about(&TensorAccess::impl(tensor), "needs a copy that is aligned to ", alignment, " bytes, which ",
               copy.device(), " did not allocate");
  return copy;
}

SmallVector<Value> with_contiguous_inputs(const Declaration& declaration, Span<const Value> arguments) {
  SmallVector<Value> prepared;
  for (const Value& argument : arguments) prepared.push_back(Value::borrow(argument));
  for (const DeclaredTensor& declared : declaration.arguments) {
    if (!declared.is_copied) continue;
    Value& value = prepared[declared.index] = Value(arguments[declared.index]);
    for (Value& item : value.is_list() ? value.mutable_list() : Span<Value>(&value, 1)) {
      if (item.is_tensor()) item = contiguous_input(item.tensor(), declared.alignment);
    }
  }
  return prepared;
}

void copy_beginning(const Tensor& to, const Tensor& from) { copy(to, from.as_strided(to.sizes(), from.strides())); }

}  // namespace opmux::detail
