// The tuner from C++. Each case has a process, and so an OPMUX_TUNING_CACHE, of its own.
#include <opmux/tuning.h>
#include <tunable/ops.h>

#include <algorithm>
#include <fstream>
#include <future>

#include "harness.h"

namespace {

using opmux::Autotuner;
using opmux::Tensor;
using opmux::TuningMode;
using Runs = std::vector<int64_t>;

opmux::TuningOptions quickly(TuningMode mode = TuningMode::On) { return {mode, {}, 0}; }

Tensor ones(int64_t count) {
  Tensor tensor = opmux::empty({count}, opmux::DType::Float32);
  std::fill_n(tensor.mutable_data<float>(), count, 1);
  return tensor;
}

Runs runs_of_a_call() {
  tunable::take_runs();
  tunable::twice(ones(4));
  return tunable::take_runs();
}

}  // namespace

TEST(a_tuned_call_equals_one_plain_call) {
  const Tensor x = ones(4);
  const Autotuner tuner(quickly());
  tunable::accumulate_(x, ones(4));
  CHECK(x.data<float>()[3] == 2);
  const std::vector<opmux::TuningResult> results = tuner.results();
  CHECK(results.size() == 1 && results[0].op_name == "accumulate" && !results[0].from_cache);
  CHECK(results[0].trials.at(results[0].best).config.get_int("VARIANT") == 2);
}

TEST(a_boxed_call_may_put_its_result_over_its_argument) {
  const Autotuner tuner(quickly());
  opmux::Value values[] = {ones(4), "twice"};
  opmux::find_operator("tunable::twice").call(values, {values, 1});
  CHECK(values[0].tensor().data<float>()[0] == 2 && tuner.results().size() == 1);
}

TEST(the_newest_autotuner_decides_and_they_end_in_any_order) {
  CHECK(runs_of_a_call() == Runs{0});
  Autotuner timing(quickly());
  CHECK(runs_of_a_call().size() > 4);
  Autotuner off(quickly(TuningMode::Off));
  CHECK(runs_of_a_call() == Runs{0});
  timing.stop();
  timing.stop();
  CHECK(runs_of_a_call() == Runs{0});
  off.stop();
  CHECK(runs_of_a_call() == Runs{2});
}

TEST(threads_tune_side_by_side) {
  const Autotuner tuner(quickly());
  const auto work = [](int64_t own) {
    for (const int64_t count : {int64_t{1}, own}) {
      CHECK(tunable::accumulate_(ones(count), ones(count)).data<float>()[count - 1] == 2);
    }
  };
  std::vector<std::future<void>> threads;
  for (int64_t own = 2; own < 10; ++own) threads.push_back(std::async(std::launch::async, work, own));
  for (std::future<void>& thread : threads) thread.get();
  CHECK(tuner.results().size() == 9);
  CHECK(opmux::merge_tuning_caches({}, opmux::tuning_cache_path()) == 9);
}

TEST(a_handler_gets_the_warnings) {
  std::ofstream(opmux::tuning_cache_path()) << "something else\n";
  std::vector<std::string> warnings;
  opmux::set_tuning_warning_handler([&](std::string_view message) { warnings.emplace_back(message); });
  const Autotuner tuner(quickly());
  CHECK(runs_of_a_call() == Runs{0});
  CHECK(warnings.size() == 1 && warnings[0].find("is not a tuning cache") != std::string::npos);
}

TEST(a_direct_call_of_a_backend_is_not_tuned_but_uses_results) {
  int warnings = 0;
  opmux::set_tuning_warning_handler([&](std::string_view /*message*/) { ++warnings; });
  const Autotuner tuner(quickly());
  for (int i = 0; i < 2; ++i) tunable::cpu::twice(ones(4));
  CHECK(warnings == 1 && tunable::take_runs() == Runs{0, 0});
  runs_of_a_call();
  tunable::cpu::twice(ones(4));
  CHECK(tunable::take_runs() == Runs{2});
}

TEST(wrong_options_are_refused) {
  CHECK_THROWS(opmux::Error, "seconds_per_config is -1", Autotuner({TuningMode::On, {}, -1}));
  CHECK_THROWS(opmux::Error, "tolerance is -1", Autotuner({TuningMode::On, {}, 0, -1}));
  CHECK(runs_of_a_call() == Runs{0});
}
