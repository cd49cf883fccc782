// The state that a process has once: any thread may use it, also after main has returned or in the child of a fork.
#pragma once

#include <opmux/config.h>

#include <atomic>
#include <memory>
#include <utility>

namespace opmux::detail {

/// Holds the runtime's one lock for a scope; its holder may take it again. fork() waits for it, so a child never finds
/// it taken, or anything half changed. A call that is like an earlier one does not take it, and no code of a user's
/// runs under it.
class StateLock {
 public:
  StateLock() noexcept;
  ~StateLock();
  StateLock(const StateLock&) = delete;
  StateLock& operator=(const StateLock&) = delete;
};

/// The one `T`, made at its first use and never destroyed. A local static would not do: its guard stays taken in a
/// child that is forked during the construction.
template <class T>
T& process_wide() {
  static std::atomic<T*> instance{nullptr};
  if (OPMUX_DETAIL_UNLIKELY(instance.load(std::memory_order_acquire) == nullptr)) {
    const StateLock lock;
    if (instance.load(std::memory_order_relaxed) == nullptr) instance.store(new T(), std::memory_order_release);
  }
  return *instance.load(std::memory_order_relaxed);
}

/// A user's callback that any thread may replace. It is called, copied and destroyed outside the lock.
template <class Function>
class Handler {
 public:
  /// Null if there is none.
  std::shared_ptr<const Function> get() const {
    const StateLock lock;
    return function_;
  }

  Function exchange(Function function) {
    auto other = function ? std::make_shared<const Function>(std::move(function)) : nullptr;
    {
      const StateLock lock;
      function_.swap(other);
    }
    return other ? *other : nullptr;
  }

 private:
  std::shared_ptr<const Function> function_;
};

}  // namespace opmux::detail
