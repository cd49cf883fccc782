#include "published.h"

#include <pthread.h>

#include <array>
#include <thread>

namespace opmux::detail {
namespace {

struct alignas(kApartBytes) ReaderCount {
  /// New readers join one side while a writer waits for the other to empty.
  std::array<std::atomic<unsigned>, 2> sides{};
};

std::array<ReaderCount, Reading::kLanes> reader_counts;
std::atomic<unsigned> open_side{0};
std::atomic<unsigned> threads_seen{0};
thread_local unsigned own_lane = Reading::kLanes;

/// In the child of a fork, where the threads that were reading do not exist.
void forget_readers() {
  for (ReaderCount& count : reader_counts) count.sides[0] = count.sides[1] = 0;
}

[[maybe_unused]] const int kForgottenAfterFork = pthread_atfork(nullptr, nullptr, forget_readers);

}  // namespace

Reading::Reading() noexcept : lane_(own_lane), side_(open_side.load(std::memory_order_relaxed)) {
  if (lane_ == kLanes) lane_ = own_lane = threads_seen++ % kLanes;
  ++reader_counts[lane_].sides[side_];
}

Reading::~Reading() { reader_counts[lane_].sides[side_].fetch_sub(1, std::memory_order_release); }

void Reading::wait_for_all() {
  // Both sides, since a slow reader may have joined the one that was closed.
  for (int turn = 0; turn < 2; ++turn) {
    const unsigned closed = open_side.fetch_xor(1);
    for (const ReaderCount& count : reader_counts) {
      while (count.sides[closed] != 0) std::this_thread::yield();
    }
  }
}

}  // namespace opmux::detail
