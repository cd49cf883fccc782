#include <opmux/detail/match.h>
#include <opmux/detail/trace.h>

#include <algorithm>

namespace opmux::detail {
namespace {

using Results = std::vector<std::optional<TracedResult>>;

/// Only notes what is set.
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

/// A structured call's arguments, by their part in it.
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
    // Strides are not looked at.
    if (output) traced.emplace_back().items = {TensorMeta(output->sizes, output->sizes, output->dtype, {})};
  }
  match.check_results(traced);
}

Results trace_structured(const Schema& schema, Span<const Traced> arguments, std::optional<Match>& match) {
  const Roles roles(schema, arguments);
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

void check_one_device(const Schema& schema, Span<const Traced> arguments) {
  const char* first = nullptr;
  Device device;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = schema.arguments[i];
    for (const TensorMeta& tensor : argument.is_host ? Span<const TensorMeta>() : arguments[i].tensors) {
      OPMUX_CHECK(first == nullptr || tensor.device() == device, argument.name, " is on ", tensor.device(), ", but ",
                  first, " is on ", device);
      first = first != nullptr ? first : argument.name;
      device = tensor.device();
    }
  }
}

std::string name_of(const void* subject, const Schema& schema, Span<const Traced> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (size_t item = 0; item < arguments[i].items.size(); ++item) {
      const std::optional<TensorMeta>& tensor = arguments[i].items[item];
      if (!tensor || subject_of(*tensor) != subject) continue;
      return arguments[i].is_list ? concat(schema.arguments[i].name, "[", item, "]") : schema.arguments[i].name;
    }
  }
  return {};
}

}  // namespace

Results trace(const Operator& op, Span<const Traced> arguments) try {
  const Schema& schema = op.schema();
  if (!schema.has(Trait::NoDeviceCheck)) check_one_device(schema, arguments);
  std::optional<Match> match;
  if (schema.declaration != nullptr) match.emplace(op, arguments);
  if (schema.has(Trait::Structured)) return trace_structured(schema, arguments, match);
  TracingMeta meta(schema.results.size());
  if (match) match->set_outputs(meta);
  return meta.outputs;
} catch (Error& error) {
  ErrorAccess::add_context(error, op.name(), name_of(ErrorAccess::subject(error), op.schema(), arguments));
  throw;
}

}  // namespace opmux::detail
