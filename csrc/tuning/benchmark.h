// Running a call repeatedly, to check and time the candidates of a task. autotuner.cpp has the overview.
#pragma once

#include <opmux/device_interface.h>

#include <exception>
#include <functional>
#include <optional>
#include <vector>

#include "../dispatch/call.h"
#include "cache.h"
#include "task.h"

namespace opmux::detail {

/// What the tuner repeats: a call of an operator, or of an OpenKernel.
struct RepeatableCall {
  std::function<void(Value* results)> run;
  size_t result_count;
};

/// Connects one run of an operator with the kernel templates that it calls on the same thread. Scopes nest, and the
/// innermost one is current.
class TuningScope {
 public:
  /// For an ordinary run: collects the tasks that have no winner yet.
  TuningScope();
  /// For a trial: makes the template of `task` run `instance`, and times it.
  TuningScope(const Task& task, size_t instance, Stopwatch& stopwatch);
  ~TuningScope();
  TuningScope(const TuningScope&) = delete;
  TuningScope& operator=(const TuningScope&) = delete;

  static TuningScope* current();

  // Called around a template, during the run.
  bool is_trial() const { return tried_ != nullptr; }
  bool is_trial_of(const TemplateCall& call) const { return is_trial() && call.has_key(tried_->call_key); }
  Choice start_trial();
  Choice add_untuned(Task task);
  void end_template() noexcept;

  // Called after the run.
  std::vector<Task>& untuned() { return untuned_; }
  /// Whether a config may have caused the exception that ended the run. A keyboard interrupt, for one, is no such case.
  bool may_blame_config(const std::exception& error) const;
  /// The total time of the tried template's calls, or nothing if it was not called. Throws if the device failed.
  std::optional<double> seconds() const;

 private:
  TuningScope* outer_;
  const int exceptions_at_start_ = std::uncaught_exceptions();
  std::vector<Task> untuned_;
  bool has_template_thrown_ = false;

  const Task* tried_ = nullptr;
  size_t instance_ = 0;
  Stopwatch* stopwatch_ = nullptr;
  std::optional<double> seconds_;
  std::exception_ptr failure_;
};

/// Copies of a call's mutable tensors, each on its own device, from which they are restored between runs.
class SavedArguments {
 public:
  SavedArguments(const Schema& schema, Span<const Value> arguments);
  /// For tensors that may be read as well as written.
  explicit SavedArguments(Span<const Tensor> tensors);

  /// The caller's tensors, not the copies.
  std::vector<Tensor> tensors() const;
  void restore() const;
  /// Restores all but the write-only outputs, whose contents cannot affect the kernel.
  void restore_inputs() const;
  /// Poisons the write-only outputs, since one that already holds the right values would hide a faulty config.
  void poison_outputs() const;

 private:
  struct Saved {
    Tensor tensor;
    Tensor before;
    bool is_write_only;

    /// An `out` that had no elements may have been resized since.
    void restore() const {
      if (before.numel() != 0) copy(tensor, before);
    }
  };

  std::vector<Saved> saved_;
};

/// Runs `call` many times to find the fastest correct candidate of `task`, and leaves its mutable arguments in any
/// state. Returns nothing if no candidate works, or if some run does not reach the task's template. A candidate with
/// its nanoseconds in `earlier` is not timed again.
std::optional<CacheRecord> run_benchmark(const RepeatableCall& call, const SavedArguments& saved, const Task& task,
                                         Span<const std::optional<int64_t>> earlier, const TuningOptions& options);

// compare.cpp

/// All that one run produced: its results and mutable arguments, with lists flattened and tensors copied to the host.
using RunOutputs = std::vector<Value>;

RunOutputs collect_outputs(Span<const Value> results, Span<const Tensor> written);

/// Describes the first difference, or returns empty text. Only floating-point numbers may differ: by `tolerance`, or
/// else their dtype's, relative to the expected number's magnitude plus the median magnitude in its tensor.
std::string find_disagreement(const RunOutputs& actual, const RunOutputs& expected, std::optional<double> tolerance);

}  // namespace opmux::detail
