// Runs an operator's declaration and shape function on symbolic sizes.
#include <opmux/detail/match.h>
#include <opmux/detail/trace.h>

#include <algorithm>
#include <deque>

#include "call.h"
#include "kernel.h"

namespace opmux::detail {
namespace {

using Results = std::vector<std::optional<TracedResult>>;

/// A Meta that only records the outputs that are set.
class TracingMeta final : public Meta {
 public:
  explicit TracingMeta(size_t count) : outputs(count) {}

  Results outputs;

 private:
  void set_output(int64_t index, Span<const Dim> sizes, Span<const Dim> strides, DType dtype, Strides /*rule*/) final {
    check_output(index, outputs.size(), sizes, strides);
    outputs[index] = {sizes, strides, dtype};
  }
};

/// The arguments of a traced call, with each symbol replaced by its present value.
class Example {
 public:
  Example(Span<const Traced> traced, Tracer& tracer) : arguments(traced.to_vector()), tracer_(tracer) {
    for (Traced& argument : arguments) {
      for (Dim& size : argument.sizes) size = hint(size);
      for (TensorMeta& tensor : argument.tensors) tensor = hint(tensor);
      for (std::optional<TensorMeta>& item : argument.items) item = item ? std::optional(hint(*item)) : std::nullopt;
    }
  }

  std::vector<Traced> arguments;
  /// False if some size depends on a tensor's data, and so has no present value.
  bool is_complete = true;

 private:
  Dim hint(Dim size) {
    const std::optional<int64_t> value = tracer_.hint(size);
    is_complete &= value.has_value();
    return value.value_or(0);
  }
  TensorMeta hint(const TensorMeta& tensor) {
    DimVector sizes;
    DimVector& strides = strides_.emplace_back();
    for (int64_t dim = 0; dim < tensor.ndim(); ++dim) {
      sizes.push_back(hint(tensor.size(dim)));
      strides.push_back(hint(tensor.stride(dim)));
    }
    return {sizes, strides, tensor.dtype(), tensor.device()};
  }

  Tracer& tracer_;
  std::deque<DimVector> strides_;
};

/// No result depends on an argument's `strides`, on `require` or on `constants`, and every real call checks them. So
/// checking the example is enough, and the trace stays valid for all other sizes.
void check_conditions(const Operator& op, Span<const Traced> arguments, Tracer& tracer) {
  if (const Example example(arguments, tracer); example.is_complete)
    Match(op, Span<const Traced>(example.arguments)).check_conditions();
}

void invent_sizes(Match& match, const Declaration& declaration, Tracer& tracer) {
  DimVector sizes;
  for (const DataDependentSize& size : declaration.data_dependent)
    sizes.push_back(tracer.new_size(match.bound_of(size)));
  match.decide(sizes);
}

/// The arguments of a structured call, split into inputs and outputs.
struct Roles {
  Roles(const Schema& schema, Span<const Traced> arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      schema.arguments[i].is_out ? destinations.push_back(i) : inputs.push_back(&arguments[i]);
    }
    if (destinations.empty() && schema.has(Trait::ReturnsArguments)) destinations.push_back(0);
  }

