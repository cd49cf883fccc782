// time_threads ROUNDS: the time for each call, when one thread makes them and when two do.
#include <atomic>
#include <future>

#include "timing.h"

namespace {

/// Shows how much the machine itself lets a second thread add.
Benchmarks loop_that_shares_nothing() {
  const auto arithmetic = [] {
    volatile unsigned state = 1;
    for (int step = 0; step < 8; ++step) state = state * 3 + 1;
  };
  return {{"A C++ loop without opmux", "", repeating(arithmetic)}};
}

Benchmarks all_work() { return joined({loop_that_shares_nothing(), opmux_calls(), heuristic_calls()}); }

/// Measured from the first thread's start to the last one's end. They share the operator, and each has tensors of its
/// own.
double nanoseconds_per_call(size_t work, int threads) {
  std::atomic<int> not_ready(threads);
  const auto time_one_thread = [&] {
    const Benchmark benchmark = all_work()[work];
    --not_ready;
    while (not_ready != 0) continue;
    const Clock::time_point start = Clock::now();
    benchmark.repeat(kCallsPerRound);
    return std::pair(start, Clock::now());
  };
  std::vector<std::future<std::pair<Clock::time_point, Clock::time_point>>> workers(threads);
  for (auto& worker : workers) worker = std::async(std::launch::async, time_one_thread);

  Clock::time_point first = Clock::time_point::max();
  Clock::time_point last = Clock::time_point::min();
  for (auto& worker : workers) {
    const auto [start, end] = worker.get();
    first = std::min(first, start);
    last = std::max(last, end);
  }
  return nanoseconds(last - first) / (kCallsPerRound * threads);
}

}  // namespace

int main(int count, char** arguments) try {
  const int rounds = std::stoi(std::vector<std::string>(arguments, arguments + count).at(1));
  const Benchmarks benchmarks = all_work();
  for (int round = 0; round < rounds; ++round) {
    for (size_t work = 0; work < benchmarks.size(); ++work) {
      print_timing(benchmarks[work].work, "one", nanoseconds_per_call(work, 1));
      print_timing(benchmarks[work].work, "two", nanoseconds_per_call(work, 2));
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
