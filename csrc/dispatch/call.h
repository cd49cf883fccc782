// What the files of this folder and the tuner share about boxed calls.
#pragma once

#include <opmux/detail/small_vector.h>
#include <opmux/operator.h>

#include <algorithm>
#include <string>

namespace opmux::detail {

// Interception

/// A call that has been dispatched to a slot, but whose kernel has not run yet.
struct InterceptedCall {
  const Operator& op;
  unsigned slot;
  Span<const Value> arguments;

  /// Runs the kernel, and may be called repeatedly. With Trait::ReturnsArguments it does not set `results`.
  void proceed(Value* results) const;
};

using Interceptor = void (*)(const InterceptedCall& call, Value* results);

/// Sends every call through `interceptor`, except direct calls of a backend's functions. There is at most one, and null
/// removes it. Calls cost nothing extra while there is none.
void set_interceptor(Interceptor interceptor);

// Types (schema_rules.cpp)

/// A bit for each Value::Kind that always fits `type`, and so needs no further check. Device is never among them, since
/// it can choose the backend.
uint16_t plain_kinds(const Type& type);

/// Throws a TypeError that names the argument or result, unless `value` has its type.
void require_type(const Argument& argument, const Value& value);
void require_type(const Result& result, size_t index, const Value& value);

/// The C++ signature of an unstructured kernel for `schema`, in the format of SignatureText.
std::string kernel_signature(const Schema& schema);

// Declarations (declared_helpers.cpp)

/// The arguments for a hand-written kernel, with the copies that `contiguous: copy` asks for.
SmallVector<Value> with_contiguous_inputs(const Declaration& declaration, Span<const Value> arguments);

// The tensors of a call

/// One tensor, with the argument that it came in. `AnyTensor` is Tensor in a real call, and TensorMeta in a traced one.
template <class AnyTensor>
struct Use {
  const Argument* argument;
  const AnyTensor* tensor;
  /// The tensor's index in a list, or -1.
  int64_t element;

  std::string name() const { return element < 0 ? argument->name : concat(argument->name, "[", element, "]"); }
};

using TensorUse = Use<Tensor>;
using TensorUses = SmallVector<TensorUse, 8>;

inline void add_uses(TensorUses& uses, const Argument& argument, const Value& value, int64_t element) {
  if (value.is_tensor()) uses.push_back({&argument, &value.tensor(), element});
  if (!value.is_list()) return;
  int64_t index = 0;
  for (const Value& item : value.list()) add_uses(uses, argument, item, element < 0 ? index++ : element);
}

/// `values` has one value for each argument, or one for each argument whose type holds tensors.
inline TensorUses tensor_uses(const Schema& schema, Span<const Value> values) {
  const bool complete = values.size() == schema.arguments.size();
  TensorUses uses;
  size_t next = 0;
  for (const Argument& argument : schema.arguments) {
    if (complete || argument.type->leaf() == Type::Kind::Tensor) add_uses(uses, argument, values[next++], -1);
  }
  return uses;
}

/// The device that is current while the kernel runs, and that new results are on. `see(finder, argument)` shows the
/// finder one of `arguments`. They count in torchgen's order: the tensor `self`, then the outputs, then the rest.
template <class AnyValue, class See>
Device find_kernel_device(const Schema& schema, Span<const AnyValue> arguments, See see) {
  const auto rank = [](const Argument& argument) {
    const bool is_self = argument.type->leaf() == Type::Kind::Tensor && std::string_view(argument.name) == "self";
    return is_self ? 0 : argument.is_out ? 1 : 2;
  };
  DeviceFinder finder;
  for (const int wanted : {0, 1, 2}) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (rank(schema.arguments[i]) == wanted && see(finder, arguments[i])) return finder.device();
    }
  }
  return finder.device();
}

inline Device find_kernel_device(const Schema& schema, Span<const Value> arguments) {
  return find_kernel_device(schema, arguments,
                            [](DeviceFinder& finder, const Value& argument) { return finder.see_boxed(argument); });
}

inline bool holds_device(const Argument& argument) {
  return argument.type->leaf() == Type::Kind::Tensor || argument.type->leaf() == Type::Kind::Device;
}

/// Checks that all tensors are on one device, except that those declared with `device: cpu` are on the CPU.
template <class AnyTensor>
void check_one_device(Span<const Use<AnyTensor>> uses) {
  // As in torchgen, an `out` argument sets the expected device.
  const auto* first = std::find_if(uses.begin(), uses.end(), [](const auto& use) { return use.argument->is_out; });
  if (first == uses.end())
    first = std::find_if(uses.begin(), uses.end(), [](const auto& use) { return !use.argument->is_host; });
  for (const Use<AnyTensor>& use : uses) {
    const Device device = use.tensor->device();
    if (use.argument->is_host) {
      const bool is_shapes_only = device.is_meta() && (first == uses.end() || first->tensor->device().is_meta());
      OPMUX_CHECK(device.is_cpu() || is_shapes_only, use.name(), " is on ", device, ", expected cpu");
    } else {
      OPMUX_CHECK(device == first->tensor->device(), use.name(), " is on ", device, ", but ", first->name(), " is on ",
                  first->tensor->device());
    }
  }
}

}  // namespace opmux::detail
