// Turns the rows of a compiled heuristics file into heuristics.
//
// Each distinct key among a template's rows becomes one class. Its instances go through that key's rows and then those
// of the less specific keys, and propose the configs of every row that matches the call.
#include <opmux/detail/compiled_heuristics.h>
#include <opmux/detail/library.h>

#include <algorithm>
#include <set>

#include "../core/evaluate.h"
#include "internal.h"

namespace opmux::detail {
namespace {

KeyView key_of(const HeuristicRow& row, const HeuristicTemplate& owner) {
  return {owner.name, row.device_type, row.op_name};
}

std::string label(const HeuristicRow& row, const HeuristicTemplate& owner) {
  return concat(row.place, " ", key_of(row, owner).owned());
}

std::optional<DType> first_dtype(const KernelInputs& inputs) {
  return inputs.nodes().empty() ? inputs.given_out_dtype() : inputs.dtype();
}

/// The inputs of a call, as the rows of one template see them.
class Call final : public Scope {
 public:
  Call(const HeuristicTemplate& owner, const KernelInputs& given) : inputs(given), names_(owner.scalars) {}

  ExpressionValue value_of(const Expression& node) const override {
    const std::string_view name = names_[node.integer];
    const auto is_named = [&](const NamedScalar& scalar) { return scalar.name == name; };
    const bool is_absent = std::none_of(inputs.scalars().begin(), inputs.scalars().end(), is_named);
    if (node.kind == Expression::Kind::IsNone) return is_absent;
    if (is_absent && parse_dtype(name)) return name;
    const ScalarOrText& scalar = inputs.get_scalar(name);
    if (scalar.text()) return std::string_view(*scalar.text());
    OPMUX_CHECK(scalar.kind() != Scalar::Kind::Complex, "the scalar `", name, "` is complex");
    return scalar.is_integral() ? ExpressionValue(Dim(scalar.to<int64_t>())) : scalar.real();
  }
  bool promotes_overflow() const override { return true; }

  const KernelInputs& inputs;

 private:
  Span<const char* const> names_;
};

/// One kind of condition that a row can have: `arch`, `dtype` or `when`.
struct RowCondition {
  bool (*is_asked)(const HeuristicRow& row);
  bool (*is_met)(const HeuristicRow& row, const Call& call);
  std::string (*describe)(const HeuristicRow& row, const Call& call, bool is_met);
};

bool arch_is_met(const HeuristicRow& row, const Call& call) {
  const std::string actual = call.inputs.arch();
  return std::any_of(row.archs.begin(), row.archs.end(),
                     [&](const char* arch) { return architecture_matches(actual, arch); });
}

std::string describe_arch(const HeuristicRow& row, const Call& call, bool is_met) {
  const std::string actual = call.inputs.arch();
  return concat("arch ", actual.empty() ? "unknown" : actual, is_met ? " fits " : " does not fit ", row.archs);
}

bool dtype_is_met(const HeuristicRow& row, const Call& call) {
  return std::find(row.dtypes.begin(), row.dtypes.end(), first_dtype(call.inputs)) != row.dtypes.end();
}

std::string describe_dtype(const HeuristicRow& row, const Call& call, bool is_met) {
  const std::optional<DType> actual = first_dtype(call.inputs);
  return concat("dtype ", actual ? to_string(*actual) : "unknown", is_met ? " is in " : " is not in ", row.dtypes);
}

bool condition_is_met(const HeuristicRow& row, const Call& call) try {
  return evaluate(*row.condition, call).is_true();
} catch (const Error& error) {
  fail("`", row.when, "` cannot be calculated: ", error.what());
}

std::string describe_condition(const HeuristicRow& row, const Call& call, bool is_met) {
  std::string text = concat("`", row.when, "` is ", is_met);
  for (const NamedScalar& scalar : call.inputs.scalars()) {
    text += concat(&scalar == call.inputs.scalars().data() ? " for " : ", ", scalar.name, " = ", scalar.value);
  }
  return text;
}

/// `when` comes last, so that a row for another arch or dtype may use scalars that this call lacks.
constexpr RowCondition kRowConditions[] = {
    {[](const HeuristicRow& row) { return !row.archs.empty(); }, arch_is_met, describe_arch},
    {[](const HeuristicRow& row) { return !row.dtypes.empty(); }, dtype_is_met, describe_dtype},
    {[](const HeuristicRow& row) { return row.condition != nullptr; }, condition_is_met, describe_condition},
};

/// Throws, naming the row, if its `when` cannot be evaluated.
bool row_matches(const HeuristicRow& row, const HeuristicTemplate& owner, const KernelInputs& inputs) try {
  return std::all_of(std::begin(kRowConditions), std::end(kRowConditions), [&](const RowCondition& condition) {
    return !condition.is_asked(row) || condition.is_met(row, {owner, inputs});
  });
} catch (const Error& error) {
  fail(label(row, owner), ": ", error.what());
}

RowVerdict explain_row(const HeuristicRow& row, const HeuristicTemplate& owner, const KernelInputs& inputs) try {
  if (row.cpp_class != nullptr) return {label(row, owner), true, concat(row.cpp_class()->name(), " decides")};
  std::string reasons;
  for (const RowCondition& condition : kRowConditions) {
    if (!condition.is_asked(row)) continue;
    if (!condition.is_met(row, {owner, inputs}))
      return {label(row, owner), false, condition.describe(row, {owner, inputs}, false)};
    reasons += concat(reasons.empty() ? "" : "; ", condition.describe(row, {owner, inputs}, true));
  }
  return {label(row, owner), true, reasons.empty() ? "it has no conditions" : reasons};
} catch (const Error& error) {
  return {label(row, owner), false, error.what()};
}

/// The rows of one key, followed by those of the template's less specific keys.
struct RowChain {
  const HeuristicTemplate& owner;
  KeyView key;

