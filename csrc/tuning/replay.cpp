#include "replay.h"

#include <opmux/detail/heuristic_cache.h>

#include <algorithm>
#include <array>
#include <set>

#include "../dispatch/tensor_uses.h"
#include "contest.h"
#include "question.h"
#include "session.h"
#include "watch.h"

namespace opmux::detail {
namespace {

/// In one call. An operator that comes to new sites in every run must not be run for ever.
constexpr size_t kMaxContests = 64;

/// Remembers that a call had nothing to tune, so that the next one like it need not save its arguments. It is only a
/// guess: if that call does come to a site without a result, the mark goes, and the one after it is tuned.
class SettledMark {
 public:
  explicit SettledMark(const InterceptedCall& call)
      : hash_(mix_hash(Question(call.op, call.arguments).hash(), heuristic_generation().load()) | 1U) {}

  bool is_set() const { return place().load(std::memory_order_relaxed) == hash_; }
  void set(bool is_settled) const { place().store(is_settled ? hash_ : 0, std::memory_order_relaxed); }

 private:
  static constexpr unsigned kBits = 12;

  std::atomic<uint64_t>& place() const {
    static std::array<std::atomic<uint64_t>, size_t{1} << kBits> marks{};
    return marks[hash_ >> (64 - kBits)];
  }

  uint64_t hash_;
};

/// None where the call must run just once: a graph would record every run, and arguments that cannot be saved and
/// restored are either refused by the operator or too large.
std::optional<SavedArguments> save_arguments(const InterceptedCall& call) try {
  for (const TensorUse& use : tensor_uses(call.op.schema(), call.arguments)) {
    if (is_capturing(use.tensor->device())) return std::nullopt;
  }
  return SavedArguments(call.op.schema(), call.arguments);
} catch (const Error&) {
  return std::nullopt;
} catch (const std::bad_alloc&) {
  return std::nullopt;
}

class Replay {
 public:
  Replay(const InterceptedCall& call, SavedArguments saved, TuningSession& session)
      : call_(call), saved_(std::move(saved)), session_(session) {}

  /// Each run may be the real one. It is, if it comes to no site that is left to tune.
  void run(Value* results) {
    while (const std::optional<Site> site = attempt()) tune(*site);
    if (!call_.op.schema().has(Trait::ReturnsArguments)) std::move(results_.begin(), results_.end(), results);
  }

  bool is_settled() const { return is_settled_; }

 private:
  std::optional<Site> attempt() {
    results_.resize(call_.op.schema().results.size());
    Watch watch;
    try {
      call_.proceed(results_.data());
    } catch (const std::exception& error) {
      // Another config may work where the default does not.
      if (std::optional<Site> site = watch.is_to_blame_for(error) ? next_site(watch) : std::nullopt) return site;
      throw;
    }
    is_settled_ = watch.untuned().empty();
    return next_site(watch);
  }

  /// The last comes first, since it is the one that ended a run that failed.
  std::optional<Site> next_site(Watch& watch) {
    for (auto site = watch.untuned().rbegin(); site != watch.untuned().rend(); ++site) {
      if (tried_.size() == kMaxContests || is_capturing(site->device) || !tried_.insert(site->identity).second)
        continue;
      // If another process has just tuned it, the call is still repeated, with that winner.
      if (session_.wants(*site) || session_.find(*site)) return std::move(*site);
    }
    return std::nullopt;
  }

  void tune(const Site& site) {
    results_.clear();
    std::optional<CacheRecord> record;
    try {
      if (!session_.find(site)) record = hold_contest(call_, saved_, site, session_.options());
    } catch (const std::exception&) {
      saved_.restore();
      throw;
    }
    saved_.restore();
    if (record) session_.add(site, *record);
  }

  const InterceptedCall& call_;
  SavedArguments saved_;
  TuningSession& session_;
  std::vector<Value> results_;
  std::set<std::string> tried_;
  bool is_settled_ = false;
};

}  // namespace

void call_and_tune(const InterceptedCall& call, Value* results) {
  if (const Watch* outer = Watch::current(); outer != nullptr && outer->is_trial()) return call.proceed(results);
  const SettledMark mark(call);
  if (!mark.is_set()) {
    const std::shared_ptr<TuningSession> session = current_session();
    if (std::optional<SavedArguments> saved = session->is_timing() ? save_arguments(call) : std::nullopt) {
      Replay replay(call, std::move(*saved), *session);
      replay.run(results);
      return mark.set(replay.is_settled());
    }
  }
  Watch watch;
  call.proceed(results);
  if (!watch.untuned().empty()) mark.set(false);
}

}  // namespace opmux::detail
