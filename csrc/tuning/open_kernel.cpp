// Kernels that take their config at run time. Such a call is its own operator: the tuner repeats just the kernel.
#include <opmux/detail/tuning_bindings.h>

#include <algorithm>
#include <array>
#include <map>

#include "../core/process_state.h"
#include "tuned_call.h"

namespace opmux::detail {

OpenKernel& OpenKernel::of(std::string_view template_name, std::string_view device_type, std::string_view name,
                           std::string_view version) {
  using Names = std::array<std::string, 4>;
  Names names = {std::string(template_name), std::string(device_type), std::string(name), std::string(version)};
  auto& kernels = process_wide<std::map<Names, OpenKernel>>();
  const StateLock lock;
  const auto [place, is_new] = kernels.try_emplace(std::move(names));
  auto& [kept, kernel] = *place;
  if (is_new) {
    kernel.instances = {kept[2].c_str(), kept[1].c_str(), kept[0].c_str(), {}, {}, nullptr};
    kernel.version = kept[3];
  }
  return kernel;
}

size_t OpenKernel::instance_of(const Config& config) {
  const StateLock lock;
  const size_t instance = std::find(configs_.begin(), configs_.end(), config) - configs_.begin();
  if (instance == configs_.size()) configs_.push_back(config);
  return instance;
}

const Config& OpenKernel::config_of(size_t instance) const {
  const StateLock lock;
  return configs_[instance];
}

namespace {

/// The kernel's own allocator cannot be poisoned. So early results are kept alive, or a config that writes nothing
/// could get memory that still holds a correct result.
class KeptResults {
 public:
  void keep(size_t instance, const Value& result) {
    // The default runs once to find the task, and then each config once to be checked.
    if (++runs_[instance] > 2) return;
    results_.push_back(result);
    bytes_ += bytes_of(result);
    for (; bytes_ > kMaxBytes && results_.size() > 1; results_.pop_front()) bytes_ -= bytes_of(results_.front());
  }

 private:
  static constexpr int64_t kMaxBytes = int64_t{1} << 30U;

  static int64_t bytes_of(const Value& value) {
    int64_t bytes = value.is_tensor() ? value.tensor().numel() * element_size(value.tensor().dtype()) : 0;
    for (const Value& item : value.is_list() ? value.list() : Span<const Value>()) bytes += bytes_of(item);
    return bytes;
  }

  std::map<size_t, int> runs_;
  std::deque<Value> results_;
  int64_t bytes_ = 0;
};

/// Empty if the call must run only once.
std::optional<SavedArguments> prepare_to_tune(const OpenKernelCall& call, Device device) {
  if (!device.is_cpu() && find_device_interface(device.type) == nullptr) {
    warn_once(
        concat("device ", device.type),
        concat(call.template_name, " is not tuned, since this build of opmux cannot time a kernel on ", device.type));
    return std::nullopt;
  }
  if (is_capturing(device)) return std::nullopt;
  const std::vector<Tensor> tensors = call.mutable_tensors();
  try {
    return SavedArguments(tensors);
  } catch (const std::exception& error) {
    warn_of_unsaved_arguments(call.template_name, error);
    return std::nullopt;
  }
}

}  // namespace

void run_open_kernel(const OpenKernelCall& call) {
  OpenKernel& kernel = OpenKernel::of(call.template_name, call.inputs.device_type(), call.kernel_name, call.version);
  const TemplateCall template_call{kernel.instances, call.inputs, call.op_name, &kernel};
  const auto run = [&] {
    const Choice choice = choose(template_call);
    call.run(kernel.config_of(choice.instance()));
    return choice.instance();
  };
  if (const TuningScope* outer = TuningScope::current(); outer != nullptr && outer->is_trial()) return void(run());

  size_t instance = 0;
  std::optional<SavedArguments> saved;
  {
    TuningScope probe;
    instance = choose(template_call).instance();
    if (!probe.untuned().empty()) saved = prepare_to_tune(call, probe.untuned().front().device);
  }
  if (!saved) return call.run(kernel.config_of(instance));
  KeptResults kept;
  const auto run_for_result = [&](Value* result) {
    const size_t ran = run();
    *result = call.result();
    kept.keep(ran, *result);
  };
  run_and_tune({run_for_result, 1}, *saved, *current_session());
}

}  // namespace opmux::detail
