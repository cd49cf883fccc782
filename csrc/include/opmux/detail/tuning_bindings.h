// What the tuner offers a language binding beyond <opmux/tuning.h>: above all, run_<kernel> for its own functions.
#pragma once

#include <opmux/heuristic_config.h>
#include <opmux/kernel_inputs.h>
#include <opmux/value.h>

#include <functional>
#include <string_view>

namespace opmux::detail {

/// A call of a kernel that takes any config at run time.
struct OpenKernelCall {
  std::string_view template_name;
  std::string_view op_name;
  const KernelInputs& inputs;
  /// Both are part of a stored result's key.
  std::string_view kernel_name;
  std::string_view version;

  std::function<void(const Config& config)> run;
  /// These two are called only to tune. They give what run() writes to, and what it has last returned.
  std::function<std::vector<Tensor>()> mutable_tensors;
  std::function<Value()> result;
};

/// Runs the kernel with the chosen config. If it is tuned first, the last run is the one that counts.
OPMUX_API void run_open_kernel(const OpenKernelCall& call);

/// Grows whenever a template is first called with some inputs in a session.
OPMUX_API uint64_t count_template_calls();

/// Empties the results() of the newest Autotuner, which then reports each result again when it is next used.
OPMUX_API void forget_tuning_results();

}  // namespace opmux::detail
