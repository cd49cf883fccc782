// What each schema type means for boxed values, defaults and C++ signatures.
#include <algorithm>

#include "call.h"

namespace opmux {
namespace {

using detail::concat;
using Kind = Type::Kind;

Value to_value(const detail::Literal& literal) {
  const auto length = static_cast<size_t>(literal.integer);
  switch (literal.kind) {
    case Value::Kind::Bool: return literal.integer != 0;
    case Value::Kind::Int: return literal.integer;
    case Value::Kind::Float: return literal.real;
    case Value::Kind::DType: return static_cast<DType>(literal.integer);
    case Value::Kind::String: return std::string_view(static_cast<const char*>(literal.items), length);
    case Value::Kind::Device: return parse_device(static_cast<const char*>(literal.items));
    case Value::Kind::List: break;
    default: return {};
  }
  Value list = Value::list_of_size(length);
  const auto* items = static_cast<const detail::Literal*>(literal.items);
  std::transform(items, items + length, list.mutable_list().begin(), to_value);
  return list;
}

bool fits(const Type& type, const Value& value) {
  if (const size_t count = detail::info_of(type.kind).enumerators.size()) {
    return value.kind() == Value::Kind::Int && static_cast<size_t>(value.to<int64_t>()) < count;
  }
  switch (type.kind) {
    case Kind::Device: return value.kind() == Value::Kind::Device;
    case Kind::Optional: return value.is_none() || fits(*type.element, value);
    case Kind::List:
      return value.is_list() && std::all_of(value.list().begin(), value.list().end(),
                                            [&](const Value& item) { return fits(*type.element, item); });
    default: return (detail::plain_kinds(type) >> static_cast<unsigned>(value.kind()) & 1U) != 0;
  }
}

[[noreturn]] void fail_type(std::string_view name, const Type& type, const Value& value) {
  const Type& present = type.kind == Kind::Optional ? *type.element : type;
  if (present.kind == Kind::List && value.is_list()) {
    for (size_t i = 0; i < value.list().size(); ++i) {
      if (!fits(*present.element, value.list()[i]))
        fail_type(concat(name, "[", i, "]"), *present.element, value.list()[i]);
    }
  }
  detail::fail<TypeError>(name, " must be ", type, ", not ", value.kind());
}

std::string cpp_type(const Type& type, bool owning) {
  if (type.kind == Kind::Optional) return concat("std::optional<", cpp_type(*type.element, owning), ">");
  if (type.kind == Kind::List)
    return concat(owning ? "std::vector<" : "Span<const ", cpp_type(*type.element, owning), ">");
  return concat(detail::info_of(type.kind).cpp_type, type.kind == Kind::String && !owning ? "_view" : "");
}

std::string cpp_parameter(const Type& type) {
  const bool by_reference = type.kind == Kind::Tensor || type.kind == Kind::Scalar ||
                            (type.kind == Kind::Optional && type.element->kind == Kind::Tensor);
  return by_reference ? concat("const ", cpp_type(type, false), "&") : cpp_type(type, false);
}

std::string cpp_return(const Schema& schema) {
  if (schema.has(detail::Trait::ReturnsArguments)) return "void";
  std::string text;
  for (const Result& result : schema.results) text += (text.empty() ? "" : ", ") + cpp_type(*result.type, true);
  return schema.results.size() == 1 ? text : concat("std::tuple<", text, ">");
}

}  // namespace

std::string to_string(const Type& type) {
  if (type.kind == Kind::Optional) return concat(*type.element, "?");
  if (type.kind == Kind::List) return concat(*type.element, "[", type.size == 0 ? "" : concat(type.size), "]");
  return std::string(detail::info_of(type.kind).spelling);
}

Value Argument::default_value() const {
  if (!has_default()) detail::fail<TypeError>("missing argument ", name);
  return to_value(*default_literal);
}

uint16_t detail::plain_kinds(const Type& type) {
  using Held = Value::Kind;
  const auto bits = [](auto... kinds) { return static_cast<uint16_t>(((1U << static_cast<unsigned>(kinds)) | ...)); };
  switch (type.kind) {
    case Kind::Tensor: return bits(Held::Tensor);
    case Kind::Float: return bits(Held::Float, Held::Int);
    case Kind::Bool: return bits(Held::Bool);
    case Kind::String: return bits(Held::String);
    case Kind::Scalar: return bits(Held::Bool, Held::Int, Held::Float, Held::Complex);
    case Kind::DType: return bits(Held::DType);
    case Kind::Optional: return bits(Held::None) | plain_kinds(*type.element);
    case Kind::Device:  // it may choose the backend
    case Kind::List: return 0;
    default: return info_of(type.kind).enumerators.empty() ? bits(Held::Int) : 0;  // an enumeration's range is checked
  }
}

void detail::require_type(const Argument& argument, const Value& value) {
  if (!fits(*argument.type, value)) fail_type(argument.name, *argument.type, value);
}

void detail::require_type(const Result& result, size_t index, const Value& value) {
  if (!fits(*result.type, value)) fail_type(concat("the kernel's result ", index), *result.type, value);
}

std::string detail::kernel_signature(const Schema& schema) {
  std::string text;
  for (const Argument& argument : schema.arguments) text += (text.empty() ? "" : ", ") + cpp_parameter(*argument.type);
  return concat(cpp_return(schema), "(", text, ")");
}

}  // namespace opmux
