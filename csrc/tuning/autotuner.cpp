// The autotuner. It chooses the config with which a kernel template runs, and can time the candidates to do so.
//
// The generated run_<kernel>(inputs, op_name, ...) calls choose_config(), and switches on the result:
//
//  1. The choice cache usually knows the answer for these inputs, and that is all.
//  2. Otherwise the heuristic proposes configs. Those that were compiled are the candidates of a Task (task.h).
//  3. The current session (session.h) looks for the task's winner, in memory and then in the cache file (cache.h).
//     With `nearest`, that of similar inputs will do (results.h). Without a winner, the first candidate runs.
//
// While a session times (OPMUX_TUNING=on, or an Autotuner), every operator call also passes through tuned_call.cpp:
//
//  4. It saves the call's mutable arguments, and runs the call in a TuningScope (benchmark.h). In step 3, each task
//     without a winner is added to that scope. If there is none, this run was the real call.
//  5. For such a task, run_benchmark() repeats the call with each candidate forced in turn. It drops those that fail or
//     disagree with the first (compare.cpp), and times the rest.
//  6. The session stores the winner, the arguments are restored, and step 4 starts again.
//
// The operator is repeated, and not just the template, because a template's arguments may be raw pointers, or
// temporaries that it adds to. An operator's schema says what a call can change, and each run makes new temporaries.
// A kernel in Python has no operator, so its caller says what it changes (open_kernel.cpp).
#include <opmux/detail/heuristic_cache.h>
#include <opmux/detail/tuning_bindings.h>

#include <algorithm>
#include <array>

#include "../core/process_state.h"
#include "../heuristics/internal.h"
#include "benchmark.h"
#include "session.h"

namespace opmux::detail {

namespace {

/// Recent choices. They are valid while heuristic_generation() keeps its value. The process has one cache, under the
/// StateLock, so that a new thread does not ask the heuristic again. Each thread has another in front of it, which
/// needs no lock.
class ChoiceCache {
 public:
  OPMUX_DETAIL_INLINE std::optional<size_t> find(const TemplateCall& call, uint64_t generation) const {
    if (generation != generation_) return std::nullopt;
    const uint64_t hash = call.hash();
    for (size_t slot = home_of(hash); slots_[slot] != 0; slot = (slot + 1) % kSlots) {
      const CacheEntry& entry = entries_[slots_[slot] - 1];
      if (entry.hash == hash && call.has_key(entry.key)) return entry.instance;
    }
    return std::nullopt;
  }

  void add(const TemplateCall& call, uint64_t generation, size_t instance) {
    if (generation != generation_ || entries_.size() == kCapacity) {
      entries_.clear();
      slots_.fill(0);
      generation_ = generation;
    }
    entries_.push_back({call.hash(), call.key(), instance});
    size_t slot = home_of(entries_.back().hash);
    while (slots_[slot] != 0) slot = (slot + 1) % kSlots;
    slots_[slot] = static_cast<uint16_t>(entries_.size());
  }

 private:
  static constexpr unsigned kSlotBits = 13;
  static constexpr size_t kSlots = size_t{1} << kSlotBits;
  /// A program may see any number of shapes, so a full cache starts afresh.
  static constexpr size_t kCapacity = kSlots / 2;

  struct CacheEntry {
    uint64_t hash;
    TemplateCall::Key key;
    size_t instance;
  };

  static size_t home_of(uint64_t hash) { return hash >> (64 - kSlotBits); }

  uint64_t generation_ = 0;
  std::vector<CacheEntry> entries_;
  /// A hash table with linear probing. Each slot has the number of an entry, counted from 1, or else 0.
  std::array<uint16_t, kSlots> slots_{};
};

std::string describe_heuristic(KeyView wanted) {
  const HeuristicClassPtr found =
      get_registered_heuristic_class(wanted.template_name, wanted.device_type, wanted.op_name);
  return concat("the heuristic ", found ? found->name() + " " : "", "for ", wanted.owned());
}

/// The heuristic's configs that the kernel can run, without repeats. Throws unless its first config is among them.
std::vector<Candidate> ask_heuristic(const TemplateCall& call) {
  const auto& [instances, inputs, op_name, open_kernel] = call;
  const KeyView wanted(instances.template_name, instances.device_type, op_name);
  const HeuristicPtr heuristic = find_heuristic(wanted.template_name, wanted.device_type, op_name);
  if (!heuristic) {
    log_heuristic_miss(wanted.template_name, wanted.device_type, op_name);
    fail("no heuristic is registered for ", wanted.owned(), ", so ", instances.kernel, " has no config");
  }
  const std::vector<Config> proposed = heuristic->get_template_configs(inputs, op_name);
  OPMUX_CHECK(!proposed.empty(), describe_heuristic(wanted), " yields no config for these inputs");
  const std::vector<Config> compiled = configs_of(instances);
  std::vector<Candidate> candidates;
  const auto add = [&](const Config& config, size_t instance) {
    const auto is_same = [&](const Candidate& other) { return other.instance == instance; };
    if (std::none_of(candidates.begin(), candidates.end(), is_same)) candidates.push_back({config, instance});
  };
  for (const Config& config : proposed) {
    if (open_kernel != nullptr) add(config, open_kernel->instance_of(config));
    if (const auto found = std::find(compiled.begin(), compiled.end(), config); found != compiled.end())
      add(*found, found - compiled.begin());
    OPMUX_CHECK(!candidates.empty(), describe_heuristic(wanted), " chose ", config, ", but ", instances.kernel,
                " was compiled only for ", compiled);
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

std::atomic<uint64_t> template_calls{0};

/// For a call that is not in the thread's own cache.
OPMUX_DETAIL_COLD Choice choose_slowly(ChoiceCache& own, const TemplateCall& call) {
  if (TuningScope* scope = TuningScope::current(); scope != nullptr && scope->is_trial_of(call))
    return scope->start_trial();
  if (call.open_kernel == nullptr) call.instances.register_library();  // its static initialiser may not have run yet
  template_calls.fetch_add(1, std::memory_order_relaxed);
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

Choice choose(const TemplateCall& call) {
  auto& cache = per_thread<ChoiceCache>();
  const std::optional<size_t> known = cache.find(call, heuristic_generation().load(std::memory_order_acquire));
  return known ? Choice(*known, nullptr) : choose_slowly(cache, call);
}

Choice choose_config(const KernelInstances& instances, const KernelInputs& inputs, std::string_view op_name) {
  return choose({instances, inputs, op_name});
}

uint64_t count_template_calls() { return template_calls.load(std::memory_order_relaxed); }

}  // namespace opmux::detail
