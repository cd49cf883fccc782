// The base class of heuristics, what a heuristic is given (KernelInputs) and what it returns (Config).
#include <opmux/detail/call_device.h>
#include <opmux/heuristic_class.h>

#include <algorithm>

#include "internal.h"

namespace opmux {

// TemplateConfigHeuristics and HeuristicClass

TemplateConfigHeuristics::~TemplateConfigHeuristics() = default;

bool TemplateConfigHeuristics::should_run(const KernelInputs& /*inputs*/) const { return true; }

std::vector<Config> TemplateConfigHeuristics::get_template_configs(const KernelInputs& inputs,
                                                                   std::string_view op_name) const {
  const TemplateConfigHeuristics& whole = subclass_ ? *subclass_ : *this;
  return whole.should_run(inputs) ? whole._get_template_configs_impl(inputs, op_name) : std::vector<Config>();
}

std::vector<Config> TemplateConfigHeuristics::_get_template_configs_impl(const KernelInputs& /*inputs*/,
                                                                         std::string_view /*op_name*/) const {
  return {};
}

Config TemplateConfigHeuristics::get_extra_kwargs(const KernelInputs& /*inputs*/, std::string_view /*op_name*/) const {
  return {};
}

KernelInputs TemplateConfigHeuristics::adjust_kernel_inputs(const KernelInputs& inputs,
                                                            std::string_view /*op_name*/) const {
  return inputs;
}

HeuristicClass::~HeuristicClass() = default;

std::vector<RowVerdict> HeuristicClass::explain_rows(std::string_view /*device_type*/,
                                                     const KernelInputs& /*inputs*/) const {
  return {};
}

std::vector<std::string_view> HeuristicClass::own_methods() const { return {}; }

const void* HeuristicClass::identity() const { return this; }

std::string detail::class_name_in(std::string_view signature) {
  std::string name(signature.substr(0, signature.rfind(']')).substr(signature.find("T = ") + 4));
  for (const std::string_view unnamed : {"{anonymous}::", "(anonymous namespace)::"}) {
    for (size_t at = name.find(unnamed); at != std::string::npos; at = name.find(unnamed))
      name.erase(at, unnamed.size());
  }
  return name;
}

/// Defined here, so that the process has one handle of the base class, which Python can recognise.
template <>
HeuristicClassPtr heuristic_class<TemplateConfigHeuristics>() {
  static const auto* const handle = new HeuristicClassPtr(new detail::CppHeuristicClass<TemplateConfigHeuristics>);
  return *handle;
}

// KernelInputs

KernelInputs::KernelInputs(Span<const Tensor> tensors, Span<const NamedScalar> scalars, std::optional<DType> out_dtype,
                           std::string_view arch, std::string_view model)
    : scalars_(scalars), out_dtype_(out_dtype) {
  if (!arch.empty()) arch_ = arch;
  if (!model.empty()) model_ = model;
  for (const Tensor& tensor : tensors) add(tensor);
}

void KernelInputs::fail_undefined() const {
  detail::fail("tensor ", tensors_.size(), " of the kernel inputs is undefined");
}

DType KernelInputs::dtype(size_t index) const {
  OPMUX_CHECK(index < tensors_.size(), "the kernel inputs have ", tensors_.size(), " tensors, and so no dtype ", index);
  return tensors_[index].dtype();
}

std::vector<std::vector<int64_t>> KernelInputs::shapes_hinted() const {
  std::vector<std::vector<int64_t>> shapes;
  for (const Tensor& tensor : tensors_) shapes.push_back(tensor.sizes().to_vector());
  return shapes;
}

std::vector<std::vector<int64_t>> KernelInputs::strides_hinted() const {
  std::vector<std::vector<int64_t>> strides;
  for (const Tensor& tensor : tensors_) strides.push_back(tensor.strides().to_vector());
  return strides;
}

std::string to_string(const ScalarOrText& value) {
  return value.text() ? detail::concat('"', *value.text(), '"') : to_string(static_cast<const Scalar&>(value));
}

const ScalarOrText& KernelInputs::get_scalar(std::string_view name) const {
  for (const NamedScalar& scalar : scalars_) {
    if (scalar.name == name) return scalar.value;
  }
  std::vector<std::string_view> names;
  for (const NamedScalar& scalar : scalars_) names.emplace_back(scalar.name);
  detail::fail("the kernel inputs have no scalar `", name, "`; they have ", names);
}

Device KernelInputs::device() const { return detail::find_device(nodes()).device(); }

std::string KernelInputs::device_type() const { return to_string(Device(device().type)); }

std::string KernelInputs::arch() const { return arch_.empty() ? detail::architecture_of(device()) : arch_; }

std::string KernelInputs::model() const { return model_.empty() ? detail::model_of(device()) : model_; }

// Config

namespace {

using detail::concat;
using Kind = Value::Kind;

bool is_number(const Value& value) { return value.kind() >= Kind::Bool && value.kind() <= Kind::Complex; }

bool holds_tensor(const Value& value) {
  return value.is_list() ? std::any_of(value.list().begin(), value.list().end(), holds_tensor) : value.is_tensor();
}

std::string describe(const Value& value) {
  switch (value.kind()) {
    case Kind::None: return "null";
    case Kind::String: return concat('"', value.to<std::string_view>(), '"');
    case Kind::DType: return concat(value.to<DType>());
    case Kind::Device: return concat(value.to<Device>());
    case Kind::List: break;
    default: return concat(value.to<Scalar>());
  }
  std::vector<std::string> items;
  for (const Value& item : value.list()) items.push_back(describe(item));
  return concat(items);
}

/// As in Python, 1, 1.0 and true are equal.
bool same_number(const Scalar& a, const Scalar& b) {
  if (a.is_integral() && b.is_integral()) return a.to<int64_t>() == b.to<int64_t>();
  return a.real() == b.real() && a.imag() == b.imag();
}

bool same_value(const Value& a, const Value& b) {
  if (is_number(a) && is_number(b)) return same_number(a.to<Scalar>(), b.to<Scalar>());
  if (a.kind() != b.kind()) return false;
  if (!a.is_list()) return describe(a) == describe(b);
  return std::equal(a.list().begin(), a.list().end(), b.list().begin(), b.list().end(), same_value);
}

}  // namespace

Config::Config(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) set(entry.name, entry.value);
}

