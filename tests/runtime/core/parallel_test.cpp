// parallel_for on opmux's own threads. tests/runtime/stdops/test_threads.py has their number, and forks.
#include <opmux/opmux.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <random>
#include <thread>

#include "harness.h"

namespace {

using opmux::parallel_for;
using Ranges = std::vector<std::pair<int64_t, int64_t>>;

constexpr int kThreads = 3;
[[maybe_unused]] const int kAskedForThreads = setenv("OMP_NUM_THREADS", "3", 1);  // NOLINT(concurrency-mt-unsafe)

Ranges ranges_of(int64_t begin, int64_t end, int64_t grain) {
  std::mutex mutex;
  Ranges ranges;
  parallel_for(begin, end, grain, [&](int64_t first, int64_t last) {
    const std::lock_guard lock(mutex);
    ranges.emplace_back(first, last);
  });
  std::sort(ranges.begin(), ranges.end());
  return ranges;
}

/// Calls `function` on every thread. It returns only if all of them take part.
template <class Function>
void on_all_threads(Function function) {
  std::atomic<int> arrived = 0;
  parallel_for(0, kThreads, 1, [&](int64_t /*first*/, int64_t /*last*/) {
    for (++arrived; arrived < kThreads;) std::this_thread::yield();
    function();
  });
}

void fail_at_once(int64_t /*first*/, int64_t /*last*/) { throw std::out_of_range("from a plain function"); }

}  // namespace

TEST(the_ranges_cover_the_loop_once_and_are_no_shorter_than_the_grain) {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
  for (int trial = 0; trial < 2000; ++trial) {
    const auto draw = [&](int64_t limit) { return static_cast<int64_t>(random()) % limit; };
    int64_t next = draw(100) - 50;
    const int64_t count = 1 + draw(200);
    const int64_t end = next + count;
    const int64_t grain = draw(40);
    for (const auto& [first, last] : ranges_of(next, end, grain)) {
      CHECK(first == next && last - first >= std::clamp<int64_t>(grain, 1, count));
      next = last;
    }
    CHECK(next == end);
  }
}

TEST(extreme_loops) {
  CHECK(ranges_of(3, 3, 1).empty() && ranges_of(4, 3, 1).empty());
  CHECK(ranges_of(0, 5, INT64_MAX) == Ranges{{0, 5}});
  CHECK(ranges_of(0, INT64_MAX, 1).back().second == INT64_MAX);
  CHECK_THROWS(opmux::Error, "cannot count from -1 to", ranges_of(-1, INT64_MAX, 1));
  CHECK_THROWS(opmux::Error, "the negative grain -1", ranges_of(0, 1, -1));
}

TEST(a_nested_loop_runs_on_its_own_thread) {
  on_all_threads([] { CHECK(opmux::parallel_threads() == 1 && ranges_of(0, 100, 1) == Ranges{{0, 100}}); });
  CHECK(opmux::parallel_threads() == kThreads);
}

TEST(an_exception_of_any_thread_reaches_the_caller_and_the_pool_goes_on) {
  const std::thread::id caller = std::this_thread::get_id();
  CHECK_THROWS(opmux::Error, "elsewhere",
               on_all_threads([&] { OPMUX_CHECK(std::this_thread::get_id() == caller, "elsewhere"); }));
  CHECK_THROWS(std::out_of_range, "from a plain function", parallel_for(0, 100, 1, fail_at_once));
  std::atomic<int> calls = 0;
  on_all_threads([&] { ++calls; });
  CHECK(calls == kThreads);
}

TEST(several_threads_may_start_loops_at_once) {
  std::atomic<int64_t> total = 0;
  const auto count = [&] {
    for (int i = 0; i < 200; ++i) parallel_for(0, 50, 1, [&](int64_t first, int64_t last) { total += last - first; });
  };
  std::thread other(count);
  count();
  other.join();
  CHECK(total == 2 * 200 * 50);
}
