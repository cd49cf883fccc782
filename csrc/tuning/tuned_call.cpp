#include "tuned_call.h"

#include <opmux/detail/heuristic_cache.h>

#include <array>
#include <set>

#include "../heuristics/internal.h"

namespace opmux::detail {
namespace {

/// A limit for one call, since an operator that reaches a new task in each run would otherwise never finish.
constexpr size_t kMaxTasks = 64;

class TunedCall {
 public:
  TunedCall(const RepeatableCall& call, const SavedArguments& saved, TuningSession& session)
      : call_(call), saved_(saved), session_(session) {}

  TunedOutcome run() {
    while (const std::optional<Task> task = attempt()) tune(*task);
    return std::move(outcome_);
  }

 private:
  std::optional<Task> attempt() {
    outcome_.results.resize(call_.result_count);
    TuningScope scope;
    try {
      call_.run(outcome_.results.data());
    } catch (const std::exception& error) {
      if (!scope.may_blame_config(error)) abandon(scope);
      // Another config may work where the default failed.
      if (std::optional<Task> task = next_task(scope)) return task;
      throw;
    } catch (...) {
      abandon(scope);
    }
    outcome_.is_fully_tuned = scope.untuned().empty();
    return next_task(scope);
  }

  /// Passes on the current exception. If tuning had begun, the arguments are restored, as in any later run.
  [[noreturn]] void abandon(TuningScope& scope) const {
    if (!scope.untuned().empty()) saved_.restore();
    throw;
  }

  /// Takes the last task first, since that is the one at which a failed run ended.
  std::optional<Task> next_task(TuningScope& scope) {
    for (auto task = scope.untuned().rbegin(); task != scope.untuned().rend(); ++task) {
      if (tried_.size() == kMaxTasks || is_capturing(task->device) || !tried_.insert(task->identity).second) continue;
      // If another process has just tuned the task, the call must still be repeated, with that winner.
      if (session_.needs_timing(*task) || session_.find_winner(*task)) return std::move(*task);
    }
    return std::nullopt;
  }

  void tune(const Task& task) {
    outcome_.results.clear();
    std::optional<CacheRecord> record;
    try {
      if (!session_.find_winner(task))
        record = run_benchmark(call_, saved_, task, session_.earlier_times(task), session_.options());
    } catch (...) {
      saved_.restore();
      throw;
    }
    saved_.restore();
    if (record) session_.store(task, *record);
  }

  const RepeatableCall& call_;
  const SavedArguments& saved_;
  TuningSession& session_;
  TunedOutcome outcome_{};
  std::set<std::string> tried_;
};

/// A flag that says that a call like this one had nothing to tune, so that its arguments, which may be a whole KV
/// cache, need not be saved. The flags are a direct-mapped table of hashes. A wrong one is harmless: if the call does
/// reach an untuned task, the flag is cleared, and the next such call is tuned.
class AlreadyTunedFlag {
 public:
  explicit AlreadyTunedFlag(const InterceptedCall& call)
      : hash_(hash_combine(heuristic_generation().load(), reinterpret_cast<uintptr_t>(&call.op))) {
    const auto add = [this](uint64_t value) { return hash_ = hash_combine(hash_, value), true; };
    for (const Value& argument : call.arguments) KeyEncoder<decltype(add)>{add}.value(argument);
    hash_ |= 1U;  // 0 marks an empty slot
  }

  bool is_set() const { return slot().load(std::memory_order_relaxed) == hash_; }
  void set(bool is_tuned) const { slot().store(is_tuned ? hash_ : 0, std::memory_order_relaxed); }

 private:
  static constexpr unsigned kBits = 12;

  std::atomic<uint64_t>& slot() const {
    static std::array<std::atomic<uint64_t>, size_t{1} << kBits> table{};
    return table[hash_ >> (64 - kBits)];
  }

  uint64_t hash_;
};

bool is_being_captured(const InterceptedCall& call) {
  const TensorUses uses = tensor_uses(call.op.schema(), call.arguments);
  return std::any_of(uses.begin(), uses.end(), [](const TensorUse& use) { return is_capturing(use.tensor->device()); });
}

}  // namespace

TunedOutcome run_and_tune(const RepeatableCall& call, const SavedArguments& saved, TuningSession& session) {
  return TunedCall(call, saved, session).run();
}

void warn_of_unsaved_arguments(std::string_view name, const std::exception& cause) {
  warn_once(concat("arguments ", name),
            concat(name, " is not tuned, since the arguments that it writes to cannot be copied: ", cause.what()));
}

void call_and_tune(const InterceptedCall& call, Value* results) {
  if (const TuningScope* outer = TuningScope::current(); outer != nullptr && outer->is_trial())
    return call.proceed(results);
  const Schema& schema = call.op.schema();
  const AlreadyTunedFlag already_tuned(call);
  std::optional<Error> why_unsaved;
  if (const auto session = already_tuned.is_set() ? nullptr : current_session(); session && session->is_timing()) {
    std::optional<SavedArguments> saved;
    try {
      // A capture would record every run.
      if (!is_being_captured(call)) saved.emplace(schema, call.arguments);
    } catch (const std::exception& error) {  // the arguments are too large, or the operator is going to refuse them
      why_unsaved.emplace(error.what());
    }
    if (saved) {
      TunedOutcome outcome =
          run_and_tune({[&](Value* made) { call.proceed(made); }, schema.results.size()}, *saved, *session);
      if (!schema.has(Trait::ReturnsArguments)) std::move(outcome.results.begin(), outcome.results.end(), results);
      return already_tuned.set(outcome.is_fully_tuned);
    }
  }
  TuningScope scope;
  call.proceed(results);
  if (scope.untuned().empty()) return;
  already_tuned.set(false);
  if (why_unsaved) warn_of_unsaved_arguments(call.op.name(), *why_unsaved);
}

}  // namespace opmux::detail
