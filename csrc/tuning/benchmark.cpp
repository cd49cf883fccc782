#include "benchmark.h"

#include <opmux/detail/overlap.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <limits>

namespace opmux::detail {

// Poisoning. Memory that already holds the right values would hide a config that does not write them.

namespace {

constexpr int64_t kElementsFromHost = 1 << 16;

/// Fills a tensor with a value that is finite, not zero, and unlikely to be right.
void poison(const Tensor& tensor) {
  if (tensor.numel() == 0 || tensor.device().is_meta()) return;
  const Tensor source = empty(tensor.sizes(), tensor.dtype());
  const int byte = tensor.dtype() == DType::Bool ? 1 : 0x40;
  std::memset(source.mutable_raw_data(), byte, tensor.numel() * element_size(tensor.dtype()));
  copy(tensor, source);
}

/// Fills the start from the host and then doubles it on the device, so that a large workspace needs no host copy.
void poison_vector(const Tensor& vector) {
  const auto part = [&](int64_t start, int64_t count) { return vector.as_strided({count}, {1}, start); };
  int64_t filled = std::min(vector.numel(), kElementsFromHost);
  poison(part(0, filled));
  for (; filled < vector.numel(); filled *= 2) {
    const int64_t count = std::min(filled, vector.numel() - filled);
    copy(part(filled, count), part(0, count));
  }
}

/// For a result that is about to be freed, since the next run is likely to get its memory.
void poison_if_unshared(const Value& result) {
  if (result.is_list()) std::for_each(result.list().begin(), result.list().end(), poison_if_unshared);
  if (result.is_tensor() && TensorAccess::impl(result.tensor()).is_exclusive()) poison(result.tensor());
}

/// Poisons every tensor that this thread allocates while it exists, since any freed block may hold an earlier result.
/// The outer Caller still supplies the memory and the streams. It misses what a kernel allocates on a thread or a
/// stream of its own.
class PoisoningAllocator final : Caller {
  /// Passes this thread's requests on to the outer Caller for a scope.
  class Bypass {
   public:
    explicit Bypass(const PoisoningAllocator& caller) : caller_(caller) { caller_.is_bypassed_ = true; }
    ~Bypass() { caller_.is_bypassed_ = false; }
    Bypass(const Bypass&) = delete;
    Bypass& operator=(const Bypass&) = delete;

   private:
    const PoisoningAllocator& caller_;
  };

  bool serves(Device /*device*/) const override { return !is_bypassed_; }
  void* stream(int index) const override {
    const Bypass bypass(*this);
    return current_stream(index);
  }
  Tensor allocate(const TensorImpl& layout, Device device) const override {
    const Bypass bypass(*this);
    Tensor memory = empty({layout.reach_above / element_size(layout.dtype)}, layout.dtype, device);
    if (!is_capturing(device)) poison_vector(memory);
    return memory;
  }

  mutable bool is_bypassed_ = false;
};

/// Only a structured kernel promises not to read its outputs. Another kernel may use an integer output as a lock or an
/// index, and poison there could hang or crash it.
bool can_be_poisoned(const Schema& schema, const TensorUse& use) {
  const DType dtype = use.tensor->dtype();
  return use.argument->is_out && (schema.has(Trait::Structured) || is_floating_point(dtype) || is_complex(dtype));
}

}  // namespace

// SavedArguments

SavedArguments::SavedArguments(const Schema& schema, Span<const Value> arguments) {
  const TensorUses uses = tensor_uses(schema, arguments);
  for (const TensorUse& use : uses) {
    if (!use.argument->is_mutable || use.tensor->device().is_meta()) continue;
    const bool is_shared = std::any_of(uses.begin(), uses.end(), [&](const TensorUse& other) {
      return &other != &use && may_overlap(*other.tensor, *use.tensor);
    });
    saved_.push_back({*use.tensor, use.tensor->clone(), can_be_poisoned(schema, use) && !is_shared});
  }
}

SavedArguments::SavedArguments(Span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors) saved_.push_back({tensor, tensor.clone(), false});
}

std::vector<Tensor> SavedArguments::tensors() const {
  std::vector<Tensor> tensors;
  tensors.reserve(saved_.size());
  for (const Saved& saved : saved_) tensors.push_back(saved.tensor);
  return tensors;
}

