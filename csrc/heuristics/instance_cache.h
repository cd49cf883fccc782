// The instance that each looked-up triple has. Finding one takes no lock; all else needs the StateLock.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "../core/published.h"
#include "keys.h"

namespace opmux::detail {

/// What a change took out of the registry. It is destroyed after the lock is released, since that runs users' code.
using Dropped = std::vector<std::shared_ptr<const void>>;

class InstanceCache {
 public:
  /// Null if there is none.
  HeuristicPtr find(KeyView key) const noexcept;
  /// Returns the instance that the triple has afterwards, which is another if it had one already.
  HeuristicPtr add(KeyView key, const void* class_identity, const HeuristicPtr& instance);
  void drop_if(const std::function<bool(KeyView key, const void* class_identity)>& is_stale, Dropped& dropped);

 private:
  /// Handles of one instance, each with a count of its own, so that threads do not contend for one.
  using Shares = std::array<HeuristicPtr, Reading::kLanes>;

  /// Stays for good once its triple has been a hit, so that the lists only grow.
  struct Slot {
    HeuristicKey key;
    Slot* next = nullptr;
    Published<std::shared_ptr<const Shares>> instance;
    const void* class_identity = nullptr;
  };

  static constexpr unsigned kBucketBits = 10;
  static std::shared_ptr<const Shares> share_out(const HeuristicPtr& instance);
  static size_t bucket_of(KeyView key) noexcept;
  Slot* find_slot(KeyView key) const noexcept;

  std::array<std::atomic<Slot*>, size_t{1} << kBucketBits> buckets_{};
  std::deque<Slot> slots_;
};

}  // namespace opmux::detail
