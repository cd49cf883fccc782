// Turns the rows of heuristics files into heuristics.
//
// A library brings its rows as encoded text, and so does load() (row_format.cpp). The rows of one template make a
// RowTable, with an index for each distinct key (row_index.cpp), and each key becomes one class. Its instances ask that
// key's index and then those of the less specific keys, and propose the configs of every row that applies.
#include "rows.h"

#include <opmux/detail/library.h>

#include <algorithm>
#include <map>

#include "../core/process_state.h"
#include "internal.h"

namespace opmux::detail {
namespace {

class RowTable {
 public:
  explicit RowTable(TemplateRows source) : params(std::move(source.params)), nearest(std::move(source.nearest)) {
    std::map<HeuristicKey, std::vector<RowPtr>, KeyOrder> by_key;
    for (RowPtr& row : source.rows) {
      const KeyView key(source.name, row->conditions->device_type, row->conditions->op_name);
      const auto known = by_key.find(key);
      (known != by_key.end() ? known->second : by_key[key.owned()]).push_back(std::move(row));
    }
    for (auto& [key, rows] : by_key) indices.try_emplace(key, std::move(rows), nearest, concat(" ", key));
  }

  /// The index of `key`, and those of the less specific keys. For a key with no device, they are those of
  /// `device_type`.
  SmallVector<const RowIndex*, 4> chain(KeyView key, std::string_view device_type) const {
    const std::vector<KeyView> keys =
        lookup_order({key.template_name, key.device_type.empty() ? device_type : key.device_type, key.op_name});
    SmallVector<const RowIndex*, 4> found;
    for (auto next = std::find(keys.begin(), keys.end(), key); next != keys.end(); ++next) {
      if (const auto index = indices.find(*next); index != indices.end()) found.push_back(&index->second);
    }
    return found;
  }

  /// The class that this key had before rows were loaded for it, or null. It stands as the key's last row.
  HeuristicClassPtr class_of(KeyView key) const { return indices.find(key)->second.rows().back()->heuristic_class; }

  std::vector<std::string> params;
  std::vector<NearestName> nearest;
  std::map<HeuristicKey, RowIndex, KeyOrder> indices;
};

using TablePtr = std::shared_ptr<const RowTable>;

class RowHeuristic final : public TemplateConfigHeuristics {
 public:
  /// `key` points into the table.
  RowHeuristic(TablePtr table, KeyView key, std::string_view device_type)
      : table_(std::move(table)), key_(key), device_type_(device_type), chain_(table_->chain(key, device_type)) {}

  std::vector<Config> _get_template_configs_impl(const KernelInputs& inputs, std::string_view op_name) const override {
    const SmallVector<const Row*> rows = rows_for(inputs);
    std::vector<Config> configs;
    const auto add = [&](const Config& config) {
      if (std::find(configs.begin(), configs.end(), config) == configs.end()) configs.push_back(config);
    };
    for (const Row* row : rows) {
      for (const Config* config : row->configs) {
        if (!row->is_tuned_point() || (proposes(rows, *config) && reaches(*row, inputs, rows))) add(*config);
      }
      if (!row->heuristic_class) continue;
      for (const Config& config : row->heuristic_class->create(device_type_)->get_template_configs(inputs, op_name))
        add(config);
    }
    return configs;
  }

  Config get_extra_kwargs(const KernelInputs& inputs, std::string_view op_name) const override {
    const HeuristicClassPtr own = table_->class_of(key_);
    return own ? own->create(device_type_)->get_extra_kwargs(inputs, op_name) : Config();
  }

  KernelInputs adjust_kernel_inputs(const KernelInputs& inputs, std::string_view op_name) const override {
    const HeuristicClassPtr own = table_->class_of(key_);
    return own ? own->create(device_type_)->adjust_kernel_inputs(inputs, op_name) : inputs;
  }

  /// If no device type was looked up, that of the inputs counts.
  SmallVector<const RowIndex*, 4> chain(const KernelInputs& inputs) const {
    return device_type_.empty() ? table_->chain(key_, inputs.device_type()) : chain_;
  }

 private:
  SmallVector<const Row*> rows_for(const KernelInputs& inputs) const {
    SmallVector<const Row*> rows;
    for (const RowIndex* index : chain(inputs)) {
      for (const Row* row : index->find(inputs)) rows.push_back(row);
    }
    return rows;
  }

