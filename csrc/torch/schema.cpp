#include "schema.h"

#include <algorithm>
#include <cmath>

namespace opmux::torch {
namespace {

using detail::concat;

template <class Items, class Predicate>
bool any_of(const Items& items, Predicate predicate) {
  return std::any_of(items.begin(), items.end(), predicate);
}

std::string joined(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text += concat(text.empty() ? "" : ", ", part);
  return text;
}

bool is_tensor(const Type& type) { return type.leaf() == Type::Kind::Tensor; }
bool must_be_packed(const Type& type) {
  return type.leaf() == Type::Kind::Scalar || type.leaf() == Type::Kind::QScheme;
}
bool is_view(const Result& result) {
  return result.argument < 0 && is_tensor(*result.type) && result.marked_type != to_string(*result.type);
}

/// An alias mark counts only on a tensor, so it is dropped from any other type.
template <class Item>
std::string marked_type(const Item& item) {
  return is_tensor(*item.type) ? item.marked_type : to_string(*item.type);
}

/// torch.jit.trace fails on a `Tensor!`, whose alias set has no name.
std::string with_named_mark(std::string type, size_t index) {
  if (const size_t mark = type.find('!'); mark != std::string::npos && type.find('(') == std::string::npos)
    type.replace(mark, 1, concat("(written", index, "!)"));
  return type;
}

/// `mark` is the alias mark to put on a tensor type.
std::string type_text(const Type& type, bool is_packed, std::string_view mark = {}) {
  switch (type.kind) {
    case Type::Kind::Optional: return type_text(*type.element, is_packed, mark) + "?";
    case Type::Kind::List: return type_text(*type.element, is_packed, mark) + "[]";
    case Type::Kind::Tensor: return concat("Tensor", mark);
    case Type::Kind::Scalar: return is_packed ? "SymInt[]" : "Scalar";
    case Type::Kind::QScheme: return is_packed ? "int" : "QScheme";
    default: return to_string(type);
  }
}

std::string quoted(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) literal += c == '\n' ? "\\n" : concat(c == '"' || c == '\\' ? "\\" : "", c);
  return literal + '"';
}

std::optional<std::string> float_literal(double number) {
  if (number != 0 && !std::isnormal(number)) return std::nullopt;
  const std::string text = concat(number);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

/// Empty for a default that torch cannot read, such as a list of strings.
std::optional<std::string> literal(const Value& value, const Type& type) {
  switch (value.kind()) {
    case Value::Kind::None: return "None";
    case Value::Kind::Bool: return value.to<bool>() ? "True" : "False";
    case Value::Kind::Float: return float_literal(value.to<double>());
    case Value::Kind::String: return quoted(value.to<std::string_view>());
    case Value::Kind::Device:
      if (value.to<Device>().type > DeviceType::CUDA) return std::nullopt;
      return quoted(to_string(value.to<Device>()));
    case Value::Kind::DType: return concat(dtype_to_torch(value.to<DType>()));
    case Value::Kind::Int:
      return type.leaf() != Type::Kind::QScheme ? std::optional(concat(value.to<int64_t>())) : std::nullopt;
    default: break;
  }
  using Kind = Type::Kind;
  constexpr Kind kReadable[] = {Kind::Int,   Kind::SymInt, Kind::Float,       Kind::Bool,
                                Kind::DType, Kind::Layout, Kind::MemoryFormat};
  if (type.kind != Kind::List || std::count(std::begin(kReadable), std::end(kReadable), type.element->kind) == 0)
    return std::nullopt;
  std::vector<std::string> items;
  for (const Value& item : value.list()) {
    const std::optional<std::string> text = literal(item, *type.element);
    if (!text) return std::nullopt;
    items.push_back(*text);
  }
  return concat("[", joined(items), "]");
}

bool holds_float_zero(const Value& value, Type::Kind leaf) {
  if (value.is_list()) return any_of(value.list(), [&](const Value& item) { return holds_float_zero(item, leaf); });
  const bool is_float = value.kind() == Value::Kind::Float || (leaf == Type::Kind::Float && !value.is_none());
  return is_float && value.to<double>() == 0;
}

TorchSchema::Returns find_returns(const Schema& schema) {
  size_t count = 0;
  bool are_outs = true;
  for (size_t i = 0; i < schema.arguments.size(); ++i) {
    const Argument& argument = schema.arguments[i];
    if (!argument.is_mutable) continue;
    const bool is_next = count < schema.results.size() && schema.results[count].argument == static_cast<int32_t>(i);
    if (!is_next || argument.type->kind != Type::Kind::Tensor) return TorchSchema::Returns::NoArgument;
    are_outs &= argument.keyword_only;
    ++count;
  }
  if (count == 0 || count != schema.results.size()) return TorchSchema::Returns::NoArgument;
  if (are_outs) return TorchSchema::Returns::Out;
  return count == 1 && schema.results[0].argument == 0 ? TorchSchema::Returns::InPlace
                                                       : TorchSchema::Returns::NoArgument;
}

}  // namespace

bool hides_default(const Argument& argument) {
  return argument.has_default() && argument.type->kind != Type::Kind::Optional &&
         holds_float_zero(argument.default_value(), argument.type->leaf());
}

TorchSchema::TorchSchema(const Operator& op, std::string_view name_space)
    : op_(&op),
      name_space_(name_space.empty() ? op.name().substr(0, op.name().find("::")) : name_space),
      returns_(find_returns(op.schema())) {}

std::string TorchSchema::name(Role role) const {
  constexpr const char* kPrefixes[] = {"", "_opmux_void_", "_opmux_twin_"};
  return concat(kPrefixes[static_cast<int>(role)], op_->name().substr(op_->name().find("::") + 2));
}

std::vector<Type> TorchSchema::stack_types(Role role) const {
  const bool has_defaults = role == Role::Public && !needs_packing();
  std::vector<Type> types;
  for (const Argument& argument : op_->schema().arguments) {
    const bool is_optional = has_defaults && hides_default(argument);
    types.push_back(is_optional ? Type{Type::Kind::Optional, 0, argument.type} : *argument.type);
  }
  return types;
}

std::vector<size_t> TorchSchema::results(Role role) const {
  const bool has_all = role == Role::Public && returns_ != Returns::NoArgument;
  std::vector<size_t> indices;
  for (size_t i = 0; i < op_->schema().results.size(); ++i) {
    if (has_all || op_->schema().results[i].argument < 0) indices.push_back(i);
  }
  return indices;
}

std::string TorchSchema::signature(Role role, bool is_packed) const {
  const Schema& schema = op_->schema();
  is_packed = role == Role::Twin || (is_packed && needs_packing());
  std::vector<std::string> returned;
  for (const size_t index : results(role)) {
    const Result& result = schema.results[index];
    const std::string type =
        is_tensor(*result.type) || !is_packed ? marked_type(result) : type_text(*result.type, true);
    returned.push_back(concat(type, *result.name != '\0' ? " " : "", result.name));
  }
  const bool is_positional = role != Role::Public || is_packed;
  return concat("(", is_positional ? positional_arguments(role, is_packed) : public_arguments(), ") -> (",
                joined(returned), ")");
}

std::string TorchSchema::positional_arguments(Role role, bool is_packed) const {
  std::vector<std::string> parts;
  for (const Argument& argument : op_->schema().arguments) {
    const std::string mark = argument.is_mutable ? concat("(a", parts.size(), "!)") : "";
    const bool keeps_marks = role == Role::Public && is_tensor(*argument.type);
    // A graph passes a hidden operator's arguments by name, so none may be `self` or a keyword of Python's.
    parts.push_back(concat(keeps_marks ? argument.marked_type : type_text(*argument.type, is_packed, mark),
                           role == Role::Public ? " " : " arg_", argument.name));
  }
  return joined(parts);
}

std::string TorchSchema::public_arguments() const {
  // Last to first, since a positional argument must lose its default if a later one has none.
  std::vector<std::string> parts;
  // Without this, Inductor would call an `out` form instead of a functional one with the same other arguments.
  if (returns_ == Returns::Out) parts.emplace_back("bool _unused=False");
  bool precedes_required = false;
  const Span<const Argument> arguments = op_->schema().arguments;
  for (size_t i = arguments.size(); i-- > 0;) {
    const Argument& argument = arguments[i];
    std::optional<std::string> text;
    if (argument.has_default() && !precedes_required)
      text = hides_default(argument) ? "None" : literal(argument.default_value(), *argument.type);
    precedes_required |= !argument.keyword_only && !text;
    parts.push_back(concat(with_named_mark(marked_type(argument), i), hides_default(argument) ? "? " : " ",
                           argument.name, text ? "=" + *text : ""));
    if (argument.keyword_only && (i == 0 || !arguments[i - 1].keyword_only)) parts.emplace_back("*");
  }
  std::reverse(parts.begin(), parts.end());
  return joined(parts);
}

bool TorchSchema::needs_packing() const {
  const auto is_packed = [](const auto& item) { return must_be_packed(*item.type); };
  return any_of(op_->schema().arguments, is_packed) || any_of(op_->schema().results, is_packed);
}

bool TorchSchema::takes_generator() const {
  return any_of(op_->schema().arguments,
                [](const Argument& each) { return each.type->leaf() == Type::Kind::Generator; });
}

bool TorchSchema::has_alias_marks() const {
  return any_of(op_->schema().arguments,
                [](const Argument& each) { return marked_type(each) != to_string(*each.type); });
}

bool TorchSchema::can_be_compiled() const {
  const bool writes = any_of(op_->schema().arguments, [](const Argument& argument) { return argument.is_mutable; });
  return !any_of(op_->schema().results, [&](const Result& result) {
    return is_view(result) || (writes && result.argument < 0 && result.type->kind != Type::Kind::Tensor);
  });
}

bool TorchSchema::has_twin() const {
  return can_be_compiled() &&
         !any_of(op_->schema().results, [](const Result& result) { return must_be_packed(*result.type); });
}

}  // namespace opmux::torch
