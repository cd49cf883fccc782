#include "session.h"

#include <algorithm>
#include <cstdio>
#include <limits>
#include <set>

#include "../core/process_state.h"
#include "../heuristics/internal.h"
#include "benchmark.h"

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

TuningResult to_result(const Task& task, const CacheRecord& record, bool from_cache) {
  TuningResult result = task.description;
  for (size_t i = 0; i < record.trials.size(); ++i) {
    const auto& [config, nanoseconds, problem] = record.trials[i];
    result.trials.push_back({task.candidates[i].config, std::nullopt, unescape(problem)});
    if (nanoseconds) result.trials.back().seconds = static_cast<double>(*nanoseconds) / 1e9;
  }
  result.best = record.best;
  result.from_cache = from_cache;
  return result;
}

}  // namespace

TuningSession::TuningSession(TuningOptions options, bool keeps_results)
    : options_(std::move(options)), keeps_results_(keeps_results), is_timing_(options_.mode >= TuningMode::On) {
  check_amount("seconds_per_config", options_.seconds_per_config);
  check_amount("tolerance", options_.tolerance.value_or(0));
  options_.cache = resolve_cache_path(options_.cache);
}

TuningSession::SharedRecords TuningSession::records() {
  if (const StateLock lock; records_) return records_;
  auto loaded = std::make_shared<CacheRecords>();
  try {
    *loaded = read_cache(options_.cache);
  } catch (const Error& error) {
    stop_timing(error);
  }
  set_records(loaded);
  return loaded;
}

void TuningSession::set_records(SharedRecords records) {
  const StateLock lock;
  records_.swap(records);
}

bool TuningSession::has_work() { return options_.mode != TuningMode::Off && (!records()->empty() || is_timing()); }

std::optional<size_t> TuningSession::find_winner(const Task& task) {
  {
    const StateLock lock;
    if (const auto known = winners_.find(task.identity); known != winners_.end()) return known->second;
  }
  if (options_.mode == TuningMode::Retune) return std::nullopt;
  const SharedRecords stored = records();
  const auto found = stored->find(task.identity);
  // Only a forged record could have the same identity with its configs cut differently.
  if (found == stored->end() || found->second.trials.size() != task.candidates.size()) return std::nullopt;
  return set_winner(task, found->second, true);
}

bool TuningSession::needs_timing(const Task& task) {
  try {
    if (is_timing()) set_records(std::make_shared<CacheRecords>(std::move(CacheUpdate(options_.cache).records())));
  } catch (const Error& error) {
    stop_timing(error);
  }
  return is_timing() && !find_winner(task);
}

void TuningSession::store(const Task& task, const CacheRecord& record) try {
  CacheUpdate update(options_.cache);
  update.records().erase(task.identity);
  update.make_room(format_record(record).size());
  update.records().emplace(task.identity, record);
  update.commit();
  set_winner(task, record, false);
  set_records(std::make_shared<CacheRecords>(std::move(update.records())));
} catch (const Error& error) {
  stop_timing(error);
}

size_t TuningSession::set_winner(const Task& task, const CacheRecord& record, bool from_cache) {
  const StateLock lock;
  const auto [winner, is_first] = winners_.emplace(task.identity, record.best);
  if (is_first && keeps_results_) results_.push_back(to_result(task, record, from_cache));
  return winner->second;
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
