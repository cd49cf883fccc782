#include "registry.h"

#include <algorithm>

namespace opmux::detail {

/// `edit` puts every record that it removes into the list that it is given.
template <class Edit>
void HeuristicRegistry::change(Instances instances, Edit edit) {
  Dropped dropped;
  const StateLock lock;
  edit(dropped);
  cache_.drop_if(
      [&](KeyView key, const void* cached) { return instances == Instances::DropAll || class_of(key) != cached; },
      dropped);
  generation_.fetch_add(1, std::memory_order_release);
}

HeuristicRegistry::Layers& HeuristicRegistry::layers_of(const HeuristicKey& key) {
  Layers& layers = table_[key];
  layers.try_emplace(kBaseLayer);
  return layers;
}

RecordPtr HeuristicRegistry::add(const RecordPtr& record) {
  RecordPtr replaced;
  change(Instances::KeepUnaffected,
         [&](Dropped&) { replaced = std::exchange(layers_of(record->key).rbegin()->second, record); });
  return replaced;
}

std::vector<RecordPtr> HeuristicRegistry::add_library(const std::string& fingerprint,
                                                      const std::vector<RecordPtr>& records) {
  std::vector<RecordPtr> replaced;
  change(Instances::KeepUnaffected, [&](Dropped&) {
    if (has_library(fingerprint)) return;
    libraries_.push_back({fingerprint, records});
    for (const RecordPtr& record : records)
      replaced.push_back(std::exchange(layers_of(record->key)[kBaseLayer], record));
  });
  return replaced;
}

bool HeuristicRegistry::has_library(std::string_view fingerprint) const {
  const StateLock lock;
  return std::any_of(libraries_.begin(), libraries_.end(),
                     [&](const LoadedLibrary& library) { return library.fingerprint == fingerprint; });
}

void HeuristicRegistry::clear() {
  change(Instances::DropAll, [&](Dropped& dropped) {
    for (auto& [key, layers] : table_) dropped.push_back(std::exchange(layers.rbegin()->second, nullptr));
  });
}

uint64_t HeuristicRegistry::begin_override(const std::vector<RecordPtr>& records) {
  uint64_t id = 0;
  change(Instances::DropAll, [&](Dropped&) {
    id = ++last_scope_;
    for (const RecordPtr& record : records) layers_of(record->key).try_emplace(id, record);
  });
  return id;
}

uint64_t HeuristicRegistry::begin_snapshot() {
  const StateLock lock;
  snapshots_[++last_scope_] = std::make_shared<const Snapshot>(Snapshot{table_, libraries_.size()});
  return last_scope_;
}

void HeuristicRegistry::end_scope(uint64_t id) {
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

/// Overrides that have ended since stay ended, and those that have begun since stay in place.
void HeuristicRegistry::restore(const Snapshot& snapshot, Dropped& dropped) {
  for (auto& [key, layers] : table_) dropped.push_back(std::exchange(layers[kBaseLayer], nullptr));
  for (const auto& [key, saved_layers] : snapshot.table) {
    Layers& layers = layers_of(key);
    for (const auto& [id, record] : saved_layers) {
      if (layers.count(id) != 0) dropped.push_back(std::exchange(layers[id], record));
    }
  }
  // A library registers only once, so its heuristics would be lost for good.
  for (size_t i = snapshot.library_count; i < libraries_.size(); ++i) {
    for (const RecordPtr& record : libraries_[i].records) layers_of(record->key)[kBaseLayer] = record;
  }
}

RecordPtr HeuristicRegistry::resolve(KeyView wanted) const {
  const StateLock lock;
  for (const KeyView key : lookup_order(wanted)) {
    const auto found = table_.find(key);
    if (found != table_.end() && found->second.rbegin()->second) return found->second.rbegin()->second;
  }
  return nullptr;
}

const void* HeuristicRegistry::class_of(KeyView wanted) const {
  const RecordPtr winner = resolve(wanted);
  return winner ? HeuristicAccess::identity(*winner->heuristic) : nullptr;
}

HeuristicPtr HeuristicRegistry::instantiate(KeyView wanted) {
  const RecordPtr winner = resolve(wanted);
  if (!winner) return nullptr;
  const std::shared_ptr<TemplateConfigHeuristics> created = winner->heuristic->create(wanted.device_type);
  OPMUX_CHECK(created != nullptr, "the heuristic ", winner->heuristic->name(), " created no instance");
  HeuristicAccess::set_class(*created, winner->heuristic);
  const void* identity = HeuristicAccess::identity(*winner->heuristic);
  const StateLock lock;
  // The registry may have changed while the constructor ran. The instance then serves only this call.
  return class_of(wanted) == identity ? cache_.add(wanted, identity, created) : HeuristicPtr(created);
}

std::vector<RecordPtr> HeuristicRegistry::list() const {
  std::vector<RecordPtr> records;
  const StateLock lock;
  for (const auto& [key, layers] : table_) {
    if (layers.rbegin()->second) records.push_back(layers.rbegin()->second);
  }
  return records;
}

}  // namespace opmux::detail
