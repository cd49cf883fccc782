// A static with an initialiser has a guard, which stays locked in the child of a fork that comes at the wrong moment.
#pragma once

#include <atomic>
#include <memory>

namespace stdops {

/// What `place` points to, which is made if it is null and never freed. Of several that threads make at once, one
/// stays.
template <class T>
T& made_once(std::atomic<T*>& place) {
  T* existing = place;
  if (existing != nullptr) return *existing;
  auto made = std::make_unique<T>();
  return place.compare_exchange_strong(existing, made.get()) ? *made.release() : *existing;
}

}  // namespace stdops