  std::vector<const Traced*> inputs;
  /// Empty in the functional form.
  std::vector<size_t> destinations;
};

void check_destination(const char* name, const TensorMeta& given, const TracedResult& wanted) {
  OPMUX_CHECK(given.dtype() == wanted.dtype, name, " has dtype ", given.dtype(), ", expected ", wanted.dtype);
  const auto same = [](Dim a, Dim b) { return expect(a == b); };
  OPMUX_CHECK(std::equal(given.sizes().begin(), given.sizes().end(), wanted.sizes.begin(), wanted.sizes.end(), same),
              name, " has shape ", given.sizes(), ", expected ", wanted.sizes);
}

void check_declared(Match& match, const Results& outputs) {
  std::vector<Traced> traced;
  for (const std::optional<TracedResult>& output : outputs) {
    // The match ignores strides, so the sizes stand in for them.
    if (output) traced.emplace_back().items = {TensorMeta(output->sizes, output->sizes, output->dtype, {})};
  }
  match.check_results(traced);
}

Results trace_structured(const Schema& schema, Span<const Traced> arguments, std::optional<Match>& match,
                         Tracer& tracer) {
  const Roles roles(schema, arguments);
  if (match && roles.destinations.empty()) invent_sizes(*match, *schema.declaration, tracer);
  if (match && !roles.destinations.empty() && !schema.declaration->data_dependent.empty()) {
    // Only the caller's outputs can tell the sizes that the kernel is going to decide.
    std::vector<Traced> outputs;
    outputs.reserve(roles.destinations.size());
    for (const size_t index : roles.destinations) outputs.push_back(arguments[index]);
    match->check_results(outputs);
  }
  TracingMeta meta(roles.destinations.empty() ? schema.results.size() : roles.destinations.size());
  if (match) match->set_outputs(meta);
  if (const ShapeFunction* function = schema.shape_function)
    function->trace(function->get(), meta, roles.inputs.data());
  for (size_t i = 0; i < meta.outputs.size(); ++i) {
    const std::optional<TracedResult>& output = meta.outputs[i];
    if (!output) fail_unset_output(i);
    if (roles.destinations.empty()) continue;
    check_destination(schema.arguments[roles.destinations[i]].name, arguments[roles.destinations[i]].tensors.front(),
                      *output);
  }
  if (match && schema.shape_function != nullptr) check_declared(*match, meta.outputs);
  return roles.destinations.empty() ? meta.outputs : Results(schema.results.size());
}

using TracedUses = SmallVector<Use<TensorMeta>, 8>;

TracedUses traced_uses(const Schema& schema, Span<const Traced> arguments) {
  TracedUses uses;
  for (size_t i = 0; i < arguments.size(); ++i) {
    int64_t index = 0;
    for (const std::optional<TensorMeta>& item : arguments[i].items) {
      if (item) uses.push_back({&schema.arguments[i], &*item, arguments[i].is_list ? index : -1});
      ++index;
    }
  }
  return uses;
}

/// A composite kernel leaves the device check to the operators that it calls, unless it is derived or structured.
bool checks_devices(const Operator& op, Device device) {
  if (op.schema().has(Trait::NoDeviceCheck)) return false;
  const Kernel& kernel = static_cast<const Entry&>(op).kernel(static_cast<unsigned>(device.type));
  return !is_composite(kernel.key) || op.schema().derived_from != nullptr || op.schema().has(Trait::Structured);
}

std::string name_of(const void* subject, const TracedUses& uses) {
  const auto* found =
      std::find_if(uses.begin(), uses.end(), [&](const auto& use) { return subject_of(*use.tensor) == subject; });
  return found != uses.end() ? found->name() : "";
}

}  // namespace

Device traced_device(const Operator& op, Span<const Traced> arguments) {
  return find_kernel_device(op.schema(), arguments, [](DeviceFinder& finder, const Traced& argument) {
    return finder.see_boxed(argument.value) ||
           std::any_of(argument.tensors.begin(), argument.tensors.end(),
                       [&](const TensorMeta& tensor) { return finder.see_tensor_on(tensor.device()); });
  });
}

Results trace(const Operator& op, Span<const Traced> arguments, Tracer& tracer) try {
  const Schema& schema = op.schema();
  if (checks_devices(op, traced_device(op, arguments))) check_one_device<TensorMeta>(traced_uses(schema, arguments));
  std::optional<Match> match;
  if (schema.declaration != nullptr) match.emplace(op, arguments);
  if (match && schema.declaration->is_extended) check_conditions(op, arguments, tracer);
  if (schema.has(Trait::Structured)) return trace_structured(schema, arguments, match, tracer);
  if (match) invent_sizes(*match, *schema.declaration, tracer);
  TracingMeta meta(schema.results.size());
  if (match) match->set_outputs(meta);
  return meta.outputs;
} catch (Error& error) {
  ErrorAccess::add_context(error, op.name(), name_of(ErrorAccess::subject(error), traced_uses(op.schema(), arguments)));
  throw;
}

}  // namespace opmux::detail
