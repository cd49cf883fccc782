// Steps 4 to 6 of the overview in autotuner.cpp: a call that tunes the templates that it reaches.
#pragma once

#include "benchmark.h"
#include "session.h"

namespace opmux::detail {

/// The interceptor while a session times. To the caller it looks like a single call with the winning configs.
void call_and_tune(const InterceptedCall& call, Value* results);

struct TunedOutcome {
  std::vector<Value> results;
  /// Whether the last run reached no task without a winner.
  bool is_fully_tuned;
};

/// Runs `call` until it reaches no task that can still be tuned. That run is the real one.
TunedOutcome run_and_tune(const RepeatableCall& call, const SavedArguments& saved, TuningSession& session);

void warn_of_unsaved_arguments(std::string_view name, const std::exception& cause);

}  // namespace opmux::detail
