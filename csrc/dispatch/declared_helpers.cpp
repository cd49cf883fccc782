// What generated code does with a Match: the calls that an inline condition leaves to it, the helpers `<name>_inputs`
// and `<name>_results`, Meta kernels, and copies.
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

SmallVector<Value, 16> boxed(Span<const Boxable> arguments) {
  SmallVector<Value, 16> values;
  for (const Boxable& argument : arguments) values.emplace_made([&] { return argument.box(); });
  return values;
}

}  // namespace

void match_in_full(const Operator& op, Span<const KernelDTypes> kernel, Span<const Boxable> arguments,
                   OutputBinder* outputs) {
  const auto values = boxed(arguments);
  Match match(op, values, kernel);
  if (outputs != nullptr) match.set_outputs(*outputs);
}

void check_results_in_full(const Operator& op, Span<const Boxable> arguments, Span<const Boxable> results) {
  const auto values = boxed(arguments);
  Match(op, values).check_results(Span<const Value>(boxed(results)));
}

SmallVector<int64_t> join_sizes(Span<const int64_t> before, Span<const int64_t> between, Span<const int64_t> after) {
  SmallVector<int64_t> sizes;
  for (const Span<const int64_t> part : {before, between, after}) {
    for (const int64_t size : part) sizes.push_back(size);
  }
  return sizes;
}

KernelInputs declared_inputs(const Operator& op, Span<const Value> arguments, Span<const NamedScalar> more) {
  KernelInputs inputs(Span<const Tensor>{});
  Match(op, arguments).add_scalars(KernelInputsAccess::scalars(inputs));
  for (const NamedScalar& scalar : more) KernelInputsAccess::scalars(inputs).push_back(scalar);
  const TensorUses uses = tensor_uses(op.schema(), arguments);
  for (const bool is_mutable : {false, true}) {
    for (const TensorUse& use : uses) {
      if (use.argument->is_mutable == is_mutable) KernelInputsAccess::add(inputs, *use.tensor);
    }
  }
  return inputs;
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
  if (tensor.is_contiguous() && (is_aligned(tensor, alignment) || tensor.numel() == 0)) return tensor;
  Tensor copy = tensor.clone();
  if (!is_aligned(copy, alignment) && copy.numel() != 0)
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
