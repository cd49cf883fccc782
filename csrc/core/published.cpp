#include "published.h"

#include <pthread.h>

#include <array>
#include <thread>

namespace opmux::detail {
namespace {

/// Processors fetch cache lines in pairs.
struct alignas(128) ReaderCount {
  std::atomic<unsigned> readers{0};
};

/// Threads take them in turn.
std::array<ReaderCount, 64> reader_counts;
std::atomic<unsigned> threads_seen{0};
thread_local std::atomic<unsigned>* own_readers = nullptr;

/// In the child of a fork, where the threads that were reading do not exist.
void forget_readers() {
  for (ReaderCount& count : reader_counts) count.readers = 0;
}

[[maybe_unused]] const int kForgottenAfterFork = pthread_atfork(nullptr, nullptr, forget_readers);

}  // namespace

Reading::Reading() noexcept : readers_(own_readers) {
  if (readers_ == nullptr) readers_ = own_readers = &reader_counts[threads_seen++ % reader_counts.size()].readers;
  ++*readers_;
}

void Reading::wait_for_all() {
  for (const ReaderCount& count : reader_counts) {
    while (count.readers != 0) std::this_thread::yield();
  }
}

}  // namespace opmux::detail
