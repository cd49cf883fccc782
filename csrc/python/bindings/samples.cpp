// The tensors of random numbers that `opmux tune` calls operators with.
#include <opmux/floats.h>

#include <algorithm>

#include "../reader.h"
#include "../tensor_type.h"
#include "bindings.h"

namespace opmux::python {
namespace {

/// Floating-point numbers lie in [-1, 1). Integers are 0 or 1, which also serve as indices.
template <class T>
void fill_with_noise(const Tensor& tensor, uint64_t state) {
  const int64_t count = tensor.numel() * element_size(tensor.dtype()) / static_cast<int64_t>(sizeof(T));
  std::generate_n(static_cast<T*>(tensor.mutable_raw_data()), count, [&] {
    state = state * 6364136223846793005U + 1442695040888963407U;
    const float unit = static_cast<float>(state >> 40U) / (1U << 24U);
    if constexpr (std::is_integral_v<T>)
      return static_cast<T>(unit < 0.5F);
    else
      return static_cast<T>(std::is_same_v<T, Float8E8M0FNU> ? 0.5F + unit : 2 * unit - 1);
  });
}

void fill_with_noise(const Tensor& tensor, uint64_t seed) {
  switch (tensor.dtype()) {
    case DType::Float64:
    case DType::Complex128: return fill_with_noise<double>(tensor, seed);
    case DType::Float32:
    case DType::Complex64: return fill_with_noise<float>(tensor, seed);
    case DType::Float16:
    case DType::Complex32: return fill_with_noise<Float16>(tensor, seed);
    case DType::BFloat16: return fill_with_noise<BFloat16>(tensor, seed);
    case DType::Float8E4M3FN: return fill_with_noise<Float8E4M3FN>(tensor, seed);
    case DType::Float8E4M3FNUZ: return fill_with_noise<Float8E4M3FNUZ>(tensor, seed);
    case DType::Float8E5M2: return fill_with_noise<Float8E5M2>(tensor, seed);
    case DType::Float8E5M2FNUZ: return fill_with_noise<Float8E5M2FNUZ>(tensor, seed);
    case DType::Float8E8M0FNU: return fill_with_noise<Float8E8M0FNU>(tensor, seed);
    case DType::Int64:
    case DType::UInt64: return fill_with_noise<uint64_t>(tensor, seed);
    case DType::Int32:
    case DType::UInt32: return fill_with_noise<uint32_t>(tensor, seed);
    case DType::Int16:
    case DType::UInt16: return fill_with_noise<uint16_t>(tensor, seed);
    default: return fill_with_noise<uint8_t>(tensor, seed);
  }
}

py::object sample(std::vector<int64_t> sizes, py::handle dtype, std::string_view device, bool transposed,
                  uint64_t seed) {
  OPMUX_CHECK(!transposed || sizes.size() >= 2, "only a tensor with two dimensions or more can be transposed");
  const Tensor noise = empty(sizes, read_value(dtype.ptr(), kDType, "dtype").to<DType>());
  fill_with_noise(noise, seed);
  const Tensor placed = noise.to(parse_device(device));
  std::vector<int64_t> strides = placed.strides().to_vector();
  if (transposed) {
    std::swap(sizes.rbegin()[0], sizes.rbegin()[1]);
    std::swap(strides.rbegin()[0], strides.rbegin()[1]);
  }
  return to_pybind(make_tensor_object(placed.as_strided(sizes, strides)));
}

}  // namespace

void bind_samples(py::module_& tuning) { tuning.def("sample", sample); }

}  // namespace opmux::python
