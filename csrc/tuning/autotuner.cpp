// The autotuner. It chooses the config with which a kernel template runs, and can time the candidates to do so.
//
// The generated run_<kernel>(inputs, op_name, ...) calls choose_config(), and switches on the result:
//
//  1. The choice cache usually knows the answer for these inputs, and that is all.
//  2. Otherwise the heuristic proposes configs. Those that were compiled are the candidates of a Task (task.h).
//  3. The current session (session.h) looks for the task's winner, in memory and then in the cache file (cache.h).
//     Without a winner, the first candidate runs.
//
// While a session times (OPMUX_TUNING=on, or an Autotuner), every operator call also passes through call_and_tune():
//
//  4. It saves the call's mutable arguments, and runs the call in a TuningScope (benchmark.h). In step 3, each task
//     without a winner is added to that scope. If there is none, this run was the real call.
//  5. For such a task, run_benchmark() repeats the call with each candidate forced in turn. It drops those that fail or
//     disagree with the first (compare.cpp), and times the rest.
//  6. The session stores the winner, the arguments are restored, and step 4 starts again.
//
// The operator is repeated, and not just the template, because a template's arguments may be raw pointers, or
// temporaries that it adds to. An operator's schema says what a call can change, and each run makes new temporaries.
#include <opmux/detail/heuristic_cache.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <unordered_map>

#include "../core/process_state.h"
#include "../heuristics/internal.h"
#include "benchmark.h"
#include "session.h"

namespace opmux::detail {

// Choosing a config

namespace {

/// Recent choices. An entry is valid while heuristic_generation() keeps its value. The process has one cache, under the
/// StateLock, so that a new thread does not ask the heuristic again. Each thread has another in front of it, which
/// needs no lock.
class ChoiceCache {
 public:
  std::optional<size_t> find(const TemplateCall& call, uint64_t generation) const {
    // A short key is compared from this buffer, without allocating. A longer one wraps around, and is built again.
    uint64_t buffer[kShortKey];
    size_t size = 0;
    uint64_t hash = 0;
    call.encode([&](uint64_t value) {
      buffer[size++ % kShortKey] = value;
      hash = hash_combine(hash, value);
    });
    const auto found = entries_.find(hash);
    if (found == entries_.end() || found->second.generation != generation) return std::nullopt;
    const TemplateCall::Key& key = found->second.key;
    const bool is_same =
        size <= kShortKey ? std::equal(buffer, buffer + size, key.begin(), key.end()) : call.key() == key;
    return is_same ? std::optional(found->second.instance) : std::nullopt;
  }

  void add(const TemplateCall& call, uint64_t generation, size_t instance) {
    if (entries_.size() == kCapacity) entries_.clear();
    TemplateCall::Key key = call.key();
    const uint64_t hash = std::accumulate(key.begin(), key.end(), uint64_t{0}, hash_combine);
    entries_[hash] = {std::move(key), generation, instance};
  }

 private:
  /// A program may see any number of shapes, so a full cache starts afresh.
  static constexpr size_t kCapacity = 4096;
  static constexpr size_t kShortKey = 128;

  struct CacheEntry {
    TemplateCall::Key key;
    uint64_t generation;
    size_t instance;
  };

