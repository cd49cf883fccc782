// What a schema asks of values and of C++ signatures.
#pragma once

#include <opmux/schema.h>

#include <string>

namespace opmux::detail {

/// A bit for each Value::Kind that is of the type whatever the value holds, and has no say in the choice of a backend
/// unless it is a tensor.
uint16_t plain_kinds(const Type& type);

/// Throws TypeError, which names the value, unless it is one of the type.
void require_type(const Argument& argument, const Value& value);
void require_type(const Result& result, size_t index, const Value& value);

/// As SignatureText spells it.
std::string kernel_signature(const Schema& schema);

}  // namespace opmux::detail
