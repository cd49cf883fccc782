// The registry of template heuristics.
//
// It maps a key (template, device type, op) to a heuristic class, written in C++ or Python or made from the rows of a
// heuristics file (rows.cpp). A lookup tries the keys from the most to the least specific, and instantiates the class
// that it finds once for each looked-up triple.
//
// The StateLock guards all of it, and no user code runs under that lock: no constructor, destructor or log handler.
// Each change advances a generation counter. A cache in front of the registry, such as each thread's in
// find_heuristic(), stores the generation with each entry, and so needs no lock and no notification.
#include <opmux/detail/heuristic_cache.h>
#include <opmux/detail/library.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <thread>

#include "../core/process_state.h"
#include "internal.h"
#include "rows.h"

namespace opmux {
namespace detail {
namespace {

std::atomic<uint64_t> generation{1};

class HeuristicRegistry {
 public:
  static HeuristicRegistry& instance() { return process_wide<HeuristicRegistry>(); }

  /// Returns the record that it replaced, or null.
  RecordPtr add(const RecordPtr& record) {
    RecordPtr replaced;
    change(Instances::KeepUnaffected,
           [&](Dropped&) { replaced = std::exchange(layers_of(record->key).rbegin()->second, record); });
    return replaced;
  }

  /// Registers beneath any override. Returns what each record replaced, or nothing if the library was added before.
  std::vector<RecordPtr> add_library(const Library& library, const std::vector<RecordPtr>& records) {
    std::vector<RecordPtr> replaced;
    change(Instances::KeepUnaffected, [&](Dropped&) {
      if (knows(library)) return;
      libraries_.push_back({&library, records, LibraryChange::Added});
      for (const RecordPtr& record : records)
        replaced.push_back(std::exchange(layers_of(record->key)[kBaseLayer], record));
    });
    return replaced;
  }

  /// Removes the library's heuristics, beneath any override, and returns them.
  std::vector<RecordPtr> retire_library(const Library& library) {
    std::vector<RecordPtr> records;
    change(Instances::KeepUnaffected, [&](Dropped& dropped) {
      const auto added = std::find_if(libraries_.begin(), libraries_.end(),
                                      [&](const LibraryChange& each) { return each.library == &library; });
      if (added == libraries_.end()) return;
      added->kind = LibraryChange::AddedAndSinceRetired;
      records = added->records;
      libraries_.push_back({&library, records, LibraryChange::Retired});
      remove_with_loaded_rows(records, dropped);
    });
    return records;
  }

  /// All templates change in one step, beneath any override. Returns the new records.
  std::vector<RecordPtr> add_rows(std::vector<TemplateRows> templates, const std::string& origin) {
    std::vector<RecordPtr> added;
    change(Instances::KeepUnaffected, [&](Dropped& dropped) {
      std::vector<RecordPtr> registered;
      for (auto& [key, layers] : table_) {
        if (layers[kBaseLayer]) registered.push_back(layers[kBaseLayer]);
      }
      for (TemplateRows& rows : templates) {
        const std::vector<RecordPtr> records = heuristics_with_rows(std::move(rows), registered, origin);
        added.insert(added.end(), records.begin(), records.end());
      }
      for (const RecordPtr& record : added)
        dropped.push_back(std::exchange(layers_of(record->key)[kBaseLayer], record));
    });
    return added;
  }

  /// Whether the library was ever added, or another copy of it is in force.
  bool knows(const Library& library) const {
    const StateLock lock;
    return std::any_of(libraries_.begin(), libraries_.end(), [&](const LibraryChange& each) {
      const bool is_copy = std::string_view(each.library->fingerprint) == library.fingerprint;
      return each.library == &library || (is_copy && each.kind == LibraryChange::Added);
    });
  }

  void clear() {
    change(Instances::DropAll, [&](Dropped& dropped) {
      for (auto& [key, layers] : table_) dropped.push_back(std::exchange(layers.rbegin()->second, nullptr));
    });
  }

  uint64_t begin_override(const std::vector<RecordPtr>& records) {
    uint64_t id = 0;
    change(Instances::DropAll, [&](Dropped&) {
      id = ++last_scope_;
      for (const RecordPtr& record : records) layers_of(record->key).try_emplace(id, record);
    });
    return id;
  }

