#include "process_state.h"

#include <pthread.h>

#include <mutex>

namespace opmux::detail {
namespace {

// A recursive mutex would not do: it knows its holder by a thread id, and fork() gives that thread another.
std::mutex state_mutex;
thread_local unsigned times_locked = 0;

void lock_state() {
  if (times_locked++ == 0) state_mutex.lock();
}

void unlock_state() {
  if (--times_locked == 0) state_mutex.unlock();
}

[[maybe_unused]] const int kLockedAroundFork = pthread_atfork(lock_state, unlock_state, unlock_state);

}  // namespace

StateLock::StateLock() noexcept { lock_state(); }

StateLock::~StateLock() { unlock_state(); }

}  // namespace opmux::detail
