#include "contest.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>

#include "outcome.h"
#include "scramble.h"
#include "watch.h"

namespace opmux::detail {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int kMinRounds = 3;
/// A config's turn is this share of its time, so that a short kernel runs again while its code is warm.
constexpr double kTurnShare = 0.05;
/// A config that is this many times slower than the best gets no turns beyond the minimum.
constexpr double kHopeless = 2;
/// Within this factor of the best, the heuristic's order decides.
constexpr double kTie = 1.01;
constexpr size_t kMaxProblemLength = 300;

struct Contestant {
  const Candidate* candidate;
  /// Of the fastest run: noise only ever adds time.
  double seconds = std::numeric_limits<double>::infinity();
  std::string problem = {};

  bool is_in() const { return problem.empty(); }
};

std::unique_ptr<Stopwatch> stopwatch_for(Device device) {
  DeviceInterface* devices = find_device_interface(device.type);
  return devices != nullptr ? devices->make_stopwatch(device.index) : make_host_stopwatch();
}

class Contest {
 public:
  Contest(const InterceptedCall& call, const SavedArguments& saved, const Site& site, const TuningOptions& options)
      : call_(call), saved_(saved), site_(site), options_(options), stopwatch_(stopwatch_for(site.device)) {
    for (const Candidate& candidate : site.candidates) contestants_.push_back({&candidate});
  }

  std::optional<CacheRecord> hold() {
    check_results();
    measure();
    if (has_missed_site_ || !std::isfinite(best_seconds())) return std::nullopt;
    return record();
  }

 private:
  /// The first config that runs is taken to be right. This also warms each one up.
  void check_results() {
    std::optional<Outcome> expected;
    for (Contestant& contestant : contestants_) {
      std::vector<Value> results;
      saved_.scramble_outputs();
      if (const ScrambledAllocations scrambled; !run(contestant, results)) continue;
      Outcome outcome = make_outcome(results, saved_.tensors());
      std::for_each(results.begin(), results.end(), scramble_if_unshared);
      if (!expected) {
        expected = std::move(outcome);
      } else if (const std::string why = find_disagreement(outcome, *expected, options_.tolerance); !why.empty()) {
        contestant.problem = "disagrees with the first result: " + why;
      }
    }
  }

  /// The configs take turns, so that a slow spell of the machine falls on all of them.
  void measure() {
    const auto start = Clock::now();
    const Seconds budget(options_.seconds_per_config * static_cast<double>(contestants_.size()));
    for (int round = 0; round < kMinRounds || Clock::now() - start < budget; ++round) {
      const double limit = round < kMinRounds ? std::numeric_limits<double>::infinity() : kHopeless * best_seconds();
      int turns = 0;
      for (Contestant& contestant : contestants_) {
        if (!contestant.is_in() || contestant.seconds > limit || has_missed_site_) continue;
        take_turn(contestant);
        ++turns;
      }
      if (turns < 2 && round + 1 >= kMinRounds) return;
    }
  }

  void take_turn(Contestant& contestant) {
    const auto start = Clock::now();
    do {
      std::vector<Value> results;
      const std::optional<double> seconds = run(contestant, results);
      if (!seconds) return;
      contestant.seconds = std::min(contestant.seconds, *seconds);
    } while (Clock::now() - start < Seconds(options_.seconds_per_config * kTurnShare));
  }

  /// The template's time, unless the run failed.
  std::optional<double> run(Contestant& contestant, std::vector<Value>& results) {
    saved_.restore_inputs();
    results.resize(call_.op.schema().results.size());
    Watch watch(site_, contestant.candidate->instance, *stopwatch_);
    try {
      call_.proceed(results.data());
      has_missed_site_ |= !watch.seconds();
      return watch.seconds();
    } catch (const std::exception& error) {
      if (!watch.is_to_blame_for(error)) throw;
      contestant.problem = concat("fails: ", error.what());
      return std::nullopt;
    }
  }

  double best_seconds() const {
    double best = std::numeric_limits<double>::infinity();
    for (const Contestant& contestant : contestants_) {
      if (contestant.is_in()) best = std::min(best, contestant.seconds);
    }
    return best;
  }

  CacheRecord record() const {
    CacheRecord record{site_.key, current_time(), {}, 0};
    for (const Contestant& contestant : contestants_) {
      record.trials.push_back(
          {to_string(contestant.candidate->config), {}, escape(contestant.problem.substr(0, kMaxProblemLength))});
      if (contestant.is_in()) record.trials.back().nanoseconds = std::max(std::llround(contestant.seconds * 1e9), 1LL);
    }
    const double limit = kTie * best_seconds();
    while (!contestants_[record.best].is_in() || contestants_[record.best].seconds > limit) ++record.best;
    return record;
  }

  const InterceptedCall& call_;
  const SavedArguments& saved_;
  const Site& site_;
  const TuningOptions& options_;
  std::unique_ptr<Stopwatch> stopwatch_;
  std::vector<Contestant> contestants_;
  bool has_missed_site_ = false;
};

}  // namespace

std::optional<CacheRecord> hold_contest(const InterceptedCall& call, const SavedArguments& saved, const Site& site,
                                        const TuningOptions& options) {
  return Contest(call, saved, site, options).hold();
}

}  // namespace opmux::detail