  uint64_t begin_snapshot() {
    const StateLock lock;
    snapshots_[++last_scope_] = std::make_shared<const Snapshot>(Snapshot{table_, libraries_.size()});
    return last_scope_;
  }

  /// The winning record, or null.
  RecordPtr resolve(KeyView wanted) const {
    const StateLock lock;
    for (const KeyView key : lookup_order(wanted)) {
      const auto found = table_.find(key);
      if (found != table_.end() && found->second.rbegin()->second) return found->second.rbegin()->second;
    }
    return nullptr;
  }

  /// The calling thread's handle of the instance for `wanted`, which is created if necessary. Null for a miss.
  HeuristicPtr find_instance(KeyView wanted) {
    if (const StateLock lock; instances_.count(wanted) != 0) return instances_.find(wanted)->second->handle();
    const RecordPtr winner = resolve(wanted);
    if (!winner) return nullptr;
    const std::shared_ptr<TemplateConfigHeuristics> created = winner->heuristic->create(wanted.device_type);
    OPMUX_CHECK(created != nullptr, "the heuristic ", winner->heuristic->name(), " created no instance");
    HeuristicAccess::set_class(*created, winner->heuristic);
    const void* identity = HeuristicAccess::identity(*winner->heuristic);
    const StateLock lock;
    // If the registry changed while the constructor ran, this instance serves only this call.
    if (class_of(wanted) != identity) return created;
    std::shared_ptr<Instance>& instance = instances_[wanted.owned()];
    if (!instance) instance = std::make_shared<Instance>(Instance{identity, created, {}});
    return instance->handle();
  }

  std::vector<RecordPtr> list() const {
    std::vector<RecordPtr> records;
    const StateLock lock;
    for (const auto& [key, layers] : table_) {
      if (layers.rbegin()->second) records.push_back(layers.rbegin()->second);
    }
    return records;
  }

  void end_scope(uint64_t id) {
    change(Instances::DropAll, [&](Dropped& dropped) {
      if (const auto snapshot = snapshots_.extract(id)) {
        dropped.push_back(snapshot.mapped());
        return restore(*snapshot.mapped(), dropped);
      }
      for (auto& [key, layers] : table_) {
        if (const auto layer = layers.extract(id)) dropped.push_back(layer.mapped());
      }
    });
  }

 private:
  /// The records of one key, by the id of the override that owns each, and so from oldest to newest. Lookups,
  /// registrations and clear() touch only the newest, so ending an override restores exactly what it hid. A record
  /// may be null.
  using Layers = std::map<uint64_t, RecordPtr>;
  using Table = std::map<HeuristicKey, Layers, KeyOrder>;
  static constexpr uint64_t kBaseLayer = 0;

  struct Snapshot {
    Table table;
    size_t library_count;
  };
  /// A snapshot does not undo these, so they are kept in order, to be repeated after one is restored.
  struct LibraryChange {
    enum Kind : uint8_t { Added, AddedAndSinceRetired, Retired };

    const Library* library;
    std::vector<RecordPtr> records;
    Kind kind;
  };
  struct Instance {
    /// Each thread gets a reference count of its own. This serves the target for lookups on two threads.
    HeuristicPtr handle() {
      HeuristicPtr& own = handles[std::this_thread::get_id()];
      if (!own) own = HeuristicPtr(std::make_shared<HeuristicPtr>(heuristic), heuristic.get());
      return own;
    }

    const void* class_identity;
    HeuristicPtr heuristic;
    std::map<std::thread::id, HeuristicPtr> handles;
  };
  enum class Instances : bool { KeepUnaffected, DropAll };
  /// What a change removed. It is destroyed after the lock is released, since destructors are user code.
  using Dropped = std::vector<std::shared_ptr<const void>>;

  /// Every change goes through here. `edit` must add each record that it removes to the list that it is given.
  void change(Instances instances, const std::function<void(Dropped&)>& edit) {
    Dropped dropped;
    const StateLock lock;
    edit(dropped);
    for (auto next = instances_.begin(); next != instances_.end();) {
      const auto current = next++;
      if (instances == Instances::KeepUnaffected && class_of(current->first) == current->second->class_identity)
        continue;
      dropped.push_back(current->second);
      instances_.erase(current);
    }
    invalidate_cached_choices();
  }

