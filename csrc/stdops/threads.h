// The library's own thread pool. OpenMP's would not survive fork(), and might be a second runtime beside PyTorch's.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

namespace stdops {

/// OMP_NUM_THREADS, else the number of cores that the process may use. It is read once.
int thread_count();

/// Runs task(0) to task(count - 1) on up to `threads` threads, including the caller's, and rethrows the first
/// exception. If the pool is busy with another caller's tasks, this caller runs its own alone.
void parallel_for(int64_t count, int threads, const std::function<void(int64_t)>& task);

/// Returns what `place` points to, creating it first if it is null. It is never freed. A function-local static would
/// not do, since its guard stays locked in a child that is forked during the construction.
template <class T>
T& made_once(std::atomic<T*>& place) {
  T* existing = place;
  if (existing != nullptr) return *existing;
  auto made = std::make_unique<T>();
  return place.compare_exchange_strong(existing, made.get()) ? *made.release() : *existing;
}

}  // namespace stdops