const Value* Config::find(std::string_view name) const {
  const auto found = std::find_if(begin(), end(), [&](const Entry& entry) { return entry.name == name; });
  return found == end() ? nullptr : &found->value;
}

void Config::set(std::string_view name, Value value) {
  if (holds_tensor(value)) detail::fail<TypeError>("`", name, "` is a tensor, which a config cannot hold");
  for (Entry& entry : entries_) {
    if (entry.name != name) continue;
    entry.value = std::move(value);
    return;
  }
  entries_.push_back({std::string(name), std::move(value)});
}

const Value& Config::require(std::string_view name, Kind kind) const {
  const Value* value = find(name);
  OPMUX_CHECK(value != nullptr, "the config ", *this, " has no `", name, "`");
  if (value->kind() == kind || (kind == Kind::Float && value->kind() == Kind::Int)) return *value;
  detail::fail<TypeError>("`", name, "` of the config ", *this, " is ", value->kind(), ", not ", kind);
}

int64_t Config::get_int(std::string_view name) const { return require(name, Kind::Int).to<int64_t>(); }
double Config::get_float(std::string_view name) const { return require(name, Kind::Float).to<double>(); }
bool Config::get_bool(std::string_view name) const { return require(name, Kind::Bool).to<bool>(); }

std::string_view Config::get_string(std::string_view name) const {
  return require(name, Kind::String).to<std::string_view>();
}

bool Config::operator==(const Config& other) const {
  return size() == other.size() && std::all_of(begin(), end(), [&](const Entry& entry) {
           const Value* theirs = other.find(entry.name);
           return theirs != nullptr && same_value(entry.value, *theirs);
         });
}

std::string to_string(const Config& config) {
  std::string text;
  for (const auto& [name, value] : config) text += concat(text.empty() ? "" : ", ", name, ": ", describe(value));
  return concat("{", text, "}");
}

}  // namespace opmux