  Layers& layers_of(const HeuristicKey& key) {
    Layers& layers = table_[key];
    layers.try_emplace(kBaseLayer);
    return layers;
  }

  /// Rows that were loaded for a template share one table with the library's own, and so go with them.
  void remove_with_loaded_rows(const std::vector<RecordPtr>& records, Dropped& dropped) {
    for (auto& [key, layers] : table_) {
      RecordPtr& base = layers[kBaseLayer];
      const auto takes_it = [&](const RecordPtr& own) {
        return own == base || (own->key.template_name == base->key.template_name && is_made_of_rows(*base));
      };
      if (base && std::any_of(records.begin(), records.end(), takes_it))
        dropped.push_back(std::exchange(base, nullptr));
    }
  }

  /// Overrides that have ended since the snapshot stay ended, and those that have begun since stay in place.
  void restore(const Snapshot& snapshot, Dropped& dropped) {
    for (auto& [key, layers] : table_) dropped.push_back(std::exchange(layers[kBaseLayer], nullptr));
    for (const auto& [key, saved_layers] : snapshot.table) {
      Layers& layers = layers_of(key);
      for (const auto& [id, record] : saved_layers) {
        if (layers.count(id) != 0) dropped.push_back(std::exchange(layers[id], record));
      }
    }
    // A library registers only once, so one that was loaded since the snapshot must keep its heuristics.
    for (size_t i = snapshot.library_count; i < libraries_.size(); ++i) {
      if (libraries_[i].kind == LibraryChange::Retired) {
        remove_with_loaded_rows(libraries_[i].records, dropped);
      } else {
        for (const RecordPtr& record : libraries_[i].records) layers_of(record->key)[kBaseLayer] = record;
      }
    }
  }

  const void* class_of(KeyView wanted) const {
    const RecordPtr winner = resolve(wanted);
    return winner ? HeuristicAccess::identity(*winner->heuristic) : nullptr;
  }

