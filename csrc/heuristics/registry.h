// The store behind <opmux/heuristics.h>.
//
// Everything but a cached hit takes the StateLock. No code of a user's runs under it: no constructor, no destructor and
// no log handler.
#pragma once

#include <opmux/heuristics.h>

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "../core/process_state.h"
#include "instance_cache.h"
#include "keys.h"

namespace opmux::detail {

using RecordPtr = std::shared_ptr<const RegisteredHeuristic>;

class HeuristicRegistry {
 public:
  static HeuristicRegistry& instance() { return process_wide<HeuristicRegistry>(); }

  /// Returns what it replaced, or null.
  RecordPtr add(const RecordPtr& record);
  /// Goes beneath any override. Returns what each record replaced, or nothing if the library was added before.
  std::vector<RecordPtr> add_library(const std::string& fingerprint, const std::vector<RecordPtr>& records);
  bool has_library(std::string_view fingerprint) const;
  void clear();

  // Each scope has an id, which is never 0.
  uint64_t begin_override(const std::vector<RecordPtr>& records);
  uint64_t begin_snapshot();
  void end_scope(uint64_t id);

  /// Both are null for a miss.
  RecordPtr resolve(KeyView wanted) const;
  HeuristicPtr find_instance(KeyView wanted) {
    HeuristicPtr cached = cache_.find(wanted);
    return cached ? std::move(cached) : instantiate(wanted);
  }

  std::vector<RecordPtr> list() const;
  const std::atomic<uint64_t>& generation() const { return generation_; }
  /// For a change elsewhere that affects which config a call gets.
  void outdate_choices() { generation_.fetch_add(1, std::memory_order_release); }

 private:
  /// A key's layers, by the id of the override that owns each, and so from the oldest to the newest. Only the newest is
  /// seen, registered into or cleared, so an override's end brings back exactly what it hid. A null record is a gap.
  using Layers = std::map<uint64_t, RecordPtr>;
  using Table = std::map<HeuristicKey, Layers, KeyOrder>;
  static constexpr uint64_t kBaseLayer = 0;

  struct Snapshot {
    Table table;
    size_t library_count;
  };
  struct LoadedLibrary {
    std::string fingerprint;
    std::vector<RecordPtr> records;
  };
  enum class Instances : bool { KeepUnaffected, DropAll };

  template <class Edit>
  void change(Instances instances, Edit edit);
  Layers& layers_of(const HeuristicKey& key);
  void restore(const Snapshot& snapshot, Dropped& dropped);
  const void* class_of(KeyView wanted) const;
  HeuristicPtr instantiate(KeyView wanted);

  Table table_;
  std::map<uint64_t, std::shared_ptr<const Snapshot>> snapshots_;
  std::vector<LoadedLibrary> libraries_;
  uint64_t last_scope_ = 0;
  InstanceCache cache_;
  std::atomic<uint64_t> generation_{1};
};

}  // namespace opmux::detail
