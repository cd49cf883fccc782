// The results that a session knows, and which of them bear on a task.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cache.h"
#include "task.h"

namespace opmux::detail {

/// Where a result lies, for a template with `nearest`. It is read from the key, so that it needs no template.
struct TunedPoint {
  /// Empty if the key has no `nearest`, or lacks a number for one of its names.
  static std::optional<TunedPoint> of(std::string_view key);

  /// The key without the values below, and without the tensors' sizes and strides.
  std::string family;
  /// Those of the scalars in `nearest`.
  std::vector<double> values;
  std::vector<std::vector<int64_t>> strides;
};

/// It is not thread-safe. Records keep their addresses.
class KnownResults {
 public:
  void add(CacheRecord record);
  bool empty() const { return records_.empty(); }

  /// The result for the task's own inputs and candidates, or null.
  const CacheRecord* find(const Task& task) const;
  /// For each candidate, its newest nanoseconds on the task's own inputs, whichever configs it was compared with.
  std::vector<std::optional<int64_t>> earlier_times(const Task& task) const;

  /// The nearest result whose winner is a candidate and can be trusted at `point`, or null.
  const CacheRecord* find_nearest(const Task& task, const TunedPoint& point) const;
  /// Whether a result within the same powers of two has tried all the candidates, and one of them won.
  bool covers(const Task& task, const TunedPoint& point) const;

 private:
  struct Neighbour {
    TunedPoint point;
    const CacheRecord* record;
  };

  struct Family {
    std::vector<Neighbour> neighbours;
    /// A config that has failed at one point is not trusted at any that was not measured.
    std::set<std::string> dropped;
  };

  /// Those with the same layouts whose winner is a candidate, and has failed nowhere.
  std::vector<const Neighbour*> usable_neighbours(const Task& task, const TunedPoint& point) const;

  CacheRecords records_;
  std::map<std::string, Family> families_;
};

/// The index of the record's winner among the task's candidates, or their count if it is none of them.
size_t winner_among(const Task& task, const CacheRecord& record);

/// The record as users see it: its own inputs, and what it says of each of the task's candidates.
TuningResult to_result(const Task& task, const CacheRecord& record, bool from_cache);

}  // namespace opmux::detail
