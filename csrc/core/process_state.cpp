#include "process_state.h"

#include <mutex>

namespace opmux::detail {
namespace {

// std::recursive_mutex identifies its owner by thread id, which fork() changes. So the depth is counted here.
std::mutex state_mutex;
thread_local unsigned times_locked = 0;

void lock_state() {
  if (times_locked++ == 0) state_mutex.lock();
}

void unlock_state() {
  if (--times_locked == 0) state_mutex.unlock();
}

[[maybe_unused]] const bool kLockedAroundFork = platform::around_fork(lock_state, unlock_state);

}  // namespace

StateLock::StateLock() noexcept { lock_state(); }

StateLock::~StateLock() { unlock_state(); }

}  // namespace opmux::detail
