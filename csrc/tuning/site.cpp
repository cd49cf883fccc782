#include "site.h"

#include <opmux/detail/library.h>
#include <opmux/device_interface.h>

#include "../heuristics/architecture.h"
#include "cache_format.h"
#include "host.h"

namespace opmux::detail {
namespace {

/// The inputs need not have a tensor on the kernel's device.
Device device_of(const KernelInstances& instances, const KernelInputs& inputs) {
  const DeviceType type = device_type(instances.device_type);
  if (inputs.device().type == type) return inputs.device();
  const DeviceInterface* devices = find_device_interface(type);
  return devices != nullptr ? Device(type, devices->current_device()) : Device();
}

/// A stride that means nothing must not tell two layouts apart.
std::string describe(const Tensor& tensor) {
  std::vector<int64_t> strides = tensor.strides().to_vector();
  for (int64_t dim = 0; dim < tensor.ndim(); ++dim) {
    if (tensor.size(dim) == 1 || tensor.numel() == 0) strides[dim] = 0;
  }
  return concat(tensor.dtype(), " ", tensor.sizes(), " ", strides);
}

std::string machine_lines(Device device) {
  if (device.is_cpu()) {
    return key_line("model", cpu_model()) + key_line("cores", concat(cpu_core_count())) +
           key_line("threads", requested_threads());
  }
  const DeviceInterface* devices = find_device_interface(device.type);
  return devices != nullptr ? key_line("cores", concat(devices->core_count(device.index))) : "";
}

std::string input_lines(const TuningResult& description, std::optional<DType> out_dtype) {
  std::string lines;
  for (const std::string& tensor : description.tensors) lines += key_line("tensor", tensor);
  for (const auto& [name, value] : description.scalars) lines += key_line("scalar", concat(name, " ", value));
  return lines + key_line("out_dtype", out_dtype ? to_string(*out_dtype) : "");
}

}  // namespace

Site::Site(const KernelInstances& instances, const KernelInputs& inputs, std::string_view op_name,
           Span<const uint64_t> question_words, std::vector<Candidate> proposed)
    : question(question_words.to_vector()), device(device_of(instances, inputs)), candidates(std::move(proposed)) {
  description.template_name = instances.owner->name;
  description.device_type = instances.device_type;
  description.op_name = op_name;
  description.arch = architecture_of(device);
  for (const Tensor& tensor : inputs.nodes()) description.tensors.push_back(describe(tensor));
  description.scalars = inputs.scalars().to_vector();

  // `instances` is a hidden symbol, and so lies in the same binary as the code of the instances.
  key = concat(key_line("template", description.template_name), key_line("op", op_name),
               key_line("kernel", instances.kernel), key_line("version", version_of_binary_at(&instances)),
               key_line("device", description.device_type), key_line("arch", description.arch), machine_lines(device),
               input_lines(description, inputs.given_out_dtype()));
  identity = key;
  for (const Candidate& candidate : candidates) identity += to_string(candidate.config);
}

}  // namespace opmux::detail
