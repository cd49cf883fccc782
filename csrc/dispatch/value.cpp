// The parts of Value that are not inline.
#include <opmux/value.h>

#include <algorithm>

namespace opmux {

Value::Value(const Scalar& scalar) : Value() {
  if (scalar.is_integral()) {
    kind_ = scalar.kind() == Scalar::Kind::Bool ? Kind::Bool : Kind::Int;
    integer_ = scalar.to<int64_t>();
  } else {
    kind_ = scalar.kind() == Scalar::Kind::Float ? Kind::Float : Kind::Complex;
    number_ = {scalar.real(), scalar.imag()};
  }
}

Value::Value(std::string_view text) : kind_(Kind::String), owns_(true), items_{new char[text.size()], text.size()} {
  std::copy(text.begin(), text.end(), static_cast<char*>(items_.data));
}

Value Value::list_of_size(size_t size) {
  Value list;
  list.items_ = {new Value[size], size};
  list.kind_ = Kind::List;
  list.owns_ = true;
  return list;
}

Value::Value(const Value& other) : Value() {
  switch (other.kind_) {
    case Kind::Tensor: *this = Value(other.tensor_); break;
    case Kind::String: *this = Value(other.to<std::string_view>()); break;
    case Kind::List: *this = Value(other.list()); break;
    default: copy_bits(other);
  }
}

void Value::destroy() noexcept {
  if (kind_ == Kind::Tensor) {
    tensor_.~Tensor();
  } else if (kind_ == Kind::String) {
    delete[] static_cast<char*>(items_.data);
  } else {
    delete[] static_cast<Value*>(items_.data);
  }
}

Scalar Value::scalar() const {
  switch (kind_) {
    case Kind::Bool: return integer_ != 0;
    case Kind::Int: return integer_;
    case Kind::Complex: return Scalar(number_.real, number_.imag);
    default: return expect(Kind::Float).number_.real;
  }
}

void Value::fail_kind(Kind wanted) const { detail::fail<TypeError>("expected ", wanted, ", but the value is ", kind_); }

std::string_view to_string(Value::Kind kind) {
  constexpr std::string_view kNames[] = {"None",    "Tensor", "bool",       "int",    "float",
                                         "complex", "str",    "ScalarType", "Device", "a list"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace opmux
