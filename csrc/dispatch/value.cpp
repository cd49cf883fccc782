// The parts of Scalar and Value that are not inline.
#include <opmux/value.h>

#include <algorithm>
#include <cmath>

namespace opmux {

int64_t Scalar::whole_real(DType target) const {
  if (real_ != std::trunc(real_) || real_ < -0x1p63 || real_ >= 0x1p63) fail_conversion(target);
  return static_cast<int64_t>(real_);
}

void Scalar::fail_conversion(DType target) const { detail::fail("the scalar ", *this, " does not fit ", target); }

void Scalar::fail_too_large(uint64_t value) { detail::fail("the scalar ", value, " does not fit int64"); }

std::string to_string(const Scalar& scalar) {
  using detail::concat;
  switch (scalar.kind()) {
    case Scalar::Kind::Bool: return concat(scalar.to<bool>());
    case Scalar::Kind::Int: return concat(scalar.to<int64_t>());
    case Scalar::Kind::Float: return concat(scalar.real());
    case Scalar::Kind::Complex: break;
  }
  return concat("(", scalar.real(), std::signbit(scalar.imag()) ? "" : "+", scalar.imag(), "j)");
}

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