void SavedArguments::restore() const {
  for (const Saved& saved : saved_) saved.restore();
}

void SavedArguments::restore_inputs() const {
  for (const Saved& saved : saved_) {
    if (!saved.is_write_only) saved.restore();
  }
}

void SavedArguments::poison_outputs() const {
  for (const Saved& saved : saved_) {
    if (saved.is_write_only) poison(saved.tensor);
  }
}

// TuningScope

namespace {

thread_local TuningScope* innermost_scope = nullptr;

}  // namespace

TuningScope::TuningScope() : outer_(std::exchange(innermost_scope, this)) {}

TuningScope::TuningScope(const Task& task, size_t instance, Stopwatch& stopwatch)
    : outer_(std::exchange(innermost_scope, this)), tried_(&task), instance_(instance), stopwatch_(&stopwatch) {}

TuningScope::~TuningScope() { innermost_scope = outer_; }

TuningScope* TuningScope::current() { return innermost_scope; }

Choice TuningScope::start_trial() {
  stopwatch_->start();
  return {instance_, this};
}

Choice TuningScope::add_untuned(Task task) {
  const size_t instance = task.candidates.front().instance;
  if (is_trial()) return {instance, nullptr};
  const auto is_same = [&](const Task& noted) { return noted.identity == task.identity; };
  if (std::none_of(untuned_.begin(), untuned_.end(), is_same)) untuned_.push_back(std::move(task));
  return {instance, this};
}

void TuningScope::end_template() noexcept try {
  has_template_thrown_ = std::uncaught_exceptions() > exceptions_at_start_;
  if (is_trial() && !has_template_thrown_) seconds_ = stopwatch_->stop() + seconds_.value_or(0);
} catch (...) {
  failure_ = std::current_exception();
}

