// What gets tuned, and the keys that identify it: a quick one in memory, and a portable one on disk.
#pragma once

#include <opmux/detail/compiled_heuristics.h>
#include <opmux/detail/float_formats.h>
#include <opmux/detail/heuristic_rows.h>
#include <opmux/tuning.h>

#include <algorithm>
#include <deque>
#include <string>
#include <vector>

namespace opmux::detail {

/// Encodes the parts of a call as integers, and passes each to `emit` until that returns false. Equal sequences mean
/// equal parts. Each length comes before its items, so no sequence is the beginning of another.
template <class Emit>
struct KeyEncoder {
  OPMUX_DETAIL_INLINE bool text(std::string_view text) const {
    if (!emit(text.size())) return false;
    uint64_t bytes = 0;
    for (size_t left = text.size(); left-- > 0;) {
      bytes = bytes << 8U | static_cast<unsigned char>(text[left]);
      if (left % sizeof(bytes) == 0 && !emit(std::exchange(bytes, 0))) return false;
    }
    return true;
  }
  OPMUX_DETAIL_INLINE bool tensor(const Tensor& tensor) const {
    const Device device = tensor.device();
    if (!emit(static_cast<uint64_t>(tensor.ndim()) << 40U | static_cast<uint64_t>(tensor.dtype()) << 32U |
              static_cast<uint64_t>(device.index & 0xffff) << 16U | static_cast<uint64_t>(device.type)))
      return false;
    for (int64_t dim = 0; dim < tensor.ndim(); ++dim) {
      if (!emit(tensor.sizes().data()[dim]) || !emit(tensor.strides().data()[dim])) return false;
    }
    return true;
  }
  OPMUX_DETAIL_INLINE bool number(const Scalar& number) const {
    if (!emit(static_cast<uint64_t>(number.kind()))) return false;
    if (number.is_integral()) return emit(number.to<int64_t>());
    return emit(same_bits<uint64_t>(number.real())) && emit(same_bits<uint64_t>(number.imag()));
  }
  bool value(const Value& given) const {
    if (!emit(static_cast<uint64_t>(given.kind()))) return false;
    switch (given.kind()) {
      case Value::Kind::None: return true;
      case Value::Kind::Tensor: return tensor(given.tensor());
      case Value::Kind::String: return text(given.to<std::string_view>());
      case Value::Kind::DType: return emit(static_cast<uint64_t>(given.to<DType>()));
      case Value::Kind::Device: return text(to_string(given.to<Device>()));
      case Value::Kind::List: break;
      default: return number(given.to<Scalar>());
    }
    const Span<const Value> items = given.list();
    return emit(items.size()) &&
           std::all_of(items.begin(), items.end(), [&](const Value& item) { return value(item); });
  }

  Emit emit;
};

/// Only the high bits of the result are well mixed. The rotation mixes in the high bits of earlier values.
inline uint64_t hash_combine(uint64_t hash, uint64_t value) {
  return ((hash << 26U | hash >> 38U) ^ value) * 0x9e3779b97f4a7c15;
}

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
  OPMUX_DETAIL_INLINE bool encode(Emit emit) const {
    const KeyEncoder<Emit> encoder{emit};
    const std::optional<DType> out_dtype = inputs.given_out_dtype();
    if (!(emit(reinterpret_cast<uintptr_t>(&instances)) && emit(inputs.nodes().size()) &&
          emit(inputs.scalars().size()) && emit(out_dtype ? 1 + static_cast<uint64_t>(*out_dtype) : 0) &&
          encoder.text(op_name) && encoder.text(inputs.given_arch()) && encoder.text(inputs.given_model())))
      return false;
    for (const Tensor& tensor : inputs.nodes()) {
      if (!encoder.tensor(tensor)) return false;
    }
    for (const auto& [name, value] : inputs.scalars()) {
      const std::optional<std::string>& text = value.text();
      if (!(encoder.text(name) && emit(text.has_value()) && (text ? encoder.text(*text) : encoder.number(value))))
        return false;
    }
    return true;
  }

  Key key() const {
    Key key;
    encode([&](uint64_t value) { return key.push_back(value), true; });
    return key;
  }
  /// `key() == other`, without building the key.
  OPMUX_DETAIL_INLINE bool has_key(const Key& other) const {
    const uint64_t* next = other.data();
    return encode([&](uint64_t value) { return *next++ == value; });
  }
  /// Hashes only sizes, strides and numbers, since names and dtypes take few values in one program.
  OPMUX_DETAIL_INLINE uint64_t hash() const {
    uint64_t hash = hash_combine(0, reinterpret_cast<uintptr_t>(&instances));
    for (const Tensor& tensor : inputs.nodes()) {
      for (int64_t dim = 0; dim < tensor.ndim(); ++dim)
        hash = hash_combine(hash,
                            tensor.sizes().data()[dim] ^ (static_cast<uint64_t>(tensor.strides().data()[dim]) << 24U));
    }
    for (const NamedScalar& scalar : inputs.scalars())
      hash = hash_combine(hash, same_bits<uint64_t>(scalar.value.real()));
    return hash;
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
