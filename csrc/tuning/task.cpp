#include "task.h"

#include <opmux/detail/library.h>
#include <opmux/device_interface.h>

#include <map>

#include "../core/process_state.h"
#include "../heuristics/internal.h"
#include "cache.h"

namespace opmux::detail {
namespace {

/// The inputs' device if the kernel is for that type, else the current device of the kernel's type.
Device device_of(const KernelInstances& instances, const KernelInputs& inputs) {
  const DeviceType type = device_type(instances.device_type);
  if (inputs.device().type == type) return inputs.device();
  const DeviceInterface* devices = find_device_interface(type);
  return devices != nullptr ? Device(type, devices->current_device()) : Device();
}

/// Meaningless strides are shown as 0, so that they do not make equal layouts differ.
std::string describe(const Tensor& tensor) {
  std::vector<int64_t> strides = tensor.strides().to_vector();
  for (int64_t dim = 0; dim < tensor.ndim(); ++dim) {
    if (tensor.size(dim) == 1 || tensor.numel() == 0) strides[dim] = 0;
  }
  return concat(tensor.dtype(), " ", tensor.sizes(), " ", strides);
}

std::string machine_lines(Device device) {
  const std::string model = key_line("model", model_of(device));
  if (device.is_cpu()) {
    return model + key_line("cores", concat(platform::cpus_of_process())) +
           key_line("threads", platform::environment_variable("OMP_NUM_THREADS"));
  }
  const DeviceInterface* devices = find_device_interface(device.type);
  return devices != nullptr ? model + key_line("cores", concat(devices->core_count(device.index))) : "";
}

std::string input_lines(const TuningResult& description, std::optional<DType> out_dtype) {
  std::string lines;
  for (const std::string& tensor : description.tensors) lines += key_line("tensor", tensor);
  for (const auto& [name, value] : description.scalars) lines += key_line("scalar", concat(name, " ", value));
  return lines + key_line("out_dtype", out_dtype ? to_string(*out_dtype) : "");
}

std::string nearest_line(Span<const NearestName> names) {
  std::string words;
  for (const NearestName& each : names) words += concat(words.empty() ? "" : " ", each.name);
  return key_line("nearest", words);
}

}  // namespace

// A kernel's version is that of its machine code. A hash of the sources would miss headers, flags and the compiler, and
// authors forget to raise a number. The result is remembered, since without a build ID the whole binary is hashed.
std::string version_of_binary_at(const void* address) {
  auto& versions = process_wide<std::map<const void*, std::string>>();
  if (const StateLock lock; versions.count(address) != 0) return versions[address];
  const std::string version = platform::build_id(address);  // takes the loader's lock, so the StateLock must be free
  const StateLock lock;
  return versions[address] = version;
}

Task::Task(const TemplateCall& call, std::vector<Candidate> proposed)
    : call_key(call.key()),
      device(device_of(call.instances, call.inputs)),
      candidates(std::move(proposed)),
      nearest(nearest_of(call.instances.template_name)) {
  const auto& [instances, inputs, op_name, open_kernel] = call;
  description.template_name = instances.template_name;
  description.device_type = instances.device_type;
  description.op_name = op_name;
  description.arch = architecture_of(device);
  for (const Tensor& tensor : inputs.nodes()) description.tensors.push_back(describe(tensor));
  description.scalars = inputs.scalars().to_vector();

  // `instances` is a hidden symbol, and so lies in the same binary as the code of the instances.
  const std::string version =
      open_kernel != nullptr ? std::string(open_kernel->version) : version_of_binary_at(&instances);
  key = concat(key_line("template", description.template_name), key_line("op", op_name),
               key_line("kernel", instances.kernel), key_line("version", version),
               key_line("device", description.device_type), key_line("arch", description.arch), machine_lines(device),
               nearest_line(nearest), input_lines(description, inputs.given_out_dtype()));
  identity = key;
  for (const Candidate& candidate : candidates)
    identity += configs.emplace_back(escape_config(to_string(candidate.config)));
}

}  // namespace opmux::detail