  std::unordered_map<uint64_t, CacheEntry> entries_;
};

std::string describe_heuristic(KeyView wanted) {
  const HeuristicClassPtr found =
      get_registered_heuristic_class(wanted.template_name, wanted.device_type, wanted.op_name);
  return concat("the heuristic ", found ? found->name() + " " : "", "for ", wanted.owned());
}

/// The heuristic's configs that were compiled, without repeats. Throws unless its first config is among them.
std::vector<Candidate> ask_heuristic(const TemplateCall& call) {
  const auto& [instances, inputs, op_name] = call;
  const KeyView wanted(instances.template_name, instances.device_type, op_name);
  const HeuristicPtr heuristic = find_heuristic(wanted.template_name, wanted.device_type, op_name);
  if (!heuristic) {
    log_heuristic_miss(wanted.template_name, wanted.device_type, op_name);
    fail("no heuristic is registered for ", wanted.owned(), ", so ", instances.kernel, " has no config");
  }
  const std::vector<Config> proposed = heuristic->get_template_configs(inputs, op_name);
  OPMUX_CHECK(!proposed.empty(), describe_heuristic(wanted), " yields no config for these inputs");
  const std::vector<Config> compiled = configs_of(instances);
  OPMUX_CHECK(std::find(compiled.begin(), compiled.end(), proposed.front()) != compiled.end(),
              describe_heuristic(wanted), " chose ", proposed.front(), ", but ", instances.kernel,
              " was compiled only for ", compiled);
  std::vector<Candidate> candidates;
  std::vector<bool> is_taken(compiled.size());
  for (const Config& config : proposed) {
    const size_t instance = std::find(compiled.begin(), compiled.end(), config) - compiled.begin();
    if (instance == compiled.size() || is_taken[instance]) continue;
    is_taken[instance] = true;
    candidates.push_back({compiled[instance], instance});
  }
  return candidates;
}

/// Runs the default for now, and leaves the task for the enclosing operator call to tune.
Choice defer_to_operator(const KernelInstances& instances, Task task) {
  if (TuningScope* scope = TuningScope::current()) return scope->add_untuned(std::move(task));
  warn_once(concat("kernel ", instances.kernel),
            concat(instances.kernel,
                   " ran outside a dispatched call of an operator, or on another thread than that "
                   "call, and cannot be tuned there"));
  return {task.candidates.front().instance, nullptr};
}

/// For a call that is not in the thread's own cache.
OPMUX_DETAIL_COLD Choice choose_slowly(ChoiceCache& own, const TemplateCall& call) {
  if (TuningScope* scope = TuningScope::current(); scope != nullptr && scope->is_trial_of(call))
    return scope->start_trial();
  call.instances.register_library();  // the library's static initialiser may not have run yet
  const uint64_t generation = heuristic_generation().load(std::memory_order_acquire);
  auto& shared = process_wide<ChoiceCache>();
  if (const StateLock lock; const std::optional<size_t> known = shared.find(call, generation)) {
    own.add(call, generation, *known);
    return {*known, nullptr};
  }
  std::vector<Candidate> candidates = ask_heuristic(call);
  size_t chosen = candidates.front().instance;
  const std::shared_ptr<TuningSession> session = current_session();
  if (candidates.size() > 1 && session->has_work()) {
    Task task(call, std::move(candidates));
    const std::optional<size_t> winner = session->find_winner(task);
    // Nothing is cached until there is a winner, so that each trial of this task comes here again.
    if (!winner && session->is_timing()) return defer_to_operator(call.instances, std::move(task));
    chosen = task.candidates[winner.value_or(0)].instance;
  }
  own.add(call, generation, chosen);
  const StateLock lock;
  shared.add(call, generation, chosen);
  return {chosen, nullptr};
}

}  // namespace

Choice choose_config(const KernelInstances& instances, const KernelInputs& inputs, std::string_view op_name) {
  auto& cache = per_thread<ChoiceCache>();
  const TemplateCall call{instances, inputs, op_name};
  const std::optional<size_t> known = cache.find(call, heuristic_generation().load(std::memory_order_acquire));
  return known ? Choice(*known, nullptr) : choose_slowly(cache, call);
}

// Tuning an operator call

namespace {

/// A limit for one call, since an operator that reaches a new task in each run would otherwise never finish.
constexpr size_t kMaxTasks = 64;

/// A flag that says that a call like this one had nothing to tune, so that its arguments, which may be a whole KV
/// cache, need not be saved. The flags are a direct-mapped table of hashes. A wrong one is harmless: if the call does
/// reach an untuned task, the flag is cleared, and the next such call is tuned.
class AlreadyTunedFlag {
 public:
  explicit AlreadyTunedFlag(const InterceptedCall& call)
      : hash_(hash_combine(heuristic_generation().load(), reinterpret_cast<uintptr_t>(&call.op))) {
    const auto add = [this](uint64_t value) { hash_ = hash_combine(hash_, value); };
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

/// Returns nothing if the call must run only once. That is so during a graph capture, which would record every run, and
/// if the arguments cannot be copied, because they are too large or because the operator is going to refuse them.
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

/// Steps 4 to 6 of the overview.
class TunedCall {
 public:
  TunedCall(const InterceptedCall& call, SavedArguments saved, TuningSession& session)
      : call_(call), saved_(std::move(saved)), session_(session) {}

  /// Any attempt may be the real call. It is the real one if it reaches no task that can still be tuned.
  void run(Value* results) {
    while (const std::optional<Task> task = attempt()) tune(*task);
    if (!call_.op.schema().has(Trait::ReturnsArguments)) std::move(results_.begin(), results_.end(), results);
  }

  bool is_fully_tuned() const { return is_fully_tuned_; }

 private:
  std::optional<Task> attempt() {
    results_.resize(call_.op.schema().results.size());
    TuningScope scope;
    try {
      call_.proceed(results_.data());
    } catch (const std::exception& error) {
      // Another config may work where the default failed.
      if (std::optional<Task> task = scope.may_blame_config(error) ? next_task(scope) : std::nullopt) return task;
      throw;
    }
    is_fully_tuned_ = scope.untuned().empty();
    return next_task(scope);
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
    results_.clear();
    std::optional<CacheRecord> record;
    try {
      if (!session_.find_winner(task)) record = run_benchmark(call_, saved_, task, session_.options());
    } catch (const std::exception&) {
      saved_.restore();
      throw;
    }
    saved_.restore();
    if (record) session_.store(task, *record);
  }

  const InterceptedCall& call_;
  SavedArguments saved_;
  TuningSession& session_;
  std::vector<Value> results_;
  std::set<std::string> tried_;
  bool is_fully_tuned_ = false;
};

}  // namespace

void call_and_tune(const InterceptedCall& call, Value* results) {
  if (const TuningScope* outer = TuningScope::current(); outer != nullptr && outer->is_trial())
    return call.proceed(results);
  const AlreadyTunedFlag already_tuned(call);
  if (!already_tuned.is_set()) {
    const std::shared_ptr<TuningSession> session = current_session();
    if (std::optional<SavedArguments> saved = session->is_timing() ? save_arguments(call) : std::nullopt) {
      TunedCall tuned(call, std::move(*saved), *session);
      tuned.run(results);
      return already_tuned.set(tuned.is_fully_tuned());
    }
  }
  TuningScope scope;
  call.proceed(results);
  if (!scope.untuned().empty()) already_tuned.set(false);
}

}  // namespace opmux::detail
