// The parts of Scalar that are not inline.
#include <opmux/error.h>
#include <opmux/scalar.h>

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

}  // namespace opmux
