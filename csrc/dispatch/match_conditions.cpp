// The matcher's part for `require` and `constants`, and for what their expressions read from the arguments.
#include <algorithm>

#include "kernel.h"
#include "match_internal.h"

namespace opmux::detail {
namespace {

using Node = Expression::Kind;

DType dtype_at(DTypeSet set, size_t position) {
  for (; position > 0; --position) set &= set - 1;
  return static_cast<DType>(__builtin_ctz(set));
}

ExpressionValue plain_value(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::Bool: return value.to<bool>();
    case Value::Kind::String: return value.to<std::string_view>();
    default: return value.to<double>();
  }
}

size_t length_of(CallValues arguments, size_t index) {
  if (arguments.real != nullptr) return arguments.real[index].list().size();
  const Traced& list = arguments.traced[index];
  return list.value.is_list() ? list.value.list().size() : std::max(list.items.size(), list.sizes.size());
}

Dim item_of(CallValues arguments, size_t index, size_t item) {
  if (arguments.real != nullptr) return arguments.real[index].list()[item].to<int64_t>();
  const Traced& list = arguments.traced[index];
  return list.value.is_list() ? Dim(list.value.list()[item].to<int64_t>()) : list.sizes[item];
}

size_t combination_count(Span<const DeclaredConstant> constants) {
  size_t count = 1;
  for (const DeclaredConstant& constant : constants) count *= constant.choice_count();
  return count;
}

}  // namespace

// Reading the call

ExpressionValue Match::Names::read(const Expression& node) const {
  const CallValues arguments = match_.arguments_;
  const auto index = static_cast<size_t>(node.integer);
  if (node.kind == Node::Constant) return value_of(match_.declaration_.constants[index]);
  if (node.kind == Node::DTypeName) {
    const Binding<DType>& dtype = match_.dtypes_[index];
    return dtype.is_bound() ? ExpressionValue(to_string(dtype.value)) : Unknown();
  }
  if (node.kind == Node::IsNone) return !is_present(arguments, index);
  if (!is_present(arguments, index)) return Unknown();
  switch (node.kind) {
    case Node::Argument:
      return plain_value(arguments.real != nullptr ? arguments.real[index] : arguments.traced[index].value);
    case Node::Length: return Dim(length_of(arguments, index));
    case Node::Item: {
      const std::optional<int64_t> item = index_of(node, length_of(arguments, index));
      return item ? ExpressionValue(item_of(arguments, index, *item)) : Unknown();
    }
    default: return read_tensor(node, tensor_in(arguments, index));
  }
}

ExpressionValue Match::Names::read_tensor(const Expression& node, const TensorMeta& tensor) const {
  if (node.kind == Node::Rank) return Dim(tensor.ndim());
  if (node.kind == Node::ElementCount) return tensor.numel();
  if (node.kind == Node::DType) return to_string(tensor.dtype());
  const std::optional<int64_t> dim = index_of(node, tensor.ndim());
  if (!dim) return Unknown();
  if (node.kind == Node::Size) return tensor.size(*dim);
  return has_meaningful_stride(tensor, *dim) ? ExpressionValue(tensor.stride(*dim)) : Unknown();
}

std::optional<int64_t> Match::Names::index_of(const Expression& node, size_t count) const {
  const ExpressionValue value = evaluate(node.left(), *this);
  if (!value.is_known()) return std::nullopt;
  const int64_t index = value.get<Dim>()->value();
  const auto size = static_cast<int64_t>(count);
  OPMUX_CHECK(index >= -size && index < size, "`", node.text, "` is out of range: the index is ", index, ", and the ",
              node.kind == Node::Item ? "length" : "rank", " is ", count);
  return index < 0 ? index + size : index;
}

ExpressionValue Match::Names::value_of(const DeclaredConstant& constant) const {
  const ExpressionValue value = evaluate(*constant.value, *this);
  return value.is_known() ? value : false;
}

std::string Match::Names::describe_node(const Expression& node) const try {
  const ExpressionValue value = value_of(node);
  if (node.kind == Node::IsNone)
    return concat(match_.op_.schema().arguments[node.integer].name, value.is_true() ? " = None" : " given");
  if (!value.is_known()) return "";
  const bool is_dtype = node.kind == Node::DTypeName || node.kind == Node::DType;
  return concat(text_of(node), " = ", is_dtype ? concat(*value.get<std::string_view>()) : concat(value));
} catch (const Error&) {
  return "";  // such as an index that is out of range
}

std::string Match::Names::describe(const Expression& expression) const {
  std::vector<std::string> shown = {""};
  std::string text;
  for (const Expression& node : expression) {
    const std::string part = node.is_from_call() ? describe_node(node) : "";
    if (std::find(shown.begin(), shown.end(), part) != shown.end()) continue;
    text += concat(text.empty() ? "" : ", ", part);
    shown.push_back(part);
  }
  return text.empty() ? "this call" : text;
}

// Checks

