#include "published.h"

#include <pthread.h>

#include <array>
#include <thread>

namespace opmux::detail {
namespace {

struct alignas(kApartBytes) ReaderCount {
  std::atomic<unsigned> readers{0};
};

std::array<ReaderCount, Reading::kLanes> reader_counts;
std::atomic<unsigned> threads_seen{0};
thread_local unsigned own_lane = Reading::kLanes;

/// In the child of a fork, where the threads that were reading do not exist.
void forget_readers() {
  for (ReaderCount& count : reader_counts) count.readers = 0;
}

[[maybe_unused]] const int kForgottenAfterFork = pthread_atfork(nullptr, nullptr, forget_readers);

}  // namespace

Reading::Reading() noexcept : lane_(own_lane) {
  if (lane_ == kLanes) lane_ = own_lane = threads_seen++ % kLanes;
  ++reader_counts[lane_].readers;
}

Reading::~Reading() { reader_counts[lane_].readers.fetch_sub(1, std::memory_order_release); }

void Reading::wait_for_all() {
  for (const ReaderCount& count : reader_counts) {
    while (count.readers != 0) std::this_thread::yield();
  }
}

}  // namespace opmux::detail
