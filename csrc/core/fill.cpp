// Sets all elements of a tensor to one number.
#include <opmux/device_interface.h>
#include <opmux/floats.h>
#include <opmux/strided.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace opmux {
namespace {

/// The bytes of one element of any dtype.
using ElementBytes = std::array<unsigned char, 16>;

ElementBytes to_element(const Scalar& value, DType dtype) {
  OPMUX_CHECK(is_complex(dtype) || value.imag() == 0, "a tensor of ", dtype, " cannot be filled with ", value);
  ElementBytes bytes{};
  detail::visit_real_type(dtype, [&](auto zero) {
    using T = decltype(zero);
    T parts[2] = {};
    if constexpr (std::is_same_v<T, Float4E2M1FNx2>) {
      parts[0] = {value.to<float>(), value.to<float>()};
    } else if (is_complex(dtype)) {
      parts[0] = static_cast<T>(value.real());
      parts[1] = static_cast<T>(value.imag());
    } else {
      parts[0] = value.to<T>();
    }
    std::memcpy(bytes.data(), parts, sizeof(parts));
  });
  return bytes;
}

/// A view of the same memory whose strides are positive and descending, with no repeats. So any dense tensor becomes
/// contiguous. The tensor has elements.
Tensor in_memory_order(const Tensor& tensor) {
  if (tensor.is_contiguous()) return tensor;
  detail::SmallVector<std::pair<int64_t, int64_t>> dims;
  for (int64_t dim = 0; dim < tensor.ndim(); ++dim) {
    if (tensor.size(dim) > 1 && tensor.stride(dim) != 0)
      dims.push_back({std::abs(tensor.stride(dim)), tensor.size(dim)});
  }
  std::sort(dims.begin(), dims.end(), std::greater<>());
  detail::SmallVector<int64_t> sizes;
  detail::SmallVector<int64_t> strides;
  for (const auto& [stride, size] : dims) {
    sizes.push_back(size);
    strides.push_back(stride);
  }
  return tensor.as_strided(sizes, strides,
                           -detail::TensorAccess::impl(tensor).reach_below / element_size(tensor.dtype()));
}

/// With memcpy, since the memory need not be aligned. A constant size compiles to one store.
template <size_t Width>
void fill_with_width(const Tensor& tensor, const void* element) {
  std::array<unsigned char, Width> bytes{};
  std::memcpy(bytes.data(), element, Width);
  auto* data = static_cast<char*>(tensor.mutable_raw_data());
  for_each_offset([=](int64_t offset) { std::memcpy(data + offset * int64_t{Width}, bytes.data(), Width); }, tensor);
}

void fill_on_host(const Tensor& tensor, const void* element) {
  switch (element_size(tensor.dtype())) {
    case 1: return fill_with_width<1>(tensor, element);
    case 2: return fill_with_width<2>(tensor, element);
    case 4: return fill_with_width<4>(tensor, element);
    case 8: return fill_with_width<8>(tensor, element);
    default: return fill_with_width<sizeof(ElementBytes)>(tensor, element);
  }
}

}  // namespace

void DeviceInterface::fill_elements(const Tensor& tensor, const void* element) {
  const Tensor filled = empty(tensor.sizes(), tensor.dtype());
  fill_on_host(filled, element);
  copy(tensor, filled);
}

void detail::fill_tensor(const Tensor& tensor, const Scalar& value) {
  if (!tensor.is_writable())
    fail_about(&TensorAccess::impl(tensor), tensor.defined() ? "is read-only" : "is undefined");
  const ElementBytes element = to_element(value, tensor.dtype());
  if (tensor.numel() == 0 || tensor.device().is_meta()) return;
  const Tensor ordered = in_memory_order(tensor);
  if (tensor.device().is_cpu()) return fill_on_host(ordered, element.data());
  const DeviceGuard guard(tensor.device());
  device_interface(tensor.device().type).fill_elements(ordered, element.data());
}

}  // namespace opmux
