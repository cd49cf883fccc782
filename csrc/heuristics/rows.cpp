#include "rows.h"

#include <algorithm>

#include "architecture.h"

namespace opmux::detail {
namespace {

std::string label(const HeuristicRow& row, const HeuristicTemplate& owner) {
  return concat(row.place, " ", key_of(row, owner).owned());
}

std::optional<DType> first_dtype(const KernelInputs& inputs) {
  return inputs.nodes().empty() ? inputs.given_out_dtype() : inputs.dtype();
}

/// One of the things that a row can ask of a call.
struct Requirement {
  bool (*is_asked)(const HeuristicRow& row);
  bool (*is_met)(const HeuristicRow& row, const KernelInputs& inputs);
  std::string (*describe)(const HeuristicRow& row, const KernelInputs& inputs, bool is_met);
};

bool arch_is_met(const HeuristicRow& row, const KernelInputs& inputs) {
  const std::string actual = inputs.arch();
  return std::any_of(row.archs.begin(), row.archs.end(),
                     [&](const char* arch) { return architecture_runs(actual, arch); });
}

std::string describe_arch(const HeuristicRow& row, const KernelInputs& inputs, bool is_met) {
  const std::string actual = inputs.arch();
  return concat("arch ", actual.empty() ? "unknown" : actual, is_met ? " fits " : " does not fit ", row.archs);
}

bool dtype_is_met(const HeuristicRow& row, const KernelInputs& inputs) {
  return std::find(row.dtypes.begin(), row.dtypes.end(), first_dtype(inputs)) != row.dtypes.end();
}

std::string describe_dtype(const HeuristicRow& row, const KernelInputs& inputs, bool is_met) {
  const std::optional<DType> actual = first_dtype(inputs);
  return concat("dtype ", actual ? to_string(*actual) : "unknown", is_met ? " is in " : " is not in ", row.dtypes);
}

bool condition_is_met(const HeuristicRow& row, const KernelInputs& inputs) try {
  return row.condition(inputs);
} catch (const Error& error) {
  fail("`", row.when, "` cannot be calculated: ", error.what());
}

std::string describe_condition(const HeuristicRow& row, const KernelInputs& inputs, bool is_met) {
  std::string text = concat("`", row.when, "` is ", is_met);
  for (const NamedScalar& scalar : inputs.scalars()) {
    text += concat(&scalar == inputs.scalars().data() ? " for " : ", ", scalar.name, " = ", scalar.value);
  }
  return text;
}

/// The condition comes last, so that a row for another arch or dtype may use scalars that this call lacks.
constexpr Requirement kRequirements[] = {
    {[](const HeuristicRow& row) { return !row.archs.empty(); }, arch_is_met, describe_arch},
    {[](const HeuristicRow& row) { return !row.dtypes.empty(); }, dtype_is_met, describe_dtype},
    {[](const HeuristicRow& row) { return row.condition != nullptr; }, condition_is_met, describe_condition},
};

}  // namespace

std::vector<Config> unpack_configs(Span<const ParamValue> values, const HeuristicTemplate& owner) {
  std::vector<Config> configs;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t param = i % owner.params.size();
    if (param == 0) configs.emplace_back();
    configs.back().set(owner.params[param],
                       values[i].text.data() != nullptr ? Value(values[i].text) : Value(values[i].number));
  }
  return configs;
}

bool row_matches(const HeuristicRow& row, const HeuristicTemplate& owner, const KernelInputs& inputs) try {
  return std::all_of(std::begin(kRequirements), std::end(kRequirements), [&](const Requirement& requirement) {
    return !requirement.is_asked(row) || requirement.is_met(row, inputs);
  });
} catch (const Error& error) {
  fail(label(row, owner), ": ", error.what());
}

RowVerdict explain_row(const HeuristicRow& row, const HeuristicTemplate& owner, const KernelInputs& inputs) try {
  if (row.cpp_class != nullptr) return {label(row, owner), true, concat(row.cpp_class()->name(), " decides")};
  std::string reasons;
  for (const Requirement& requirement : kRequirements) {
    if (!requirement.is_asked(row)) continue;
    if (!requirement.is_met(row, inputs)) return {label(row, owner), false, requirement.describe(row, inputs, false)};
    reasons += concat(reasons.empty() ? "" : "; ", requirement.describe(row, inputs, true));
  }
  return {label(row, owner), true, reasons.empty() ? "it has no conditions" : reasons};
} catch (const Error& error) {
  return {label(row, owner), false, error.what()};
}

}  // namespace opmux::detail
