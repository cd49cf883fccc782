// Which session is in force.
#include <opmux/tuning.h>

#include <algorithm>

#include "../heuristics/registry.h"
#include "host.h"
#include "replay.h"
#include "session.h"

namespace opmux {
namespace detail {
namespace {

using SessionPtr = std::shared_ptr<TuningSession>;

TuningMode mode_of_environment() {
  const std::string name = environment_variable("OPMUX_TUNING");
  if (name.empty() || name == "cached") return TuningMode::Cached;
  if (name == "off") return TuningMode::Off;
  if (name == "on") return TuningMode::On;
  if (name == "retune") return TuningMode::Retune;
  fail("OPMUX_TUNING is `", name, "`, but must be off, cached, on or retune");
}

class Sessions {
 public:
  static Sessions& instance() { return process_wide<Sessions>(); }

  SessionPtr current() {
    const StateLock lock;
    if (!scopes_.empty()) return scopes_.back();
    if (!environments_) {
      environments_ = std::make_shared<TuningSession>(TuningOptions{mode_of_environment()}, false);
      intercept_if_timing();
    }
    return environments_;
  }

  void begin(SessionPtr session) {
    const StateLock lock;
    scopes_.push_back(std::move(session));
    announce_change();
  }

  void end(const SessionPtr& session) {
    const StateLock lock;
    const auto found = std::find(scopes_.begin(), scopes_.end(), session);
    if (found == scopes_.end()) return;
    scopes_.erase(found);
    // It may have written their files.
    for (const SessionPtr& other : scopes_) other->refresh();
    if (environments_) environments_->refresh();
    announce_change();
  }

 private:
  void intercept_if_timing() const {
    const SessionPtr& session = scopes_.empty() ? environments_ : scopes_.back();
    set_interceptor(session && session->is_timing() ? call_and_tune : nullptr);
  }
  void announce_change() const {
    intercept_if_timing();
    HeuristicRegistry::instance().outdate_choices();
  }

  std::vector<SessionPtr> scopes_;
  SessionPtr environments_;
};

/// A mode that times must see the first call from its start. Any other is read when a template first runs, which is
/// also where a misspelt one can be reported.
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

}  // namespace opmux
