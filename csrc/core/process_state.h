// Global and per-thread state that stays usable on any thread, after main has returned, and in the child of a fork.
#pragma once

#include <opmux/config.h>
#include <opmux/detail/platform.h>

#include <atomic>
#include <memory>
#include <utility>

namespace opmux::detail {

/// Holds the runtime's single, re-entrant lock for a scope. fork() takes it too, so a child never finds it held or a
/// registry half changed. Repeated calls of an operator do not take it, and no user code may run under it.
class StateLock {
 public:
  StateLock() noexcept;
  ~StateLock();
  StateLock(const StateLock&) = delete;
  StateLock& operator=(const StateLock&) = delete;
};

/// The process's `T`, created on first use and never destroyed. A function-local static is not safe here: its guard
/// stays locked in a child that is forked during the construction.
template <class T>
T& process_wide() {
  static std::atomic<T*> instance{nullptr};
  if (OPMUX_DETAIL_UNLIKELY(instance.load(std::memory_order_acquire) == nullptr)) {
    const StateLock lock;
    if (instance.load(std::memory_order_relaxed) == nullptr) instance.store(new T(), std::memory_order_release);
  }
  return *instance.load(std::memory_order_relaxed);
}

/// The calling thread's `T`, created on first use and destroyed when the thread ends. A plain thread_local is not safe
/// here: the main thread's is destroyed before static objects are, and their destructors may still call operators.
template <class T>
T& per_thread() {
  static thread_local T* instance = nullptr;
  if (T* const existing = instance) return *existing;
  platform::at_thread_exit([] { delete std::exchange(instance, nullptr); });
  return *(instance = new T());
}

/// A user's callback, which any thread may replace. It is only called, copied and destroyed outside the lock.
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