  /// If the key is for any device, the less specific keys are those of the looked-up device, or else the inputs'.
  std::vector<const HeuristicRow*> rows(std::string_view looked_up_device, const KernelInputs& inputs) const {
    std::string device(key.device_type.empty() ? looked_up_device : key.device_type);
    if (device.empty()) device = inputs.device_type();
    const std::vector<KeyView> keys = lookup_order({key.template_name, device, key.op_name});
    std::vector<const HeuristicRow*> found;
    for (auto next = std::find(keys.begin(), keys.end(), key); next != keys.end(); ++next) {
      for (const HeuristicRow& row : owner.rows) {
        if (key_of(row, owner) == *next) found.push_back(&row);
      }
    }
    return found;
  }
};

class RowHeuristic final : public TemplateConfigHeuristics {
 public:
  RowHeuristic(RowChain chain, std::string_view device_type) : chain_(chain), device_type_(device_type) {}

  std::vector<Config> _get_template_configs_impl(const KernelInputs& inputs, std::string_view op_name) const override {
    std::vector<Config> configs;
    for (const HeuristicRow* row : chain_.rows(device_type_, inputs)) {
      for (Config& config : proposals(*row, inputs, op_name)) {
        if (std::find(configs.begin(), configs.end(), config) == configs.end()) configs.push_back(std::move(config));
      }
    }
    return configs;
  }

 private:
  std::vector<Config> proposals(const HeuristicRow& row, const KernelInputs& inputs, std::string_view op_name) const {
    if (row.cpp_class != nullptr) return row.cpp_class()->create(device_type_)->get_template_configs(inputs, op_name);
    return row_matches(row, chain_.owner, inputs) ? unpack_configs(row.configs, chain_.owner) : std::vector<Config>();
  }

  RowChain chain_;
  std::string device_type_;
};

class RowClass final : public HeuristicClass {
 public:
  explicit RowClass(RowChain chain) : chain_(chain) {}

  std::string name() const override { return "CompiledRows"; }

  std::shared_ptr<TemplateConfigHeuristics> create(std::string_view device_type) const override {
    return std::make_shared<RowHeuristic>(chain_, device_type);
  }

  std::vector<RowVerdict> explain_rows(std::string_view device_type, const KernelInputs& inputs) const override {
    std::vector<RowVerdict> verdicts;
    for (const HeuristicRow* row : chain_.rows(device_type, inputs)) {
      verdicts.push_back(explain_row(*row, chain_.owner, inputs));
    }
    return verdicts;
  }

  std::vector<std::string_view> own_methods() const override { return {"_get_template_configs_impl"}; }

 private:
  RowChain chain_;
};

}  // namespace

std::vector<RecordPtr> heuristics_of_rows(const Library& library, const HeuristicTable& table) {
  const std::string origin = concat("library ", library.name, " (", table.source, ")");
  std::vector<RecordPtr> records;
  std::set<KeyView, KeyOrder> seen;
  for (const HeuristicTemplate* owner : table.templates) {
    for (const HeuristicRow& row : owner->rows) {
      const KeyView key = key_of(row, *owner);
      if (!seen.insert(key).second) continue;
      const HeuristicClassPtr heuristic =
          row.cpp_class != nullptr ? row.cpp_class() : std::make_shared<const RowClass>(RowChain{*owner, key});
      records.push_back(
          std::make_shared<const RegisteredHeuristic>(RegisteredHeuristic{key.owned(), heuristic, origin}));
    }
  }
  return records;
}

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

}  // namespace opmux::detail
