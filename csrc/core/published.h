// A value that many threads read without a lock, and that the holder of the StateLock replaces.
#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace opmux::detail {

/// Processors fetch cache lines in pairs.
inline constexpr size_t kApartBytes = 128;

/// A brief scope in which a thread reads published values. It never waits, and it writes only to a counter that is
/// usually the thread's own, so that readers do not slow each other down.
class Reading {
 public:
  /// Threads are given lanes in turn.
  static constexpr unsigned kLanes = 32;

  Reading() noexcept;
  ~Reading();
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;

  unsigned lane() const { return lane_; }

  /// Returns when all that began before this call have ended.
  static void wait_for_all();

 private:
  unsigned lane_;
  unsigned side_;
};

/// A writer shuts new readers out and waits for the rest, so an old value is freed at once.
template <class T>
class Published {
 public:
  /// Null if there is no value. It is valid until `reading` ends.
  const T* get(const Reading& /*reading*/) const noexcept { return has_value() ? &value_ : nullptr; }
  bool has_value() const noexcept { return has_value_.load(); }

  /// Later readers find no value. Returns whether there was one.
  bool close() { return has_value_.exchange(false); }
  /// Follows close() and Reading::wait_for_all().
  T take() { return std::exchange(value_, T()); }

  /// There must be no value, and no reader left of an earlier one.
  void publish(T value) {
    value_ = std::move(value);
    has_value_.store(true);
  }

 private:
  std::atomic<bool> has_value_{false};
  T value_{};
};

}  // namespace opmux::detail