  Table table_;
  std::map<uint64_t, std::shared_ptr<const Snapshot>> snapshots_;
  std::vector<LibraryChange> libraries_;
  /// Each override and snapshot gets the next id, so none has that of the base layer.
  uint64_t last_scope_ = 0;
  std::map<HeuristicKey, std::shared_ptr<Instance>, KeyOrder> instances_;
};

auto& log_handler() { return process_wide<Handler<HeuristicLogHandler>>(); }

void log(LogLevel level, const std::string& message) {
  if (const auto handler = log_handler().get()) return (*handler)(level, message);
  if (level == LogLevel::Error) std::fprintf(stderr, "opmux: %s\n", message.c_str());
}

void log_registration(const RegisteredHeuristic& added, const RegisteredHeuristic* replaced) {
  const std::string ending =
      replaced != nullptr ? concat(", replacing ", replaced->heuristic->name(), " from ", replaced->origin) : "";
  log(LogLevel::Info, concat("Registered template heuristic ", added.heuristic->name(), " for ", added.key, ending));
}

}  // namespace

std::vector<KeyView> lookup_order(KeyView wanted) {
  std::vector<KeyView> keys;
  for (const std::string_view op : {wanted.op_name, std::string_view()}) {
    for (const std::string_view device : {wanted.device_type, std::string_view()}) {
      const KeyView key(wanted.template_name, device, op);
      if (std::find(keys.begin(), keys.end(), key) == keys.end()) keys.push_back(key);
    }
  }
  return keys;
}

const std::atomic<uint64_t>& heuristic_generation() noexcept { return generation; }

std::vector<RecordPtr> registered_heuristics() { return HeuristicRegistry::instance().list(); }

void invalidate_cached_choices() { generation.fetch_add(1, std::memory_order_release); }

HeuristicPtr find_heuristic(std::string_view template_name, std::string_view device_type, std::string_view op_name) {
  // The reference is weak, so that removing a heuristic destroys its instance at once, whichever threads have used it.
  struct Hit {
    uint64_t generation;
    std::weak_ptr<const TemplateConfigHeuristics> instance;
  };
  auto& hits = per_thread<std::map<HeuristicKey, Hit, KeyOrder>>();
  const KeyView wanted(template_name, device_type, op_name);
  const uint64_t current = generation.load(std::memory_order_acquire);
  if (const auto hit = hits.find(wanted); hit != hits.end() && hit->second.generation == current) {
    if (HeuristicPtr instance = hit->second.instance.lock()) return instance;
  }
  HeuristicPtr found = HeuristicRegistry::instance().find_instance(wanted);
  if (found) hits[wanted.owned()] = {current, found};
  return found;
}

void log_heuristic_miss(std::string_view template_name, std::string_view device_type, std::string_view op_name) {
  std::vector<HeuristicKey> keys;
  for (const RecordPtr& record : HeuristicRegistry::instance().list()) keys.push_back(record->key);
  log(LogLevel::Error, concat("No template heuristic found for ", KeyView(template_name, device_type, op_name).owned(),
                              ", so a fallback that yields no configs stands in. Registered: ", keys));
}

void log_late_library(std::string_view library, std::string_view template_name) {
  log(LogLevel::Error, concat("Rows for ", template_name, " were loaded before the library ", library,
                              ", whose own rows replace them. Import it first"));
}

void register_heuristics(const Library& library, const HeuristicTable& table) {
  HeuristicRegistry& registry = HeuristicRegistry::instance();
  if (registry.knows(library)) return;
  const std::vector<RecordPtr> records = heuristics_of_rows(library, table);
  const std::vector<RecordPtr> replaced = registry.add_library(library, records);
  for (size_t i = 0; i < replaced.size(); ++i) {
    if (replaced[i]) log_registration(*records[i], replaced[i].get());
  }
}

void retire_heuristics(const Library& library) {
  for (const RecordPtr& record : HeuristicRegistry::instance().retire_library(library))
    forget_compiled_template(record->key.template_name);
}

void load_rows(std::string encoded, const std::string& origin) {
  for (const RecordPtr& record : HeuristicRegistry::instance().add_rows(decode_rows(std::move(encoded), {}), origin))
    log_registration(*record, nullptr);
}

}  // namespace detail

// The functions of <opmux/heuristics.h>

namespace {

using detail::concat;
using detail::HeuristicRegistry;
using detail::RecordPtr;

std::string key_part(std::optional<std::string_view> name, std::string_view what) {
  OPMUX_CHECK(!name || !name->empty(), "a heuristic's ", what, " cannot be empty");
  return std::string(name.value_or(""));
}

RecordPtr make_record(HeuristicClassPtr heuristic, std::string_view template_name,
                      std::optional<std::string_view> device_type, std::optional<std::string_view> op_name,
                      std::string origin, bool is_override) {
  if (!heuristic) detail::fail<TypeError>("the heuristic class from ", origin, " is null");
  HeuristicKey key{key_part(template_name, "template name"), key_part(device_type, "device type"),
                   key_part(op_name, "op name")};
  return std::make_shared<const RegisteredHeuristic>(
      RegisteredHeuristic{std::move(key), std::move(heuristic), std::move(origin), is_override});
}

void add_proposals(Explanation& explanation, detail::KeyView wanted, const KernelInputs& inputs) try {
  const HeuristicPtr heuristic = detail::HeuristicRegistry::instance().find_instance(wanted);
  if (!heuristic) return;  // another thread has removed it
  explanation.configs = heuristic->get_template_configs(inputs, wanted.op_name);
  if (explanation.configs.empty() && !heuristic->should_run(inputs)) explanation.problem = "should_run() is false";
} catch (const Error& error) {
  explanation.problem = error.what();
}

std::string describe(const RegisteredHeuristic& winner) {
  return concat(winner.heuristic->name(), winner.is_override ? ", an override" : ",", " from ", winner.origin);
}

}  // namespace

bool register_template_heuristic(HeuristicClassPtr heuristic, std::string_view template_name,
                                 std::optional<std::string_view> device_type, bool enabled,
                                 std::optional<std::string_view> op_name, Origin origin) {
  if (!enabled) return false;
  const RecordPtr record =
      make_record(std::move(heuristic), template_name, device_type, op_name, std::move(origin.text), false);
  detail::log_registration(*record, HeuristicRegistry::instance().add(record).get());
  return true;
}

HeuristicPtr get_template_heuristic(std::string_view template_name, std::string_view device_type,
                                    std::string_view op_name) {
  if (HeuristicPtr found = detail::find_heuristic(template_name, device_type, op_name)) return found;
  detail::log_heuristic_miss(template_name, device_type, op_name);
  return std::make_shared<const TemplateConfigHeuristics>();
}

HeuristicClassPtr get_registered_heuristic_class(std::string_view template_name, std::string_view device_type,
                                                 std::string_view op_name) {
  const RecordPtr winner = HeuristicRegistry::instance().resolve({template_name, device_type, op_name});
  return winner ? winner->heuristic : nullptr;
}

void clear_registry() { HeuristicRegistry::instance().clear(); }

HeuristicScope override_template_heuristics(std::optional<std::string_view> device_type,
                                            Span<const TemplateOpPair> template_op_pairs,
                                            const HeuristicClassPtr& heuristic, const Origin& origin) {
  std::vector<RecordPtr> records;
  for (const auto& [template_name, op_name] : template_op_pairs) {
    records.push_back(make_record(heuristic, template_name, device_type, op_name, origin.text, true));
  }
  return HeuristicScope(detail::ScopeId{HeuristicRegistry::instance().begin_override(records)});
}

HeuristicScope snapshot_registry() {
  return HeuristicScope(detail::ScopeId{HeuristicRegistry::instance().begin_snapshot()});
}

void HeuristicScope::end() noexcept {
  if (id_ != 0) HeuristicRegistry::instance().end_scope(std::exchange(id_, 0));
}

std::vector<RegisteredHeuristic> list_template_heuristics() {
  std::vector<RegisteredHeuristic> listing;
  for (const RecordPtr& record : HeuristicRegistry::instance().list()) listing.push_back(*record);
  return listing;
}

std::string to_string(const HeuristicKey& key) {
  const auto shown = [](const std::string& part) { return part.empty() ? "*" : part.c_str(); };
  return detail::concat("(", key.template_name, ", ", shown(key.device_type), ", ", shown(key.op_name), ")");
}

Explanation explain(std::string_view template_name, std::string_view device_type, std::string_view op_name,
                    const KernelInputs& inputs) {
  const detail::KeyView wanted(template_name, device_type, op_name);
  const detail::RecordPtr winner = detail::HeuristicRegistry::instance().resolve(wanted);
  Explanation explanation;
  for (const detail::KeyView key : detail::lookup_order(wanted)) {
    explanation.keys_tried.push_back(key.owned());
    if (winner && key == winner->key) break;
  }
  if (!winner) return explanation;
  explanation.winner = *winner;
  explanation.rows = detail::HeuristicAccess::explain_rows(*winner->heuristic, device_type, inputs);
  add_proposals(explanation, wanted, inputs);
  return explanation;
}

std::string to_string(const Explanation& explanation) {
  std::string text = "keys tried:";
  for (const HeuristicKey& key : explanation.keys_tried) {
    const bool won = explanation.winner && &key == &explanation.keys_tried.back();
    text += concat("\n  ", key, ": ", won ? describe(*explanation.winner) : "nothing registered");
  }
  if (!explanation.rows.empty()) text += "\nrows:";
  for (const RowVerdict& verdict : explanation.rows) {
    text += concat("\n  ", verdict.row, verdict.matches ? " matches: " : " does not match: ", verdict.reason);
  }
  text += explanation.configs.empty() ? "\nconfigs: none" : "\nconfigs:";
  for (const Config& config : explanation.configs) text += concat("\n  ", config);
  return explanation.problem.empty() ? text : concat(text, "; ", explanation.problem);
}

HeuristicLogHandler set_heuristic_log_handler(HeuristicLogHandler handler) {
  return detail::log_handler().exchange(std::move(handler));
}

}  // namespace opmux