  /// Whether any row other than a tuned `at` row has this config.
  static bool proposes(Span<const Row* const> rows, const Config& config) {
    return std::any_of(rows.begin(), rows.end(), [&](const Row* row) {
      const auto is_it = [&](const Config* other) { return *other == config; };
      return !row->is_tuned_point() && std::any_of(row->configs.begin(), row->configs.end(), is_it);
    });
  }

  /// Whether a tuned `at` row applies to a call. A distant one does only if the call's default config was also proposed
  /// at the row's point, so that the tuner compared the two.
  bool reaches(const Row& tuned, const KernelInputs& inputs, Span<const Row* const> rows) const {
    std::vector<NamedScalar> at_point = inputs.scalars().to_vector();
    bool is_near = true;
    for (auto& [name, value] : at_point) {
      for (const Coordinate& measured : tuned.at) {
        if (measured.name != name || value.text() || measured.value.get<std::string_view>() != nullptr) continue;
        is_near = is_near && is_within_reach(as_real(measured.value), value.real());
        const Dim* integer = measured.value.get<Dim>();
        value = integer != nullptr ? Scalar(integer->value()) : Scalar(as_real(measured.value));
      }
    }
    const auto is_default = [](const Row* row) { return !row->is_tuned_point() && !row->configs.empty(); };
    return is_near || proposes(rows_for({inputs.nodes(), at_point, inputs.given_out_dtype(), inputs.given_arch(),
                                         inputs.given_model()}),
                               *(*std::find_if(rows.begin(), rows.end(), is_default))->configs.front());
  }

  TablePtr table_;
  KeyView key_;
  std::string device_type_;
  SmallVector<const RowIndex*, 4> chain_;
};

class RowClass final : public HeuristicClass {
 public:
  RowClass(TablePtr rows, KeyView own_key) : table(std::move(rows)), key(own_key) {}

  std::string name() const override { return "CompiledRows"; }

  std::shared_ptr<TemplateConfigHeuristics> create(std::string_view device_type) const override {
    return std::make_shared<RowHeuristic>(table, key, device_type);
  }

  std::vector<RowVerdict> explain_rows(std::string_view device_type, const KernelInputs& inputs) const override {
    std::vector<RowVerdict> verdicts;
    for (const RowIndex* index : RowHeuristic(table, key, device_type).chain(inputs)) index->explain(inputs, verdicts);
    return verdicts;
  }

  std::vector<std::string_view> own_methods() const override {
    if (table->class_of(key)) return {"_get_template_configs_impl", "get_extra_kwargs", "adjust_kernel_inputs"};
    return {"_get_template_configs_impl"};
  }

