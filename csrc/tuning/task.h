// What gets tuned, and the keys that identify it: a quick one in memory, and a portable one on disk.
#pragma once

#include <opmux/detail/compiled_heuristics.h>
#include <opmux/detail/float_formats.h>
#include <opmux/detail/heuristic_rows.h>
#include <opmux/tuning.h>

#include <deque>
#include <string>
#include <vector>

namespace opmux::detail {

/// Encodes the parts of a call as integers, and passes each to `emit`. Equal sequences mean equal parts.
template <class Emit>
struct KeyEncoder {
  OPMUX_DETAIL_INLINE void text(std::string_view text) const {
    emit(text.size());
    for (size_t start = 0; start < text.size(); start += sizeof(uint64_t)) {
      uint64_t bytes = 0;
      for (const char c : text.substr(start, sizeof(bytes))) bytes = bytes << 8U | static_cast<unsigned char>(c);
      emit(bytes);
    }
  }
  OPMUX_DETAIL_INLINE void tensor(const Tensor& tensor) const {
    const Device device = tensor.device();
    emit(static_cast<uint64_t>(tensor.ndim()) << 40U | static_cast<uint64_t>(tensor.dtype()) << 32U |
         static_cast<uint64_t>(device.index & 0xffff) << 16U | static_cast<uint64_t>(device.type));
    for (const int64_t size : tensor.sizes()) emit(size);
    for (const int64_t stride : tensor.strides()) emit(stride);
  }
  OPMUX_DETAIL_INLINE void number(const Scalar& number) const {
    emit(static_cast<uint64_t>(number.kind()));
    if (number.is_integral()) return emit(number.to<int64_t>());
    emit(same_bits<uint64_t>(number.real()));
    emit(same_bits<uint64_t>(number.imag()));
  }
  void value(const Value& given) const {
    emit(static_cast<uint64_t>(given.kind()));
    switch (given.kind()) {
      case Value::Kind::None: return;
      case Value::Kind::Tensor: return tensor(given.tensor());
      case Value::Kind::String: return text(given.to<std::string_view>());
      case Value::Kind::DType: return emit(static_cast<uint64_t>(given.to<DType>()));
      case Value::Kind::Device: return text(to_string(given.to<Device>()));
      case Value::Kind::List: break;
      default: return number(given.to<Scalar>());
    }
    emit(given.list().size());
    for (const Value& item : given.list()) value(item);
  }

  Emit emit;
};

/// Only the high bits of the result are well mixed.
inline uint64_t hash_combine(uint64_t hash, uint64_t value) { return (hash + value) * 0x9e3779b97f4a7c15; }

/// A config that the heuristic proposed and that the kernel can run.
struct Candidate {
  Config config;
  /// The config's case in the generated switch, or its number in an OpenKernel.
  size_t instance;
};

/// A kernel that takes any config at run time, as one in Python does. It numbers the configs as they are proposed.
class OpenKernel {
 public:
  /// There is one for each such description, and it is never freed.
  static OpenKernel& of(std::string_view template_name, std::string_view device_type, std::string_view name,
                        std::string_view version);

  size_t instance_of(const Config& config);
  const Config& config_of(size_t instance) const;

  /// Has the names, and no configs.
  KernelInstances instances{};
  std::string_view version;

 private:
  /// Guarded by the StateLock.
  std::deque<Config> configs_;
};

/// A call of a kernel template. Its cache key has everything that the choice of a config may depend on.
struct TemplateCall {
  using Key = std::vector<uint64_t>;

  template <class Emit>
  OPMUX_DETAIL_INLINE void encode(Emit emit) const {
    const KeyEncoder<Emit> encoder{emit};
    const std::optional<DType> out_dtype = inputs.given_out_dtype();
    emit(reinterpret_cast<uintptr_t>(&instances));
    emit(inputs.nodes().size() << 16U | (out_dtype ? 1 + static_cast<uint64_t>(*out_dtype) : 0));
    encoder.text(op_name);
    encoder.text(inputs.given_arch());
    encoder.text(inputs.given_model());
    for (const Tensor& tensor : inputs.nodes()) encoder.tensor(tensor);
    for (const NamedScalar& scalar : inputs.scalars()) {
      encoder.text(scalar.name);
      encoder.number(scalar.value);
      if (OPMUX_DETAIL_UNLIKELY(scalar.value.text().has_value())) encoder.text(*scalar.value.text());
    }
  }

  Key key() const {
    Key key;
    encode([&](uint64_t value) { key.push_back(value); });
    return key;
  }

  const KernelInstances& instances;
  const KernelInputs& inputs;
  std::string_view op_name;
  /// Null for a kernel that was compiled.
  OpenKernel* open_kernel = nullptr;
};

/// The tuned config among those that the heuristic proposes, or else the first. autotuner.cpp has the steps.
Choice choose(const TemplateCall& call);

/// A tuning task: to find the fastest candidate of one kernel template, for one set of inputs, on one kind of machine.
struct Task {
  Task(const TemplateCall& call, std::vector<Candidate> proposed);

  /// The key in memory.
  TemplateCall::Key call_key;
  Device device;
  /// In the heuristic's order, so the first is the default.
  std::vector<Candidate> candidates;
  /// Their configs, as the cache file spells them.
  std::vector<std::string> configs;
  /// The template's `nearest`.
  std::vector<NearestName> nearest;
  /// The task as users see it, still without trials.
  TuningResult description;
  /// The key lines in the cache file.
  std::string key;
  /// Those lines and the candidates' configs, by which a stored result is found.
  std::string identity;
};

}  // namespace opmux::detail
