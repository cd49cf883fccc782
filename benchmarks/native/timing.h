// Times C++ code by the method of suites/harness.py: benchmarks take turns, and each keeps its fastest round.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <limits>
#include <string>
#include <vector>

/// One piece of work, as opmux or a peer does it.
struct Benchmark {
  std::string work;
  std::string name;
  /// Does the work that many times.
  std::function<void(int)> repeat;
};

using Benchmarks = std::vector<Benchmark>;
using Clock = std::chrono::steady_clock;

inline constexpr int kCallsPerRound = 20000;

Benchmarks opmux_calls();
Benchmarks heuristic_calls();

/// The barrier keeps the compiler from reusing anything of one call in the next.
template <class Call>
std::function<void(int)> repeating(const Call& call) {
  return [call](int count) {
    for (int i = 0; i < count; ++i) {
      call();
      asm volatile("" ::: "memory");
    }
  };
}

inline Benchmarks joined(std::initializer_list<Benchmarks> groups) {
  Benchmarks all;
  for (const Benchmarks& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

inline double nanoseconds(Clock::duration time) { return std::chrono::duration<double, std::nano>(time).count(); }

/// Prints a line for read_timings() in suites/harness.py.
inline void print_timing(const std::string& work, const std::string& name, double nanoseconds) {
  std::cout << work << '\t' << name << '\t' << nanoseconds << '\n';
}

inline void print_fastest(const Benchmarks& benchmarks, int rounds) {
  std::vector<double> fastest(benchmarks.size(), std::numeric_limits<double>::infinity());
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < benchmarks.size(); ++i) {
      const Clock::time_point start = Clock::now();
      benchmarks[i].repeat(kCallsPerRound);
      fastest[i] = std::min(fastest[i], nanoseconds(Clock::now() - start) / kCallsPerRound);
    }
  }
  for (size_t i = 0; i < benchmarks.size(); ++i) print_timing(benchmarks[i].work, benchmarks[i].name, fastest[i]);
}