  TablePtr table;
  KeyView key;
};

/// A key whose only row names a class gets that class.
RecordPtr record_of_rows(const TablePtr& table, const HeuristicKey& key, std::string origin) {
  const auto& [own_key, index] = *table->indices.find(key);
  HeuristicClassPtr heuristic = index.rows().size() == 1 ? index.rows().front()->heuristic_class : nullptr;
  if (!heuristic) heuristic = std::make_shared<const RowClass>(table, own_key);
  return std::make_shared<const RegisteredHeuristic>(RegisteredHeuristic{key, std::move(heuristic), std::move(origin)});
}

/// The rows that a registered heuristic consists of. Any other class counts as one row.
std::vector<RowPtr> rows_of(const RecordPtr& record) {
  if (const auto* rows = dynamic_cast<const RowClass*>(record->heuristic.get());
      rows != nullptr && rows->key == record->key)
    return rows->table->indices.find(rows->key)->second.rows();
  struct ClassRow {
    RecordPtr record;
    RowConditions conditions;
    Row row;
  };
  const auto made = std::make_shared<ClassRow>(ClassRow{record, {}, {}});
  made->conditions.device_type = record->key.device_type;
  made->conditions.op_name = record->key.op_name;
  made->row = {record->origin, &made->conditions, {}, {}, record->heuristic};
  return {RowPtr(made, &made->row)};
}

/// The table that a template's registered rows share, or null if it has none.
TablePtr registered_table(std::string_view name) {
  for (const RecordPtr& record : registered_heuristics()) {
    const auto* rows = dynamic_cast<const RowClass*>(record->heuristic.get());
    if (rows != nullptr && rows->key.template_name == name) return rows->table;
  }
  return nullptr;
}

/// What the libraries' templates are, by name. Clearing the registry does not undo what was compiled.
struct CompiledTemplates : std::map<std::string, TemplateFacts, std::less<>> {};

}  // namespace

std::vector<RecordPtr> heuristics_of_rows(const Library& library, const HeuristicTable& table) {
  std::string encoded;
  for (const std::string_view piece : table.rows) encoded += piece;
  std::vector<HeuristicClassPtr> classes;
  for (const auto get_class : table.classes) classes.push_back(get_class());

  std::vector<RecordPtr> records;
  for (TemplateRows& rows : decode_rows(std::move(encoded), classes)) {
    if (const auto known = describe_template(rows.name); known && known->gpu.empty())
      log_late_library(library.name, rows.name);
    TemplateFacts facts{rows.params, rows.nearest, table.gpu, {}};
    for (const KernelInstances* kernel : table.kernels) {
      if (kernel->template_name == rows.name)
        facts.kernels.push_back({kernel->kernel, kernel->device_type, configs_of(*kernel)});
    }
    {
      const StateLock lock;
      process_wide<CompiledTemplates>()[rows.name] = std::move(facts);
    }
    const auto own = std::make_shared<const RowTable>(std::move(rows));
    for (const auto& [key, index] : own->indices)
      records.push_back(record_of_rows(own, key, concat("library ", library.name, " (", table.source, ")")));
  }
  return records;
}

std::vector<RecordPtr> heuristics_with_rows(TemplateRows loaded, Span<const RecordPtr> registered,
                                            const std::string& origin) {
  std::map<HeuristicKey, std::string, KeyOrder> origins;
  for (const RowPtr& row : loaded.rows)
    origins[KeyView(loaded.name, row->conditions->device_type, row->conditions->op_name).owned()] = origin;
  for (const RecordPtr& record : registered) {
    if (record->key.template_name != loaded.name) continue;
    const std::vector<RowPtr> rows = rows_of(record);
    loaded.rows.insert(loaded.rows.end(), rows.begin(), rows.end());
    // Rows lead on to those of less specific keys, which may be new. A class stays as it is, unless rows precede it.
    if (const auto own = origins.find(record->key); own != origins.end()) {
      own->second += concat(", and ", record->origin);
    } else if (rows.size() > 1 || !rows.front()->heuristic_class) {
      origins[record->key] = record->origin;
    }
  }
  const auto table = std::make_shared<const RowTable>(std::move(loaded));
  std::vector<RecordPtr> records;
  records.reserve(origins.size());
  for (const auto& [key, from] : origins) records.push_back(record_of_rows(table, key, from));
  return records;
}

bool is_made_of_rows(const RegisteredHeuristic& record) {
  return dynamic_cast<const RowClass*>(record.heuristic.get()) != nullptr;
}

void forget_compiled_template(const std::string& name) {
  const StateLock lock;
  process_wide<CompiledTemplates>().erase(name);
}

std::vector<Config> configs_of(const KernelInstances& instances) {
  std::vector<Config> configs;
  for (size_t i = 0; i < instances.configs.size(); ++i) {
    const size_t param = i % instances.params.size();
    if (param == 0) configs.emplace_back();
    configs.back().set(instances.params[param], instances.configs[i]);
  }
  return configs;
}

std::optional<TemplateFacts> describe_template(std::string_view name) {
  std::optional<TemplateFacts> facts;
  {
    const StateLock lock;
    const auto& compiled = process_wide<CompiledTemplates>();
    if (const auto found = compiled.find(name); found != compiled.end()) facts = found->second;
  }
  if (const TablePtr table = facts ? nullptr : registered_table(name)) facts = TemplateFacts{table->params, {}, "", {}};
  if (facts) facts->nearest = nearest_of(name);
  return facts;
}

std::vector<NearestName> nearest_of(std::string_view template_name) {
  {
    const StateLock lock;
    const auto& compiled = process_wide<CompiledTemplates>();
    const auto found = compiled.find(template_name);
    if (found != compiled.end() && !found->second.nearest.empty()) return found->second.nearest;
  }
  const TablePtr table = registered_table(template_name);  // a loaded file may have added it
  return table ? table->nearest : std::vector<NearestName>();
}

std::vector<std::string> device_type_names() {
  std::vector<std::string> names;
  names.reserve(device_type_count());
  for (unsigned type = 0; type < device_type_count(); ++type)
    names.emplace_back(to_string(static_cast<DeviceType>(type)));
  return names;
}

}  // namespace opmux::detail