bool TuningScope::may_blame_config(const std::exception& error) const {
  if (dynamic_cast<const Interruption*>(&error) != nullptr || dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return false;
  return has_template_thrown_ || dynamic_cast<const Error*>(&error) != nullptr;
}

std::optional<double> TuningScope::seconds() const {
  if (failure_) std::rethrow_exception(failure_);
  return seconds_;
}

void end_template_call(TuningScope& scope) noexcept { scope.end_template(); }

// The benchmark

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int kMinRounds = 3;
/// In each round, a candidate runs repeatedly for this share of its time, so that a short CPU kernel is timed warm.
constexpr double kTurnShare = 0.05;
/// A candidate that is this many times slower than the best is not timed beyond the minimum number of rounds.
constexpr double kCutoff = 2;
/// Among the candidates within this factor of the best time, the first in the heuristic's order wins.
constexpr double kTie = 1.01;
constexpr size_t kMaxProblemLength = 300;

struct Measurement {
  const Candidate* candidate;
  /// The time of the fastest run, since noise only ever adds time.
  double seconds = std::numeric_limits<double>::infinity();
  /// Why the candidate was dropped, or empty.
  std::string problem = {};
  /// False if an earlier result has its time.
  bool needs_timing = true;

  bool is_valid() const { return problem.empty(); }
};

std::unique_ptr<Stopwatch> stopwatch_for(Device device) {
  DeviceInterface* devices = find_device_interface(device.type);
  return devices != nullptr ? devices->make_stopwatch(device.index) : make_host_stopwatch();
}

class Benchmark {
 public:
  Benchmark(const RepeatableCall& call, const SavedArguments& saved, const Task& task, const TuningOptions& options)
      : call_(call), saved_(saved), task_(task), options_(options), stopwatch_(stopwatch_for(task.device)) {
    for (const Candidate& candidate : task.candidates) measurements_.push_back({&candidate});
  }

  /// Only times carry over. Every candidate is checked again, since the earlier reference may have been another.
  void adopt(Span<const std::optional<int64_t>> nanoseconds) {
    for (size_t i = 0; i < nanoseconds.size(); ++i) {
      const std::optional<int64_t> known = nanoseconds[i];
      if (known) measurements_[i].seconds = static_cast<double>(*known) / 1e9;
      measurements_[i].needs_timing = !known;
    }
  }

  std::optional<CacheRecord> run() {
    check_results();
    measure();
    if (has_missed_task_ || !std::isfinite(best_seconds())) return std::nullopt;
    return make_record();
  }

 private:
  /// Runs each candidate once, which also warms it up. The first one that does not fail is the reference.
  void check_results() {
    std::optional<RunOutputs> expected;
    for (Measurement& measurement : measurements_) {
      std::vector<Value> results;
      saved_.poison_outputs();
      if (const PoisoningAllocator allocator; !run_once(measurement, results)) continue;
      RunOutputs outputs = collect_outputs(results, saved_.tensors());
      std::for_each(results.begin(), results.end(), poison_if_unshared);
      if (!expected) {
        expected = std::move(outputs);
      } else if (const std::string why = find_disagreement(outputs, *expected, options_.tolerance); !why.empty()) {
        measurement.problem = "disagrees with the first result: " + why;
      }
    }
  }

  /// The candidates take turns, so that a slow spell of the machine affects all of them.
  void measure() {
    const auto start = Clock::now();
    const auto count = std::count_if(measurements_.begin(), measurements_.end(),
                                     [](const Measurement& each) { return each.needs_timing; });
    const Seconds budget(options_.seconds_per_config * static_cast<double>(count));
    for (int round = 0; round < kMinRounds || Clock::now() - start < budget; ++round) {
      const double limit = round < kMinRounds ? std::numeric_limits<double>::infinity() : kCutoff * best_seconds();
      int contenders = 0;
      int turns = 0;
      for (Measurement& measurement : measurements_) {
        if (!measurement.is_valid() || measurement.seconds > limit || has_missed_task_) continue;
        ++contenders;
        if (!measurement.needs_timing) continue;
        take_turn(measurement);
        ++turns;
      }
      if ((contenders < 2 || turns == 0) && round + 1 >= kMinRounds) return;
    }
  }

  void take_turn(Measurement& measurement) {
    const auto start = Clock::now();
    do {
      std::vector<Value> results;
      const std::optional<double> seconds = run_once(measurement, results);
      if (!seconds) return;
      measurement.seconds = std::min(measurement.seconds, *seconds);
    } while (Clock::now() - start < Seconds(options_.seconds_per_config * kTurnShare));
  }

  /// Returns the time that the template took, or nothing if the run failed or did not reach it.
  std::optional<double> run_once(Measurement& measurement, std::vector<Value>& results) {
    saved_.restore_inputs();
    results.resize(call_.result_count);
    TuningScope scope(task_, measurement.candidate->instance, *stopwatch_);
    try {
      call_.run(results.data());
      has_missed_task_ |= !scope.seconds();
      return scope.seconds();
    } catch (const std::exception& error) {
      if (!scope.may_blame_config(error)) throw;
      measurement.problem = concat("fails: ", error.what());
      return std::nullopt;
    }
  }

  double best_seconds() const {
    double best = std::numeric_limits<double>::infinity();
    for (const Measurement& measurement : measurements_) {
      if (measurement.is_valid()) best = std::min(best, measurement.seconds);
    }
    return best;
  }

  CacheRecord make_record() const {
    CacheRecord record{task_.key, current_time(), {}, 0};
    for (const Measurement& measurement : measurements_) {
      record.trials.push_back({escape_config(to_string(measurement.candidate->config)),
                               {},
                               escape(measurement.problem.substr(0, kMaxProblemLength))});
      if (measurement.is_valid())
        record.trials.back().nanoseconds = std::max(std::llround(measurement.seconds * 1e9), 1LL);
    }
    const double limit = kTie * best_seconds();
    while (!measurements_[record.best].is_valid() || measurements_[record.best].seconds > limit) ++record.best;
    return record;
  }

  const RepeatableCall& call_;
  const SavedArguments& saved_;
  const Task& task_;
  const TuningOptions& options_;
  std::unique_ptr<Stopwatch> stopwatch_;
  std::vector<Measurement> measurements_;
  bool has_missed_task_ = false;
};

}  // namespace

std::optional<CacheRecord> run_benchmark(const RepeatableCall& call, const SavedArguments& saved, const Task& task,
                                         Span<const std::optional<int64_t>> earlier, const TuningOptions& options) {
  Benchmark benchmark(call, saved, task, options);
  benchmark.adopt(earlier);
  return benchmark.run();
}

}  // namespace opmux::detail
