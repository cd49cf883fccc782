// Switching on dtypes, and converting between them.
#pragma once

#include <opmux/strided.h>

#include <cstdint>
#include <type_traits>

namespace aten::kernels {

/// Fewer take less time than waking a thread.
inline constexpr int64_t kElementsPerThread = 1 << 15;

/// Calls `function` with a zero of the dtype's C++ type.
template <class Function>
void switch_dtype(opmux::DType dtype, Function function) {
  switch (dtype) {
    case opmux::DType::Bool: return function(bool{});
    case opmux::DType::UInt8: return function(uint8_t{});
    case opmux::DType::Int32: return function(int32_t{});
    case opmux::DType::Int64: return function(int64_t{});
    case opmux::DType::Float32: return function(float{});
    case opmux::DType::Float64: return function(double{});
    default: OPMUX_CHECK(false, "this example has no kernels for ", dtype);
  }
}

/// What arithmetic on T is done in. Integers wrap, as they do in torch, where signed C++ ones would be undefined.
template <class T>
using Wide = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;

inline opmux::Tensor convert(const opmux::Tensor& tensor, opmux::DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  opmux::Tensor result = opmux::empty(tensor.sizes(), dtype);
  switch_dtype(dtype, [&](auto to) {
    switch_dtype(tensor.dtype(), [&](auto from) {
      auto* target = result.mutable_data<decltype(to)>();
      const auto* source = tensor.data<decltype(from)>();
      opmux::for_each_offset([&](int64_t o, int64_t i) { target[o] = static_cast<decltype(to)>(source[i]); }, result,
                             tensor);
    });
  });
  return result;
}

}  // namespace aten::kernels
