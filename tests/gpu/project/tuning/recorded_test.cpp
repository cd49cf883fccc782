// What the tuner asks of the vendor's runtime. It runs on the stand-in, whose times are made up.
#include <opmux/gpu/runtime.h>
#include <opmux/tuning.h>
#include <rotor/ops.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "../stand_in/controls.h"

namespace {

using namespace stand_in::controls;
using opmux::Autotuner;
using opmux::Device;
using opmux::DType;
using opmux::Tensor;
using opmux::gpu::StreamGuard;
using Numbers = std::vector<float>;

opmux::TuningOptions quickly() { return {opmux::TuningMode::On, {}, 0}; }

int64_t count(const Lines& lines, std::string_view part) {
  return std::count_if(lines.begin(), lines.end(),
                       [&](const std::string& line) { return line.find(part) != std::string::npos; });
}

Tensor upload(Numbers numbers, Device device) {
  Tensor tensor =
      opmux::from_blob(numbers.data(), {static_cast<int64_t>(numbers.size())}, {}, DType::Float32).to(device);
  take_log();
  return tensor;
}

Numbers download(const Tensor& tensor) {
  const Tensor host = tensor.to(Device());
  return {host.data<float>(), host.data<float>() + host.numel()};
}

bool took(const opmux::TuningTrial& trial, double microseconds) {
  return trial.seconds && std::abs(*trial.seconds * 1e6 - microseconds) < 0.01;
}

}  // namespace

TEST(events_time_each_config_and_the_call_equals_one_plain_call) {
  const Tensor x = upload({1, 2, 3, 4}, kFirst);
  const Autotuner tuner(quickly());
  rotor::rotate_(x);
  CHECK(download(x) == Numbers{2, 3, 4, 1});
  const opmux::TuningResult result = tuner.results().at(0);
  CHECK(result.device_type == "cuda" && result.best == 2);
  CHECK(took(result.trials[0], 30) && took(result.trials[2], 10) && took(result.trials[4], 20));
  CHECK(!result.trials[1].seconds && count({result.trials[1].problem}, "InvalidConfiguration") == 1);
  CHECK(!result.trials[3].seconds && count({result.trials[3].problem}, "element 0 is 3, not 2") == 1);
}

TEST(the_l2_cache_is_cleared_before_each_timing_and_the_buffer_is_freed) {
  const Tensor x = upload({1, 2, 3, 4}, kFirst);
  const Autotuner tuner(quickly());
  rotor::rotate_(x);
  const Lines log = take_log();
  CHECK(count(log, "allocate 0 0 268435456") == 1 && count(log, "allocate") == count(log, "free"));
  CHECK(2 * count(log, "set 0 0 268435456") == count(log, "mark_time"));
}

TEST(everything_goes_to_the_callers_stream_on_the_tensors_device) {
  const StreamGuard guard(stream(107), kSecond);
  const Tensor x = upload({1, 2, 3, 4}, kSecond);
  const Autotuner tuner(quickly());
  rotor::rotate_(x);
  const Lines log = take_log();
  CHECK(count(log, "mark_time") > 0 && count(log, " 1 107") == static_cast<int64_t>(log.size()));
}

TEST(a_tuned_call_asks_for_no_event_and_no_wait) {
  const Tensor x = upload({1, 2, 3, 4}, kFirst);
  const Autotuner tuner(quickly());
  rotor::rotate_(x);
  take_log();
  rotor::rotate_(x);
  const Lines log = take_log();
  CHECK(count(log, "launch") == 1 && count(log, " 10x32 ") == 1);
  CHECK(count(log, "mark_time") == 0 && count(log, "synchronise") == 0);
}

TEST(a_strided_argument_is_restored_on_the_device_before_each_run) {
  const Tensor x = upload({1, 2, 3, 4, 5, 6}, kFirst).as_strided({3}, {2});
  const Autotuner tuner(quickly());
  rotor::rotate_(x);
  int runs = 0;
  bool is_copied = false;
  for (const std::string& line : take_log()) {
    if (count({line}, "take_time") == 1) CHECK(++runs > 0 && std::exchange(is_copied, false));
    is_copied |= count({line}, "CopyWord") == 1;
  }
  CHECK(runs > 10 && tuner.results().size() == 1);
}

TEST(a_capture_records_one_plain_call_and_tuning_waits_for_its_end) {
  const StreamGuard guard(stream(7), kFirst);
  const Tensor x = upload({1, 2, 3, 4}, kFirst);
  const auto captured_call = [&] {
    take_log();
    capture(stream(7));
    rotor::rotate_(x);
    capture(nullptr);
    return take_log();
  };
  const Lines plain = captured_call();
  const Autotuner tuner(quickly());
  CHECK(count(plain, " 30x32 ") == 1 && captured_call() == plain && tuner.results().empty());
  rotor::rotate_(x);
  CHECK(tuner.results().size() == 1);
  const Lines tuned = captured_call();
  CHECK(count(tuned, " 10x32 ") == 1 && tuned.size() == plain.size());
}

TEST(each_kind_of_gpu_has_results_of_its_own) {
  const Autotuner tuner(quickly());
  for (const Device device : {kFirst, kSecond}) rotor::rotate_(upload({1, 2, 3}, device));
  const std::vector<opmux::TuningResult> results = tuner.results();
  CHECK(results.size() == 2 && results[0].arch != results[1].arch && !results[1].from_cache);
  const Lines lines = lines_of(std::ifstream(opmux::tuning_cache_path()));
  CHECK(count(lines, "cores 108") == 1 && count(lines, "cores 132") == 1);
  CHECK(count(lines, "model Stand-in 0") == 1 && count(lines, "model Stand-in 1") == 1);
}
