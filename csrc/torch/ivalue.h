// Converts values to and from StableIValue, the 64-bit encoding of arguments and results on a torch kernel's stack.
#pragma once

#include <opmux/schema.h>
#include <opmux/value.h>

#include <cstring>
#include <functional>

#include "shim.h"

namespace opmux::torch {

template <class T>
StableIValue to_ivalue(T value) {
  StableIValue ivalue = 0;
  std::memcpy(&ivalue, static_cast<const void*>(&value), sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  return ivalue;
}

template <class T>
T from_ivalue(StableIValue ivalue) {
  T value{};
  std::memcpy(static_cast<void*>(&value), &ivalue, sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  return value;
}

/// Wraps the objects in an argument, for as long as its call lasts.
class HandleReader {
 public:
  virtual Value read(Handle tensor) const = 0;
  virtual Value read(GeneratorHandle generator) const = 0;

 protected:
  ~HandleReader() = default;
};

/// Reads `ivalue` without taking ownership of it.
Value read_ivalue(StableIValue ivalue, const Type& type, const HandleReader& handles);
/// The caller owns the result.
StableIValue make_ivalue(Value& value, const Type& type, const std::function<OwnedHandle(Tensor)>& make_tensor);
void free_ivalue(StableIValue ivalue, const Type& type) noexcept;

StableIValue list_ivalue(Span<const int64_t> integers);
StableIValue optional_ivalue(StableIValue present);

struct TorchDevice {
  int32_t type;
  int32_t index;
};

// These throw for a dtype or a device that the other side lacks.
DType dtype_from_torch(int32_t code);
inline int32_t dtype_to_torch(DType dtype) {
  const int32_t code = shim().dtypes.at(static_cast<size_t>(dtype));
  OPMUX_CHECK(code >= 0, "the loaded libtorch is too old for the dtype ", dtype);
  return code;
}
Device device_from_torch(TorchDevice device);
TorchDevice device_to_torch(Device device);

/// Calls of ATen operators, for what the shim has no function for. They work in any release, but take microseconds.
namespace aten {

// These return real views, which autograd tracks. `offset` counts from the start of the storage.
OwnedHandle as_strided(Handle tensor, Span<const int64_t> sizes, Span<const int64_t> strides, int64_t offset);
OwnedHandle empty_view(Handle tensor);
OwnedHandle view(Handle tensor, DType dtype);

/// Tells autograd of a write. Without it, the gradient of an earlier operation would silently use the new values.
void bump_version(Handle tensor);
/// Whether the tensor requires grad or has a tangent. Call it only while gradients are on.
bool has_derivative(Handle tensor);

/// 63 random bits. A null generator stands for the CPU's default one.
uint64_t draw_integer(GeneratorHandle generator);

}  // namespace aten
}  // namespace opmux::torch