void Match::check_conditions() {
  check_strides(declaration_.arguments, arguments_);
  // A value that is not listed is the likelier mistake, but a requirement may guard the division in a condition.
  for (const DeclaredConstant& constant : declaration_.constants) {
    if (constant.value->length == 1) choice_of(constant);
  }
  for (const Requirement& requirement : declaration_.requirements) check(requirement);
  for (const DeclaredConstant& constant : declaration_.constants)
    constants_ = constants_ * constant.choice_count() + choice_of(constant);
}

/// Only a condition that is known to be false refuses a call.
void Match::check(const Requirement& requirement) const {
  const Names names(*this);
  ExpressionValue verdict;
  try {
    verdict = evaluate(*requirement.condition, names);
  } catch (const Error& error) {
    fail("`", requirement.text, "` cannot be calculated for ", names.describe(*requirement.condition), ": ",
         error.what());
  }
  if (!verdict.is_known() || verdict.is_true()) return;
  OPMUX_CHECK(*requirement.message == '\0', requirement.message, " (", names.describe(*requirement.condition), ")");
  fail("`", requirement.text, "` is false for ", names.describe(*requirement.condition));
}

size_t Match::choice_of(const DeclaredConstant& constant) const {
  const Names names(*this);
  const ExpressionValue value = names.value_of(constant);
  size_t choice = 0;
  while (choice < constant.listed.size() && !are_equal(evaluate(constant.listed[choice], names), value)) ++choice;
  if (choice < constant.choice_count()) return choice;
  std::string listed;
  for (const Expression& each : constant.listed)
    listed += concat(listed.empty() ? "" : &each == &constant.listed.back() ? " or " : ", ", evaluate(each, names));
  const Source source = constant.value->is_name() ? dimensions_[constant.value->integer].source : Source();
  const bool is_from_tensor = source.name != nullptr && std::string_view(source.name) != constant.name;
  fail(constant.name, " is ", value, is_from_tensor ? concat(" (from ", source, ")") : "", ", expected ", listed);
}

// The kernel's instance

size_t Match::instance(Span<const uint32_t> compiled) const {
  const size_t count = combination_count(declaration_.constants);
  const uint32_t* found = std::lower_bound(compiled.begin(), compiled.end(), instance_ * count + constants_);
  if (found == compiled.end() || *found != instance_ * count + constants_) {
    // Any dtype will do for an absent tensor, and the one that was tried may be ruled out.
    found = std::find_if(compiled.begin(), compiled.end(),
                         [&](size_t number) { return number % count == constants_ && has_dtypes_of(number / count); });
  }
  if (found == compiled.end()) {
    std::string values;
    const auto add = [&](const char* name, const auto& value) {
      values += concat(values.empty() ? "" : ", ", name, " = ", value);
    };
    for (size_t i = 0; i < kernel_.size(); ++i) {
      if (dtypes_[i].is_bound()) add(declaration_.dtypes[i].name, dtypes_[i].value);
    }
    for (const DeclaredConstant& constant : declaration_.constants) add(constant.name, Names(*this).value_of(constant));
    OPMUX_CHECK(*declaration_.selection != '\0', "`require` leaves no kernel for ", values);
    fail<NotImplementedError>("the kernel for ", values, " is not in this build: the selection in ",
                              declaration_.selection, " leaves it out");
  }
  if (OperatorAccess::is_observed(op_)) note_instance(*found);
  return found - compiled.begin();
}

/// Whether the call agrees with the combination of dtypes that has this number.
bool Match::has_dtypes_of(size_t instance) const {
  for (size_t i = kernel_.size(); i-- > 0; instance /= size_of(kernel_[i].built)) {
    if (dtypes_[i].is_bound() && dtypes_[i].value != dtype_at(kernel_[i].built, instance % size_of(kernel_[i].built)))
      return false;
  }
  return true;
}

void Match::note_instance(size_t instance) const {
  for (size_t i = declaration_.constants.size(); i-- > 0; instance /= declaration_.constants[i].choice_count())
    note_constant(op_, i, instance % declaration_.constants[i].choice_count());
  for (size_t i = kernel_.size(); i-- > 0; instance /= size_of(kernel_[i].built))
    note_dtype(op_, dtype_at(kernel_[i].built, instance % size_of(kernel_[i].built)));
}

void Match::add_scalars(SmallVector<NamedScalar>& scalars) const {
  const auto add = [&](const char* name, const auto& value) {
    scalars.emplace_made([&] { return NamedScalar{name, value}; });
  };
  for (size_t i = 0; i < dimensions_.size(); ++i) {
    if (dimensions_[i].is_bound()) add(declaration_.dimensions[i].name, dimensions_[i].value.value());
  }
  for (const DeclaredConstant& constant : declaration_.constants) {
    const ExpressionValue value = Names(*this).value_of(constant);
    if (const bool* truth = value.get<bool>()) add(constant.name, *truth);
    if (const auto* text = value.get<std::string_view>()) add(constant.name, *text);
  }
}

}  // namespace opmux::detail
