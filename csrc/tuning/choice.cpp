// Chooses the instance of a kernel template for one call, and remembers the choice.
#include <opmux/detail/compiled_heuristics.h>
#include <opmux/detail/heuristic_cache.h>

#include <algorithm>
#include <array>
#include <optional>

#include "../core/process_state.h"
#include "../core/published.h"
#include "../heuristics/rows.h"
#include "question.h"
#include "session.h"
#include "warnings.h"
#include "watch.h"

namespace opmux::detail {
namespace {

/// Of a fixed size, since a program may see any number of shapes. A question has a few places, of which the oldest
/// answer gives way. Finding one takes no lock.
class ChoiceCache {
 public:
  std::optional<size_t> find(const Question& question, uint64_t generation) const {
    const Reading reading;
    for (const Published<Answer>& place : sets_[set_of(question)].places) {
      const Answer* answer = place.get(reading);
      if (answer != nullptr && answer->generation == generation && question.words() == answer->question)
        return answer->instance;
    }
    return std::nullopt;
  }

  void add(const Question& question, uint64_t generation, size_t instance) {
    Answer answer{question.words().to_vector(), generation, instance};
    const StateLock lock;
    Set& set = sets_[set_of(question)];
    Published<Answer>& place = set.places[set.additions++ % set.places.size()];
    if (place.close()) Reading::wait_for_all();
    place.publish(std::move(answer));
  }

 private:
  struct Answer {
    std::vector<uint64_t> question;
    uint64_t generation = 0;
    size_t instance = 0;
  };
  struct Set {
    std::array<Published<Answer>, 4> places;
    size_t additions = 0;
  };

  static constexpr unsigned kSetBits = 10;
  static size_t set_of(const Question& question) { return question.hash() >> (64 - kSetBits); }

  std::array<Set, size_t{1} << kSetBits> sets_;
};

std::string describe_heuristic(KeyView wanted) {
  const HeuristicClassPtr found =
      get_registered_heuristic_class(wanted.template_name, wanted.device_type, wanted.op_name);
  return concat("the heuristic ", found ? found->name() + " " : "", "for ", wanted.owned());
}

/// The proposals that were compiled, each once. The first proposal must be among them.
std::vector<Candidate> ask_heuristic(const KernelInstances& instances, const KernelInputs& inputs,
                                     std::string_view op_name) {
  const KeyView wanted(instances.owner->name, instances.device_type, op_name);
  const HeuristicPtr heuristic = find_heuristic(wanted.template_name, wanted.device_type, op_name);
  if (!heuristic) {
    log_heuristic_miss(wanted.template_name, wanted.device_type, op_name);
    fail("no heuristic is registered for ", wanted.owned(), ", so ", instances.kernel, " has no config");
  }
  const std::vector<Config> proposed = heuristic->get_template_configs(inputs, op_name);
  OPMUX_CHECK(!proposed.empty(), describe_heuristic(wanted), " yields no config for these inputs");
  const std::vector<Config> compiled = unpack_configs(instances.configs, *instances.owner);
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

/// The default, for now: the call around the template will tune it.
Choice choose_provisionally(const KernelInstances& instances, Site site) {
  if (Watch* watch = Watch::current()) return watch->note_untuned(std::move(site));
  warn_once(concat("kernel ", instances.kernel),
            concat(instances.kernel,
                   " ran outside a dispatched call of an operator, or on another thread than that "
                   "call, and cannot be tuned there"));
  return {site.candidates.front().instance, nullptr};
}

OPMUX_DETAIL_COLD Choice choose_afresh(ChoiceCache& cache, const Question& question, const KernelInstances& instances,
                                       const KernelInputs& inputs, std::string_view op_name) {
  if (Watch* watch = Watch::current(); watch != nullptr && watch->is_trying(question.words()))
    return watch->start_trial();
  instances.register_library();  // a static initialiser, or another thread, may be ahead of the library's own
  const uint64_t generation = heuristic_generation().load(std::memory_order_acquire);
  std::vector<Candidate> candidates = ask_heuristic(instances, inputs, op_name);
  size_t chosen = candidates.front().instance;
  const std::shared_ptr<TuningSession> session = current_session();
  if (candidates.size() > 1 && session->has_work()) {
    Site site(instances, inputs, op_name, question.words(), std::move(candidates));
    const std::optional<size_t> winner = session->find(site);
    if (!winner && session->is_timing()) return choose_provisionally(instances, std::move(site));
    chosen = site.candidates[winner.value_or(0)].instance;
  }
  cache.add(question, generation, chosen);
  return {chosen, nullptr};
}

}  // namespace

Choice choose_instance(const KernelInstances& instances, const KernelInputs& inputs, std::string_view op_name) {
  ChoiceCache& cache = process_wide<ChoiceCache>();
  const Question question(instances, inputs, op_name);
  const std::optional<size_t> known = cache.find(question, heuristic_generation().load(std::memory_order_acquire));
  return known ? Choice(*known, nullptr) : choose_afresh(cache, question, instances, inputs, op_name);
}

}  // namespace opmux::detail
