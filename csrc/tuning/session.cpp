#include "session.h"

#include <opmux/detail/tuning_bindings.h>

#include <algorithm>
#include <cstdio>
#include <limits>
#include <set>

#include "../core/process_state.h"
#include "../heuristics/internal.h"
#include "tuned_call.h"

namespace opmux {
namespace detail {

// Warnings

namespace {

struct Warnings {
  Handler<TuningWarningHandler> handler;
  std::set<std::string> subjects;
};

Warnings& warnings() { return process_wide<Warnings>(); }

}  // namespace

void warn_once(const std::string& subject, const std::string& message) {
  if (const StateLock lock; !warnings().subjects.insert(subject).second) return;
  if (const auto handler = warnings().handler.get()) return (*handler)(message);
  std::fprintf(stderr, "opmux: warning: %s\n", message.c_str());
}

// One session

namespace {

void check_amount(const char* name, double value) {
  OPMUX_CHECK(value >= 0 && value <= std::numeric_limits<double>::max(), name, " is ", value,
              ", but must be a finite number, 0 or more");
}

}  // namespace

TuningSession::TuningSession(TuningOptions options, bool keeps_results)
    : options_(std::move(options)), keeps_results_(keeps_results), is_timing_(options_.mode >= TuningMode::On) {
  check_amount("seconds_per_config", options_.seconds_per_config);
  check_amount("tolerance", options_.tolerance.value_or(0));
  options_.cache = resolve_cache_path(options_.cache);
}

std::shared_ptr<TuningSession::Stored> TuningSession::stored() {
  if (const StateLock lock; stored_) return stored_;
  auto loaded = std::make_shared<Stored>();
  try {
    catch_up(*loaded);
  } catch (const Error& error) {
    stop_timing(error);
  }
  const StateLock lock;
  if (!stored_) stored_ = std::move(loaded);
  return stored_;
}

CachePosition TuningSession::catch_up(Stored& stored) const {
  CachePosition position = [&] {
    const StateLock lock;
    return stored.position;
  }();
  CacheRecords added = read_cache(options_.cache, position);
  const StateLock lock;
  for (auto& [identity, record] : added) stored.results.add(std::move(record));
  return stored.position = position;
}

void TuningSession::refresh() {
  const StateLock lock;
  stored_.reset();
}

const KnownResults& TuningSession::usable(const Stored& stored) const {
  return options_.mode == TuningMode::Retune ? retuned_ : stored.results;
}

bool TuningSession::has_work() {
  if (options_.mode == TuningMode::Off) return false;
  const std::shared_ptr<Stored> file = stored();
  const StateLock lock;
  return !file->results.empty() || is_timing();
}

std::optional<size_t> TuningSession::find_winner(const Task& task) {
  const std::optional<TunedPoint> point = TunedPoint::of(task.key);
  const std::shared_ptr<Stored> file = stored();
  const StateLock lock;
  const KnownResults& known = usable(*file);
  if (const CacheRecord* own = known.find(task)) {
    report(task, *own, true);
    return winners_.emplace(task.identity, winner_among(task, *own)).first->second;
  }
  if (const auto kept = winners_.find(task.identity); kept != winners_.end()) return kept->second;
  // Retuning also times a task that has a stored result, since that stale result would outrank a new one nearby.
  if (!point || (is_timing() && (!known.covers(task, *point) || file->results.find(task) != nullptr)))
    return std::nullopt;
  const CacheRecord* nearest = known.find_nearest(task, *point);
  if (nearest == nullptr) return std::nullopt;
  report(task, *nearest, true);
  return winner_among(task, *nearest);
}

bool TuningSession::needs_timing(const Task& task) {
  try {
    if (is_timing()) {
      const std::shared_ptr<Stored> file = stored();
      const CacheWriter writer(options_.cache);
      catch_up(*file);
    }
  } catch (const Error& error) {
    stop_timing(error);
  }
  if (!task.nearest.empty() && !TunedPoint::of(task.key)) {
    warn_once("nearest " + task.description.template_name,
              concat("a call of ", task.description.template_name,
                     " lacks a number for a name in `nearest`, so its result serves no other call"));
  }
  return is_timing() && !find_winner(task);
}

std::vector<std::optional<int64_t>> TuningSession::earlier_times(const Task& task) {
  const std::shared_ptr<Stored> file = stored();
  const StateLock lock;
  return usable(*file).earlier_times(task);
}

void TuningSession::store(const Task& task, const CacheRecord& record) try {
  const std::shared_ptr<Stored> file = stored();
  const CacheWriter writer(options_.cache);
  const CachePosition end = catch_up(*file);
  // Readers take the newer of two records for one task, so retuning can append. Any other duplicate, as when another
  // process has just stored this task, is replaced by rewriting the file.
  const bool may_append = [&] {
    const StateLock lock;
    const CacheRecord* old = file->results.find(task);
    return old == nullptr || (options_.mode == TuningMode::Retune && old->tuned_at < record.tuned_at);
  }();
  if (!may_append || !writer.append(record, end)) writer.rewrite_with(record);
  const StateLock lock;
  (options_.mode == TuningMode::Retune ? retuned_ : file->results).add(record);
  winners_.emplace(task.identity, record.best);
  report(task, record, false);
} catch (const Error& error) {
  stop_timing(error);
}

void TuningSession::report(const Task& task, const CacheRecord& record, bool from_cache) {
  if (keeps_results_ && reported_.insert(record.identity()).second)
    results_.push_back(to_result(task, record, from_cache));
}

void TuningSession::stop_timing(const Error& error) {
  is_timing_ = false;
  warn_once("cache " + options_.cache,
            concat(error.what(), ". The file is left as it is, and calls without a result use their default config"));
}

std::vector<TuningResult> TuningSession::results() const {
  const StateLock lock;
  return results_;
}

void TuningSession::forget_results() {
  const StateLock lock;
  results_.clear();
  reported_.clear();
  invalidate_cached_choices();
}

// The session in force

namespace {

using SessionPtr = std::shared_ptr<TuningSession>;

TuningMode mode_of_environment() {
  const std::string name = platform::environment_variable("OPMUX_TUNING");
  if (name.empty() || name == "cached") return TuningMode::Cached;
  if (name == "off") return TuningMode::Off;
  if (name == "on") return TuningMode::On;
  if (name == "retune") return TuningMode::Retune;
  fail("OPMUX_TUNING is `", name, "`, but must be off, cached, on or retune");
}

/// The sessions of the running Autotuners, oldest first, over that of the environment.
class Sessions {
 public:
  static Sessions& instance() { return process_wide<Sessions>(); }

