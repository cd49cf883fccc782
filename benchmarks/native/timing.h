// Ways of doing a piece of work, by opmux or by a peer, and their timing by the method of timing.py.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <limits>
#include <string>
#include <vector>

struct Contender {
  std::string work;
  std::string name;
  /// Does the work that many times.
  std::function<void(int)> repeat;
};

using Contenders = std::vector<Contender>;
using Clock = std::chrono::steady_clock;

inline constexpr int kCallsPerRound = 20000;

Contenders opmux_calls();
Contenders heuristic_calls();
Contenders c10_calls();
Contenders tvm_ffi_calls();

/// The compiler may keep nothing from one call for the next.
template <class Call>
std::function<void(int)> repeating(const Call& call) {
  return [call](int count) {
    for (int i = 0; i < count; ++i) {
      call();
      asm volatile("" ::: "memory");
    }
  };
}

inline Contenders joined(std::initializer_list<Contenders> groups) {
  Contenders all;
  for (const Contenders& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

inline double nanoseconds(Clock::duration time) { return std::chrono::duration<double, std::nano>(time).count(); }

/// A line for timing.py to read.
inline void print_timing(const std::string& work, const std::string& name, double nanoseconds) {
  std::cout << work << '\t' << name << '\t' << nanoseconds << '\n';
}

inline void print_fastest(const Contenders& contenders, int rounds) {
  std::vector<double> fastest(contenders.size(), std::numeric_limits<double>::infinity());
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < contenders.size(); ++i) {
      const Clock::time_point start = Clock::now();
      contenders[i].repeat(kCallsPerRound);
      fastest[i] = std::min(fastest[i], nanoseconds(Clock::now() - start) / kCallsPerRound);
    }
  }
  for (size_t i = 0; i < contenders.size(); ++i) print_timing(contenders[i].work, contenders[i].name, fastest[i]);
}