  SessionPtr current() {
    const StateLock lock;
    if (!autotuners_.empty()) return autotuners_.back();
    if (!environment_) {
      environment_ = std::make_shared<TuningSession>(TuningOptions{mode_of_environment()}, false);
      intercept_if_timing();
    }
    return environment_;
  }

  void begin(SessionPtr session) {
    const StateLock lock;
    autotuners_.push_back(std::move(session));
    announce_change();
  }

  void end(const SessionPtr& session) {
    const StateLock lock;
    const auto found = std::find(autotuners_.begin(), autotuners_.end(), session);
    if (found == autotuners_.end()) return;
    autotuners_.erase(found);
    // The session that ended may have written to the others' caches.
    for (const SessionPtr& other : autotuners_) other->refresh();
    if (environment_) environment_->refresh();
    announce_change();
  }

 private:
  void intercept_if_timing() const {
    const SessionPtr& session = autotuners_.empty() ? environment_ : autotuners_.back();
    set_interceptor(session && session->is_timing() ? call_and_tune : nullptr);
  }
  void announce_change() const {
    intercept_if_timing();
    invalidate_cached_choices();
  }

  std::vector<SessionPtr> autotuners_;
  SessionPtr environment_;
};

/// A mode that times must intercept the very first call, so it starts when the runtime is loaded. Other modes are read
/// when a template first runs, which is also where a misspelt mode can be reported.
bool start_if_timing() noexcept try {
  return mode_of_environment() >= TuningMode::On && current_session() != nullptr;
} catch (...) {
  return false;
}

[[maybe_unused]] const bool is_timing_from_start = start_if_timing();

}  // namespace

SessionPtr current_session() { return Sessions::instance().current(); }

void forget_tuning_results() { current_session()->forget_results(); }

}  // namespace detail

Autotuner::Autotuner(TuningOptions options)
    : session_(std::make_shared<detail::TuningSession>(std::move(options), true)) {
  detail::Sessions::instance().begin(session_);
}

void Autotuner::stop() noexcept { detail::Sessions::instance().end(session_); }

std::vector<TuningResult> Autotuner::results() const { return session_->results(); }

TuningWarningHandler set_tuning_warning_handler(TuningWarningHandler handler) {
  return detail::warnings().handler.exchange(std::move(handler));
}

}  // namespace opmux
